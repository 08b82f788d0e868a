"""Overload: our CPU time for each switch, with 300 and with 3,000 runnable threads."""

import subprocess
import time
from pathlib import Path

from daemon import WORKLOAD, daemon, kernel_switches, running
from harness import SCHEDSCOPE, show, show_ratio

SECONDS = 8
FEW, MANY = 300, 3000


def cpu_ns(pid):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def cost_per_switch(tracer, threads):
    """The tracer runs first, as it would before an overload. Threads yield if their number is negative."""
    with tracer as process, running(WORKLOAD, "herd", threads, stdout=subprocess.PIPE) as herd:
        herd.stdout.readline()
        time.sleep(1)
        before = cpu_ns(process.pid), kernel_switches()
        time.sleep(SECONDS)
        return (cpu_ns(process.pid) - before[0]) / (kernel_switches() - before[1])


def run(work):
    tracers = {
        "record": lambda: running(SCHEDSCOPE, "record", "-o", work / "out", stderr=subprocess.DEVNULL),
        "daemon": lambda: daemon(work, "--trigger", "latency>500ms"),
    }
    for name, tracer in tracers.items():
        for load, sign in ("spin", 1), ("yield", -1):
            few, many = (cost_per_switch(tracer(), sign * threads) for threads in (FEW, MANY))
            show(f"{name}, threads that {load}: ns a switch", f"{few:,.0f}; {many:,.0f}")
            show_ratio(f"{name}, threads that {load}: {MANY:,} / {FEW}", many / few, 1.5)
