"""Ten seconds out of a day of rotated files, of a minute each and 20,000 switches a second."""

import json
import os
import statistics
import subprocess
import time

from harness import PROGRAMS, SCHEDSCOPE, show

EPOCH = 1740826500  # Synthetic traces begin then.
NS_PER_EVENT = 28_000
REAL_MINUTES = 6
MINUTES_PER_DAY = 1440


def name(work, minute):
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(EPOCH + 60 * minute))
    return work / "day" / f"trace-{minute + MINUTES_PER_DAY:06}-{stamp}.pftrace"


def make_day(work):
    """The other minutes are links to one of the real ones. Reading any of them would show in the answer."""
    (work / "day").mkdir()
    with open(work / "whole", "wb") as trace:
        events = REAL_MINUTES * 60 * 10**9 // NS_PER_EVENT
        subprocess.run([PROGRAMS / "synthesize", str(events), "0", str(NS_PER_EVENT)], stdout=trace, check=True)
    for minute in range(REAL_MINUTES):
        cut = "--from", f"{minute}m", "--to", f"{minute + 1}m", "-o", name(work, minute)
        subprocess.run([SCHEDSCOPE, "export", work / "whole", *cut], check=True, capture_output=True)
    for minute in range(-MINUTES_PER_DAY // 2, MINUTES_PER_DAY // 2):
        if not name(work, minute).exists():
            os.link(name(work, 0), name(work, minute))


def measure(*command):
    """Returns the median of the seconds that it takes, and of its seconds of CPU time."""
    runs = []
    for _ in range(3):
        start, before = time.monotonic(), os.times()
        subprocess.run([SCHEDSCOPE, *map(str, command)], check=True, capture_output=True)
        runs.append((time.monotonic() - start, sum(os.times()[2:4]) - sum(before[2:4])))
    return [statistics.median(column) for column in zip(*runs)]


def run(work):
    make_day(work)
    # These ten seconds are in two files, which is the worst case.
    window = work / "day", "--from", EPOCH + 235, "--to", EPOCH + 245
    summary = json.loads(subprocess.check_output([SCHEDSCOPE, "report", "--json", *map(str, window)]))
    show("Switches in the ten seconds", f"{summary['switches']:,}", "no time missing", not summary["missing"])
    for command in ["report", "summary"], ["report", "why"], ["export", "-o", work / "cut.pftrace"]:
        seconds, cpu = measure(*command, *window)
        show(f"{' '.join(command[:2]).removesuffix(' -o')} ({cpu:.2f} s of CPU)", f"{seconds:.2f} s", "under 1 s",
             seconds < 1)
    seconds, cpu = measure("report", "why", work / "day", "--at", EPOCH + 240)
    show(f"report why --at, with 3 minutes before ({cpu:.2f} s of CPU)", f"{seconds:.2f} s")
