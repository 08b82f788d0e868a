"""The HTML page of 10 million events: its size, the time to write it, and the time until Chromium has drawn it."""

import random
import statistics
import sys

from harness import ROOT, SCHEDSCOPE, show
from report import EVENTS, measure
from why import synthesize

sys.path += [str(ROOT / "tests/offline"), str(ROOT / "tests/system")]
from browser import chromium  # noqa: E402
from handmade import CPU_STACKS, our_trace, sample  # noqa: E402
from test_page import FEATURES, inversion  # noqa: E402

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


def show_page(tab, name, page):
    size = page.stat().st_size
    drawn, busy = map(statistics.median, zip(*(time_to_draw(tab, page) for _ in range(3))))
    show(f"{name}: size", f"{size / 1e6:.2f} MB", "at most 3", size <= MOST_BYTES)
    show("  drawn after; the tab's CPU time", f"{drawn:.2f} s; {busy:.2f} s", "at most 1", drawn <= 1)


def write_varied_stacks(path):
    """The samples have more frames, with longer names, than a page has room for."""
    chance, story = random.Random(1), inversion()
    for index in range(6000):
        frames = [(f"{'name' * 35}{chance.randrange(4**depth)}",) for depth in range(12, 0, -1)]
        story.parts.append(sample(71 + index / 1000, 100, frames, chance.uniform(1, 2)))
    path.write_bytes(our_trace(80, story.names, *story.parts, features=FEATURES | CPU_STACKS))


def run(work):
    trace, page = work / "trace", work / "page.html"
    with chromium() as tab:
        synthesize(trace, EVENTS)
        why_seconds, _ = measure(work, SCHEDSCOPE, "report", "why", trace)
        seconds, peak = measure(work, SCHEDSCOPE, "export", trace, "-o", page)
        show_page(tab, "10 million events", page)
        show("  export: time; that / report why", f"{seconds:.1f} s; {seconds / why_seconds:.1f} x")
        show("  export: peak memory", f"{peak:.0f} MiB", "at most 150", peak <= 150)
        write_varied_stacks(trace)
        measure(work, SCHEDSCOPE, "export", trace, "-o", page)
        show_page(tab, "a page at its limit", page)
