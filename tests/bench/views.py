"""The path's memory, the diff's false alarms, and the CPU time of `top`."""

import json
import os
import pty
import subprocess
import threading
import time
from pathlib import Path

from daemon import WORKLOAD, find_request_rate, kernel_switches, running
from harness import PROGRAMS, SCHEDSCOPE, show
from report import measure

PAIRS = 20
TOP_SECONDS = 10


def show_path(work):
    for processes in 100_000, 1_000_000:
        with open(work / "build", "wb") as trace:
            subprocess.run([PROGRAMS / "synthesize_build", str(processes)], stdout=trace, check=True)
        seconds, peak = measure(work, SCHEDSCOPE, "report", "path", work / "build")
        show(f"path of {processes:,} processes", f"{seconds:.2f} s; {peak:.0f} MiB", "under 100", peak < 100)


def record_anew(trace):
    """Returns the pid of the load, which is a new process each time."""
    with running(WORKLOAD, "serve", 2000) as load:
        flags = "-t", "1500ms", "-p", str(load.pid), "-o", trace
        subprocess.run([SCHEDSCOPE, "record", *flags], check=True, stderr=subprocess.DEVNULL)
    return str(load.pid)


def show_diff(work):
    quiet, traces = 0, (work / "before", work / "after")
    for _ in range(PAIRS):
        command = SCHEDSCOPE, "report", "diff", "--json", "-p", ",".join(map(record_anew, traces)), *traces
        changes = json.loads(subprocess.check_output(command))["changes"]
        quiet += not changes
        for change in changes:
            print("    " + change["text"])
    show("diff of the same load: pairs with no change", f"{quiet} of {PAIRS}", "at least 19", quiet >= 19)


def cpu_seconds(pid):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def discard(fd):
    try:
        while os.read(fd, 1 << 16):
            pass
    except OSError:
        os.close(fd)


def show_top():
    ours, theirs = pty.openpty()
    threading.Thread(target=discard, args=[ours], daemon=True).start()
    environment = {**os.environ, "TERM": "xterm", "LINES": "50", "COLUMNS": "120"}
    screen = {"stdin": theirs, "stdout": theirs, "env": environment}
    with running(WORKLOAD, "serve", find_request_rate()), running(SCHEDSCOPE, "top", **screen) as top:
        time.sleep(2)
        cpu, switches = cpu_seconds(top.pid), kernel_switches()
        time.sleep(TOP_SECONDS)
        share = 100 * (cpu_seconds(top.pid) - cpu) / TOP_SECONDS
        rate = (kernel_switches() - switches) / TOP_SECONDS
    os.close(theirs)
    show(f"top's CPU, at {rate:,.0f} switches/s", f"{share:.2f}%", "at most 2%", share <= 2)


def run(work):
    show_path(work)
    show_diff(work)
    show_top()
