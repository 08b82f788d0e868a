"""Each recorder's own CPU time and bytes for an event.

CPU time is the kernel's count for every thread of the recorder and its daemons, from the start of the
load until its last event has been written. Starting and stopping are not in it.
"""

import statistics
import subprocess
import time
from pathlib import Path

from harness import PROGRAMS, SCHEDSCOPE, WORKLOAD_CPU, show, show_ratio, tracers, tracing

import oracle

ROUNDS = 5
FLUSH_SECONDS = 0.8
WORKLOADS = {
    "pingpong": [PROGRAMS / "pingpong", str(WORKLOAD_CPU), "7000"],
    "hackbench": ["hackbench", "--pipe", "--groups=4", "--fds=2", "--loops=150000"],
    "stress-ng": ["stress-ng", "--switch", "2", "--timeout", "3s", "--quiet", "--temp-path", "/tmp"],
}


def cpu_ns(pid):
    total = 0
    for thread in Path(f"/proc/{pid}/task").iterdir():
        total += int((thread / "schedstat").read_text().split()[0])
        total += sum(map(cpu_ns, (thread / "children").read_text().split()))
    return total


def measure(command, trace, workload):
    with tracing(command) as tracer:
        before = cpu_ns(tracer.pid)
        subprocess.run(workload, check=True, stdout=subprocess.DEVNULL)
        time.sleep(FLUSH_SECONDS)
        used = cpu_ns(tracer.pid) - before
    [(events,)] = oracle.query(trace, count="SELECT count(*) FROM ftrace_event").count
    return used / events, trace.stat().st_size / events, events


def run(work):
    commands = tracers(work) | {"static": [f"{SCHEDSCOPE}-static", "record", "-o", work / "static"]}
    for label, workload in WORKLOADS.items():
        samples = {"perfetto": [], "schedscope": [], "static": []}
        for _ in range(ROUNDS):
            for name, results in samples.items():
                results.append(measure(commands[name], work / name, workload))
        show(f"{label}: events", f"{samples['schedscope'][0][2]:,}")
        figures = ("CPU", "ns", 0.7 if label == "hackbench" else 0.35), ("size", "bytes", 0.3)
        for column, (figure, unit, most) in enumerate(figures):
            median = {name: statistics.median(row[column] for row in rows) for name, rows in samples.items()}
            for name, value in median.items():
                show(f"{label}: {figure} per event, {name}", f"{value:.1f} {unit}")
            show_ratio(f"{label}: {figure}, schedscope / perfetto", median["schedscope"] / median["perfetto"], most)
            if figure == "CPU":
                show_ratio(f"{label}: CPU, static / dynamic", median["static"] / median["schedscope"], 1.15)
