"""What a probed call costs its program, beside bpftrace's probes of the entry and the return."""

import contextlib
import signal
import statistics
import subprocess

from harness import ROOT, SCHEDSCOPE, WORKLOAD_CPU, show, show_ratio

CALLS = 50_000
ROUNDS = 5
# It keeps only a histogram, which is the least that gives durations.
BPFTRACE = """interval:s:1 {{ printf("\\n") }} uprobe:{0} {{ @start[tid] = nsecs }}
    uretprobe:{0} /@start[tid]/ {{ @ns = hist(nsecs - @start[tid]); delete(@start[tid]) }}"""
BUILDS = {"with a stack protector": "-fstack-protector-all", "without one": "-fno-stack-protector"}


def cost_of_call(program):
    command = "taskset", "-c", str(WORKLOAD_CPU), program, "cost", str(CALLS)
    return statistics.median(int(subprocess.check_output(command)) / CALLS for _ in range(ROUNDS))


@contextlib.contextmanager
def probing(*command):
    """The tracer prints a line when it is ready."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as tracer:
        try:
            assert tracer.stdout.readline(), command
            yield
        finally:
            tracer.send_signal(signal.SIGINT)
            tracer.communicate()


def run(work):
    for name, flag in BUILDS.items():
        program = work / f"probed{flag}"
        subprocess.run(["gcc", "-O2", flag, "-o", program, ROOT / "tests/system/subjects/probed.c"], check=True)
        alone = cost_of_call(program)
        with probing("bpftrace", "-q", "-B", "none", "-e", BPFTRACE.format(f"{program}:greet")):
            theirs = cost_of_call(program) - alone
        flags = "--comm", "probed*", "--probe-budget", "1000000000", "--ready-fd", "1", "-o", work / "trace"
        with probing(SCHEDSCOPE, "record", "--probe", f"{program}:greet", *flags):
            ours = cost_of_call(program) - alone
        show(f"A call {name}: bpftrace; ours", f"{theirs:.0f}; {ours:.0f} ns")
        show_ratio("  ours / bpftrace's", ours / theirs, 1)
