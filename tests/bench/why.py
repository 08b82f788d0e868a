"""Time and memory of `report why`, beside `report summary` on the same synthetic traces."""

import statistics
import subprocess

from harness import PROGRAMS, SCHEDSCOPE, show, show_ratio
from report import EVENTS, measure


def synthesize(path, *arguments):
    with open(path, "wb") as trace:
        subprocess.run([PROGRAMS / "synthesize", *map(str, arguments)], stdout=trace, check=True)


def time_report(work, name, repeats=3):
    runs = [measure(work, SCHEDSCOPE, "report", name, work / "trace") for _ in range(repeats)]
    return statistics.median(seconds for seconds, _ in runs), max(peak for _, peak in runs)


def run(work):
    synthesize(work / "trace", EVENTS)
    (summary, _), (seconds, peak) = time_report(work, "summary"), time_report(work, "why")
    show("10 million events: report summary; report why", f"{summary:.2f} s; {seconds:.2f} s")
    show_ratio("report why / report summary", seconds / summary, 3)
    show("peak memory", f"{peak:.1f} MiB", "at most 150", peak <= 150)
    synthesize(work / "trace", 10 * EVENTS)
    large_seconds, large_peak = time_report(work, "why", 1)
    show("ten times the events: time", f"{large_seconds / seconds:.1f} x", "linear", large_seconds / seconds < 12)
    show("ten times the events: peak memory", f"{large_peak:.1f} MiB", "flat", large_peak < 1.1 * peak)
    costs = []
    for threads in 100, 1000:
        synthesize(work / "trace", EVENTS // 4, threads)
        costs.append(time_report(work, "why")[0] * 1e9 / (EVENTS // 4))
    show("100 and 1,000 runnable threads: ns a switch", f"{costs[0]:.0f}; {costs[1]:.0f}")
    show_ratio("1,000 / 100 runnable threads", costs[1] / costs[0], 1.5)
