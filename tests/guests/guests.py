"""Running scripts under Debian's kernels, in QEMU. None of this needs root."""

import atexit
from pathlib import Path

import pytest

from debian_packages import kernel_home
from oracle import checked_query
from profiling import build
from qemu import Guest
from support import BUILD, MS, time_on_cpu_until

# A quick run has the oldest and the newest. It meets 6.1 in the tests of awkward machines.
KERNELS = "5.10", "6.12", *(pytest.param(kernel, marks=pytest.mark.slow) for kernel in ("6.1", "arm64"))
REAL_TIME_KERNEL = pytest.param("6.1-rt", marks=pytest.mark.slow)
PROGRAMS = "schedscope", "tests/workload", "tests/instrumented"
# Starts a daemon with the flags that fill it in.
START = "schedscope daemon --socket /tmp/control --dir files {} 2>>log & daemon=$!\n" + (
    "until schedscope status --socket /tmp/control >/dev/null 2>&1; do kill -0 $daemon; sleep 0.5; done\n"
)

on_each_kernel = pytest.mark.parametrize("kernel", KERNELS)
booted = {}


@atexit.register
def shut_down():
    for machine in booted.values():
        machine.close()


def build_for(kernel):
    return BUILD / "arm64" if kernel == "arm64" else BUILD


def subject_for(kernel):
    """The program that stacks are taken of."""
    return build("subject", compiler="aarch64-linux-gnu-gcc" if kernel == "arm64" else "gcc")


def guest(script, kernel="6.1", cpus=2, directories=(), programs=(), name="common"):
    """Returns the script's output. The files that it makes come back to the current directory.

    A guest boots once, and loses its processes, mounts, cgroups and files between scripts. A script that changes
    anything else undoes that, or names a guest of its own.
    """
    key = kernel, cpus, name
    kernel_home(kernel)  # For arm64, this builds the programs.
    machine = booted.pop(key, None) or Guest(kernel, cpus, [build_for(kernel) / program for program in PROGRAMS])
    try:
        status, output = machine.run("set -e\n" + script, ".", programs, directories)
        assert status == 0, output
    except BaseException:
        machine.close()
        raise
    booted[key] = machine
    return output


def read(path):
    return Path(path).read_text(errors="replace")


def assert_ran(path, thread, ms):
    """With TIMED set, a burner that may open its task clock reads that.

    Its CPU clock stands still from a preempting wakeup to the switch, and another virtual CPU can take a turn there.
    """
    [(ran,)] = checked_query(path, ns=time_on_cpu_until(thread)).ns
    assert ran == pytest.approx(thread.on_cpu_ns or thread.cpu_ns, rel=0.02) and ran > ms * MS
