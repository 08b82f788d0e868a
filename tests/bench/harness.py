"""What the benchmarks share: the tracers under test, and how results are shown."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / "tests/tools"
SCHEDSCOPE = ROOT / "build/schedscope"
PROGRAMS = ROOT / "build/tests"
TRACER_CPU = 0
WORKLOAD_CPU = 1
START_SECONDS = 1.2

sys.path.insert(0, str(TOOLS))
from privacy import confine_recorders  # noqa: E402
from tracefs import with_tracefs  # noqa: E402

confine_recorders()


def perf_record(work, *events):
    return ["perf", "record", "-a", "--synth=no", "--no-buildid", "-o", work / "perf", "-e", ",".join(events)]


def tracers(work):
    """Commands that trace the whole system until SIGINT. Each writes `work`/NAME."""
    return {
        "perfetto": [TOOLS / "perfetto-record", work / "perfetto"],
        "schedscope": [SCHEDSCOPE, "record", "-o", work / "schedscope"],
        "floor": [PROGRAMS / "floor"],
        "perf": perf_record(work, "sched:sched_switch", "sched:sched_waking"),
    }


@contextlib.contextmanager
def tracing(*commands, cpu=TRACER_CPU):
    """Runs tracers beside the block, and yields the first."""

    def prepare():
        os.sched_setaffinity(0, {cpu})
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    running = [
        subprocess.Popen(with_tracefs(*command) if command[0] == "perf" else command, preexec_fn=prepare, **quiet)
        for command in commands
    ]
    try:
        time.sleep(START_SECONDS)
        yield running[0]
        for tracer in running:
            if tracer.poll() is not None:
                sys.exit(f"{tracer.args} ended early with status {tracer.returncode}")
    finally:
        for tracer in running:
            tracer.send_signal(signal.SIGINT)
            tracer.wait()


def show(figure, value, target="", met=None):
    verdict = "" if met is None else "met" if met else "MISSED"
    print(f"  {figure:52} {value:>14}   {target:16} {verdict}".rstrip(), flush=True)


def show_ratio(figure, ratio, most):
    show(figure, f"{ratio:.2f} x", f"at most {most}", ratio <= most)
