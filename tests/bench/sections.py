"""The application library, beside LTTng-UST and trace_marker."""

import contextlib
import json
import os
import signal
import statistics
import subprocess
import time
from pathlib import Path

from daemon import running
from harness import PROGRAMS, SCHEDSCOPE, TRACER_CPU, WORKLOAD_CPU, show, show_ratio, tracing
from tracefs import with_tracefs

PROGRAM = "taskset", "-c", str(WORKLOAD_CPU), PROGRAMS / "sections"
RATE = 4_000_000
LOGGER_RATE = 2_000_000
SECONDS = 5
# An instance of its own, so that no global tracing setting is touched.
WITH_MARKERS = (
    'instance=/sys/kernel/tracing/instances/bench$$; mkdir $instance; "$@" $instance/trace_marker; rmdir $instance'
)


@contextlib.contextmanager
def lttng_session(work):
    """A session daemon of our own: root's uses /run and /dev/shm, which it gets private copies of."""
    script = "mount -t tmpfs none /run; mount -t tmpfs none /dev/shm; exec lttng-sessiond --no-kernel --quiet"
    with running(
        "taskset", "-c", TRACER_CPU, "unshare", "-m", "sh", "-ec", script, env=os.environ | {"HOME": str(work)}
    ) as server:
        time.sleep(2)
        enter = "nsenter", "-t", str(server.pid), "-m", f"--wd={work}", "env", f"HOME={work}"
        for command in (
            f"create bench --output {work}/lttng",
            "enable-channel -u --subbuf-size 1M --num-subbuf 4 events",
            "enable-event -u -c events bench:*",
            "start",
        ):
            subprocess.run([*enter, "lttng", "--no-sessiond", *command.split()], check=True, stdout=subprocess.DEVNULL)
        yield enter


def figures(*command):
    return map(float, subprocess.check_output(command).split())


def summary(path):
    result = json.loads(subprocess.check_output([SCHEDSCOPE, "report", "sections", "--json", path]))
    return sum(section["count"] for section in result["sections"]), result["lost_app_events"] + result["lost_events"]


def run(work):
    idle = list(figures(*PROGRAM))[1] / 2
    show("A call when nothing records", f"{idle:.2f} ns", "under 2 ns", idle < 2)
    with lttng_session(work) as enter, tracing([SCHEDSCOPE, "record", "-o", work / "pairs"]):
        clocks, ours, lttng, markers = figures(*enter, *with_tracefs("sh", "-c", WITH_MARKERS, "-", *PROGRAM))
    for name, ns in (
        ("schedscope", ours),
        ("two clock_gettime calls", clocks),
        ("LTTng-UST", lttng),
        ("trace_marker", markers),
    ):
        show(f"A begin and an end: {name}", f"{ns:.1f} ns")
    show_ratio("schedscope / two clock_gettime calls", ours / clocks, 1.3)
    show_ratio("schedscope / LTTng-UST", ours / lttng, 0.5)
    show("Events lost meanwhile", summary(work / "pairs")[1])

    new_threads(work)
    first_calls(work)
    steady_rate(work)


def new_threads(work):
    with tracing([SCHEDSCOPE, "record", "-o", work / "threads"]):
        values = list(figures(*PROGRAM, "threads"))
    show_ratio("A new thread's first 25,000 / two clock reads", statistics.median(values[0::2]), 1.3)
    show("  the page faults of as much memory, alone", f"{statistics.median(values[1::2]):.2f} x")


def first_calls(work):
    for workers, is_stopped in (200, False), (1000, False), (200, True):
        with tracing([SCHEDSCOPE, "record", "-o", work / "workers"]) as recorder:
            recorder.send_signal(signal.SIGSTOP if is_stopped else signal.SIGCONT)
            values = list(figures(PROGRAM[-1], "workers", str(workers)))
            recorder.send_signal(signal.SIGCONT)
        name = f"First call among {workers:,}" + ", collector stopped" * is_stopped
        times, cpu_times, sleeps = values[0::3], values[1::3], values[2::3]
        longest = times.index(max(times))
        median, missing = statistics.median(times), workers - summary(work / "workers")[0]
        show(f"{name}: median", f"{median:.2f} ms", "under 1 ms", median < 1)
        show(f"{name}: longest", f"{max(times):.2f} ms", "at most 10 ms", max(times) <= 10)
        rest = "asleep or waiting for a CPU" if sleeps[longest] else "waiting for a CPU"
        show(f"  of which {rest}", f"{max(times[longest] - cpu_times[longest], 0):.2f} ms")
        show("  the most CPU time of any", f"{max(cpu_times):.2f} ms")
        show("  calls that slept", sum(map(bool, sleeps)))
        show(f"{name}: missing", missing, "none", not missing)


def cpu_ns(pid):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def steady_rate(work):
    with tracing([SCHEDSCOPE, "record", "-o", work / "recorded"]) as recorder:
        before = cpu_ns(recorder.pid)
        [seconds] = figures(*PROGRAM, str(RATE), str(SECONDS))
        time.sleep(0.2)
        cost = (cpu_ns(recorder.pid) - before) / (RATE * SECONDS)
    show("Steady rate", f"{RATE * SECONDS / seconds:,.0f}/s")
    show("The recorder's time for an event, on all its threads", f"{cost:.0f} ns", "at most 150 ns", cost <= 150)
    figures("env", f"SCHEDSCOPE_OUTPUT={work}/alone", PROGRAM[-1], str(LOGGER_RATE), str(SECONDS))
    for name, rate in ("recorded", RATE), ("alone", LOGGER_RATE):
        count, lost = summary(work / name)
        size = (work / name).stat().st_size / (2 * count)
        show(
            f"Lost at {rate:,}/s, {name} ({size:.1f} bytes an event)",
            lost,
            "none",
            not lost and 2 * count == rate * SECONDS,
        )
