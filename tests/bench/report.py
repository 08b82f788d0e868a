"""Time and memory of `report summary`, beside the trace processor's load of the same synthetic trace."""

import statistics
import subprocess
import time

from harness import PROGRAMS, SCHEDSCOPE, TOOLS, show

import oracle

EVENTS = 10_000_000


def measure(work, *command):
    """Returns seconds and peak MiB. A child of ours would inherit our own peak, so GNU time starts it."""
    start = time.monotonic()
    subprocess.run(["time", "-f", "%M", "-o", work / "peak", *command], check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - start, int((work / "peak").read_text()) / 1024


def summarize(work, name, events):
    with open(work / name, "wb") as trace:
        subprocess.run([PROGRAMS / "synthesize", str(events)], stdout=trace, check=True)
    runs = [measure(work, SCHEDSCOPE, "report", "summary", work / name) for _ in range(3)]
    return statistics.median(seconds for seconds, _ in runs), max(peak for _, peak in runs)


def run(work):
    oracle.install()
    seconds, peak = summarize(work, "small", EVENTS)
    large_seconds, large_peak = summarize(work, "large", 10 * EVENTS)
    theirs, _ = measure(work, TOOLS / "trace-query", work / "small", "SELECT 1")
    show("10 million events: report summary", f"{seconds:.2f} s")
    show("10 million events: trace processor (WebAssembly)", f"{theirs:.1f} s")
    show("trace processor / report summary", f"{theirs / seconds:.0f} x", "at least 10", theirs / seconds >= 10)
    show("peak memory", f"{peak:.1f} MiB", "under 100", peak < 100)
    show("ten times the events: time", f"{large_seconds / seconds:.1f} x", "linear", large_seconds / seconds < 12)
    show("ten times the events: peak memory", f"{large_peak:.1f} MiB", "flat", large_peak < 1.1 * peak)
