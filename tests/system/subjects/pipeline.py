"""Runs seq | gzip | gunzip | xz. Prints each stage's pid and CPU time, and the CPU time of xz when seq ended."""

import json
import os
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen


def cpu_ns(stage):
    return int(Path(f"/proc/{stage.pid}/schedstat").read_text().split()[0])


def await_exit(stage):
    """Leaves a zombie, whose CPU time can still be read."""
    os.waitid(os.P_PID, stage.pid, os.WEXITED | os.WNOWAIT)


def start(command, source, sink=PIPE):
    return Popen(["chrt", "--rr", "1", *command.split()], stdin=source, stdout=sink)


# This process reads the clocks, so it must outrank the stages.
os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(2))
seq = start("seq 1000000", None)
gzip = start("gzip -1", seq.stdout)
gunzip = start("gzip -d", gzip.stdout)
xz = start("xz --threads=1", gunzip.stdout, DEVNULL)
stages = seq, gzip, gunzip, xz
await_exit(seq)
xz_ns = cpu_ns(xz)
for stage in stages:
    await_exit(stage)
print(json.dumps([[(stage.pid, cpu_ns(stage)) for stage in stages], xz_ns]))
