"""Runs the benchmarks named on the command line, or all of them. Needs root and an idle machine."""

import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import capture
import cost
import daemon
import directory
import events
import facts
import inputs
import overhead
import overload
import page
import probes
import replay
import report
import runtimes
import runtimes_go
import runtimes_java
import runtimes_node
import runtimes_python
import sections
import servers
import stacks
import views
import why
from harness import TOOLS

BENCHMARKS = {
    module.__name__: module
    for module in (
        servers,
        overhead,
        events,
        stacks,
        runtimes,
        runtimes_go,
        runtimes_java,
        runtimes_node,
        runtimes_python,
        cost,
        facts,
        capture,
        report,
        why,
        page,
        directory,
        inputs,
        views,
        replay,
        daemon,
        overload,
        sections,
        probes,
    )
}


def main():
    names = sys.argv[1:] or list(BENCHMARKS)
    if not set(names) <= set(BENCHMARKS):
        sys.exit(f"usage: run.py [{'|'.join(BENCHMARKS)}]...")
    subprocess.run([TOOLS / "perfetto-record", "--install"], check=True)
    print(f"Linux {platform.release()}, {os.cpu_count()} CPUs")
    for name in names:
        print(f"\n{BENCHMARKS[name].__doc__.splitlines()[0]}", flush=True)
        with tempfile.TemporaryDirectory() as work:
            BENCHMARKS[name].run(Path(work))


if __name__ == "__main__":
    main()
