"""Time and memory of reading other tools' recordings, beside each tool's own dump of the same file."""

import os
import subprocess
import sys

from harness import ROOT, SCHEDSCOPE, show, show_ratio

sys.path.insert(0, str(ROOT / "tests/offline"))
import recordings  # noqa: E402

# The guest's recordings are repeated this often, which makes 2.3 million of perf's events.
REPEATS = 600
GROWTH = 4


def measure(*command, output=os.devnull):
    """Returns CPU seconds and peak MiB, with those of its children."""
    with open(output, "wb") as out:
        timed = "time", "-f", "%U %S %M", "-o", "usage", *command
        subprocess.run(timed, check=True, stdout=out, stderr=subprocess.DEVNULL)
    with open("usage") as usage:
        user, system, peak = map(float, usage.read().split())
    return user + system, peak / 1024


def make_files(repeats):
    """Returns each kind of file, with the command that dumps it, or that made it."""
    perf = "perf", "script", "-f", "--ns", "-i", recordings.PerfFile().write_repeated("perf.data", repeats)
    six = recordings.write_repeated_dat(recordings.as_version_6(recordings.unpacked("lossy.dat")), "6.dat", repeats)
    seven = recordings.converted(six, "--file-version", "7", "--compression", "zstd", to="7.dat")
    return {
        "perf.data": ("perf.data", perf),
        "trace.dat 6": (six, ("trace-cmd", "report", six)),
        "trace.dat 7": (seven, ("trace-cmd", "report", seven)),
        "perf script's text": ("text", perf),
    }


def lengthen_text(path, repeats):
    """perf would take a minute to print the longer file, so its text is repeated with later times."""
    os.rename(path, "short")
    with open(path, "w") as out:
        for step in range(GROWTH):
            shift = f"s/(\\d+)(?=\\.\\d{{9}}:)/$1 + {step * repeats * recordings.PERIOD // 10**9}/e"
            subprocess.run(["perl", "-pe", shift, "short"], stdout=out, check=True)


def run(work):
    before, peaks = os.getcwd(), {}
    os.chdir(work)
    files = make_files(REPEATS)
    commands = {dump for _, dump in files.values()}
    dumps = {dump: measure(*dump, output="text" if dump[0] == "perf" else os.devnull)[0] for dump in commands}
    for kind, (path, dump) in files.items():
        seconds, peaks[kind] = min(measure(SCHEDSCOPE, "report", "summary", path) for _ in range(3))
        show(f"{kind}: report summary; {dump[0]}'s dump", f"{seconds:.2f} s; {dumps[dump]:.2f} s")
        show_ratio(f"{kind}: report summary / dump", seconds / dumps[dump], 1)
        show_ratio(f"{kind}: report why / dump", measure(SCHEDSCOPE, "report", "why", path)[0] / dumps[dump], 1)
    for kind, (path, dump) in make_files(GROWTH * REPEATS).items():
        if path == "text":
            lengthen_text(path, REPEATS)
        peak = measure(SCHEDSCOPE, "report", "summary", path)[1]
        figures = f"{peaks[kind]:.1f}; {peak:.1f}"
        show(f"{kind}: peak MiB; at {GROWTH} x the events", figures, "flat", peak < 1.2 * peaks[kind])
    os.chdir(before)
