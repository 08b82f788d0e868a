"""The HTML page of 10 million events: its size, the time to write it, and the time until Chromium has drawn it."""

import statistics

from harness import SCHEDSCOPE, show, show_ratio
from report import EVENTS, measure
from why import synthesize

from browser import chromium

MOST_BYTES = 3_000_000


def time_to_draw(tab, path):
    """Returns the seconds on the clock, and those of them in which the tab's main thread ran."""
    tab.load("about:blank")
    tab.call("Performance.disable")
    tab.call("Performance.enable", timeDomain="threadTicks")
    tab.load(path)
    assert tab.texts(".span") and tab.texts(".cell") and not tab.errors()
    metrics = {each["name"]: each["value"] for each in tab.call("Performance.getMetrics")["metrics"]}
    return tab.evaluate("performance.now()") / 1000, metrics["TaskDuration"]


def run(work):
    trace, page = work / "trace", work / "page.html"
    with chromium() as tab:
        for name, threads in ("512 threads on 8 CPUs", []), ("1,000 runnable threads", [1000]):
            synthesize(trace, EVENTS, *threads)
            why_seconds, _ = measure(work, SCHEDSCOPE, "report", "why", trace)
            seconds, peak = measure(work, SCHEDSCOPE, "export", trace, "-o", page)
            size = page.stat().st_size
            drawn, busy = map(statistics.median, zip(*(time_to_draw(tab, page) for _ in range(3))))
            show(f"{name}: size", f"{size / 1e6:.2f} MB", "at most 3", size <= MOST_BYTES)
            show("  drawn after; the tab's CPU time", f"{drawn:.2f} s; {busy:.2f} s", "at most 1", drawn <= 1)
            show("  export: time; peak memory", f"{seconds:.1f} s; {peak:.0f} MiB")
            show_ratio("  export / report why", seconds / why_seconds, 3)
