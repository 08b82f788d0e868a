"""Losses under full load, time to start and stop, and memory, all with default flags."""

import contextlib
import os
import re
import signal
import statistics
import subprocess
import time
from pathlib import Path

from harness import SCHEDSCOPE, show

MIB = 1 << 20
CPUS = os.cpu_count()
LOADS = {
    "stress-ng --switch": ["stress-ng", "--switch", str(CPUS), "--timeout", "10s"],
    "hackbench": ["hackbench", f"--groups={5 * CPUS}", "--loops=2000"],
    "hackbench --pipe --threads": ["hackbench", "--pipe", "--threads", f"--groups={5 * CPUS}", "--loops=3000"],
}


def start(work, *flags):
    """Returns once recording has begun."""
    recorder = subprocess.Popen(
        [SCHEDSCOPE, "record", "-o", work / "trace", "--ready-fd", "1", *flags],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    recorder.stdout.readline()
    return recorder


def stop(recorder):
    recorder.send_signal(signal.SIGINT)
    return recorder.communicate()[1]


def losses(work):
    for label, load in LOADS.items():
        recorder = start(work)
        subprocess.run(load, check=True, capture_output=True, cwd=work)
        switches, lost = re.search(r"([\d,]+) switches.*Lost: (\S+?)[. ]", stop(recorder)).groups()
        show(f"lost under {label} ({switches} switches)", lost, "none", lost == "none")


def start_and_stop(work):
    starts, stops = [], []
    load = subprocess.Popen(["stress-ng", "--switch", "1", "--quiet", "--timeout", "60s"], cwd=work)
    for _ in range(15):
        before = time.monotonic()
        recorder = start(work)
        starts.append(time.monotonic() - before)
        time.sleep(0.45)
        before = time.monotonic()
        stop(recorder)
        stops.append(time.monotonic() - before)
    load.terminate()
    load.wait()
    for label, times in ("start to first event", starts), ("stop to exit", stops):
        median = statistics.median(times) * 1e3
        show(f"{label}, under load (worst {max(times) * 1e3:.0f} ms)", f"{median:.0f} ms", "under 150", median < 150)


def memory_of(process):
    """Peak resident size, which counts the mapped rings, and the kernel's own figure for the other maps."""
    peak = int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]) * 1024
    for path in (process / "fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            info = path.read_text()
            if "memlock" in info and not re.search(r"map_type:\s*27\n", info):  # 27 is a ring buffer.
                peak += int(re.search(r"memlock:\s*(\d+)", info)[1])
    return peak


def peak_memory(work, seconds):
    recorder = start(work)
    subprocess.run(["stress-ng", "--switch", str(CPUS), "--quiet", "--timeout", f"{seconds}s"], check=True, cwd=work)
    peak = memory_of(Path("/proc", str(recorder.pid)))
    stop(recorder)
    return peak / MIB


def memory(work):
    short, long = peak_memory(work, 5), peak_memory(work, 50)
    show("peak memory, 5 s at full load", f"{short:.1f} MiB", "under 48", short < 48)
    show("peak memory, 50 s", f"{long:.1f} MiB", "the same", long < 48 and long < short * 1.1)


def run(work):
    losses(work)
    start_and_stop(work)
    memory(work)
