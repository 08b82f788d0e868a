"""Runs seq | gzip | gunzip | xz until seq ends. Prints each stage's pid and CPU time."""

import json
import os
import signal
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen


def cpu_ns(stage):
    return int(Path(f"/proc/{stage.pid}/schedstat").read_text().split()[0])


def await_exit(stage):
    """Leaves a zombie, whose CPU time can still be read."""
    os.waitid(os.P_PID, stage.pid, os.WEXITED | os.WNOWAIT)


def start(priority, command, source, sink=PIPE):
    return Popen(["chrt", "--rr", str(priority), *command.split()], stdin=source, stdout=sink)


# On one CPU and in this order, a stage runs only while all before it wait. So seq waits for all of its CPU time.
os.sched_setaffinity(0, {1})
os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(5))
seq = start(4, "seq 800000", None)
gzip = start(3, "gzip -1", seq.stdout)
gunzip = start(2, "gzip -d", gzip.stdout)
xz = start(1, "xz --threads=1", gunzip.stdout, DEVNULL)
stages = seq, gzip, gunzip, xz
await_exit(seq)
for stage in stages:
    os.kill(stage.pid, signal.SIGKILL)
    await_exit(stage)
print(json.dumps([(stage.pid, cpu_ns(stage)) for stage in stages]))
