"""The daemon: its cost, its history, snapshots and triggers."""

import contextlib
import json
import re
import subprocess
import time
from pathlib import Path

from harness import PROGRAMS, SCHEDSCOPE, show

WORKLOAD = PROGRAMS / "workload"
SWITCH_RATE = 20_000
STALLS = 100
MIB = 2**20


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def daemon(work, *flags):
    command = SCHEDSCOPE, "daemon", "--socket", work / "control", "--dir", work / "files", "--ready-fd", 1, *flags
    with open(work / "log", "w") as log, running(*command, stdout=subprocess.PIPE, stderr=log) as process:
        if not process.stdout.readline():
            raise SystemExit((work / "log").read_text())
        yield process


def status(work):
    return json.loads(subprocess.check_output([SCHEDSCOPE, "status", "--json", "--socket", work / "control"]))


@contextlib.contextmanager
def scraping(work):
    url = re.search(r"Serving (\S+)", (work / "log").read_text())[1]
    with running("sh", "-c", f"while curl -sf --noproxy '*' -o /dev/null {url}; do sleep 5; done"):
        yield


def snapshot(work):
    start = time.monotonic()
    subprocess.run(
        [SCHEDSCOPE, "snapshot", "--socket", work / "control", "-o", work / "out"], check=True, capture_output=True
    )
    return time.monotonic() - start


def kernel_switches():
    return int(re.search(r"ctxt (\d+)", Path("/proc/stat").read_text())[1])


def find_request_rate():
    """How many switches a request takes depends on the machine."""
    rate = SWITCH_RATE // 4
    for _ in range(2):
        with running(WORKLOAD, "serve", rate):
            before = kernel_switches()
            time.sleep(1)
            rate = rate * SWITCH_RATE // (kernel_switches() - before)
    return rate


def show_cpu(figure, work, seconds, most):
    time.sleep(2)
    before = status(work)
    time.sleep(seconds)
    after = status(work)
    cpu, switches, ns = (after[key] - before[key] for key in ("cpu_ns", "switches", "uptime_ns"))
    show(
        f"{figure}, at {switches * 1e9 / ns:,.0f} switches/s",
        f"{100 * cpu / ns:.2f}%",
        f"at most {most}%",
        100 * cpu / ns <= most,
    )
    return after


def measure_load(work):
    with running(WORKLOAD, "serve", find_request_rate()) as server:
        with daemon(work, "--window", "60s", "--trigger", "latency>1s"):
            show_cpu("CPU", work, 29, 0.5)
            slowest = max(snapshot(work) for _ in range(5))
            show("Snapshot of 31 s, slowest of 5", f"{slowest * 1000:.0f} ms", "under 200 ms", slowest < 0.2)
            time.sleep(30)
            state = status(work)
            size = state["held_bytes"] * 60e9 / state["held_ns"] / MIB
            show("History of 60 s", f"{size:.1f} MiB", "at most 16 MiB", size <= 16)
            show("Events lost", state["lost_events"], "none", not state["lost_events"])
        with daemon(work, "--listen", "127.0.0.1:0", "--trigger", "latency>1s"):
            show_cpu("CPU with metrics", work, 12, 1)
        with daemon(work, "--listen", "127.0.0.1:0", "--trigger", "wait>1s", "--rotate", "1m"), scraping(work):
            show_cpu("CPU with scrapes, wait>1s, rotation", work, 20, 1)
        with daemon(work, "--stacks", "cpu", "-p", server.pid):
            show_cpu("CPU with --stacks cpu", work, 12, 1.5)


def count_sleeps(pid):
    texts = (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status"))
    return sum(int(re.search(r"^voluntary_ctxt_switches:\s+(\d+)", text, re.M)[1]) for text in texts)


def measure_idle(work):
    for name, flags in ("", ()), (", with every output", ("--listen", "127.0.0.1:0", "--rotate", "1m")):
        with daemon(work, "--trigger", "latency>1s", *flags) as process:
            time.sleep(1)
            before = count_sleeps(process.pid)
            time.sleep(8)
            rate = (count_sleeps(process.pid) - before) / 8
        show(f"Wakeups a second when idle{name}", f"{rate:.1f}", "at most 10", rate <= 10)


def measure_triggers(work):
    """Each stall of 60 ms is followed by one of 15 ms, which must not fire."""
    flags = "--trigger", "latency>40ms,comm=ticker", "--window", "1s", "--after", "20ms", "--cooldown", 0
    planted = set()
    with running(WORKLOAD, "ticker", 10**9, stdout=subprocess.DEVNULL), daemon(work, *flags):
        for ms in [60, 15] * STALLS:
            time.sleep(0.05)
            hog = json.loads(subprocess.check_output([WORKLOAD, "hog", str(ms)]).splitlines()[0])["tid"]
            planted |= {hog} if ms == 60 else set()
        time.sleep(0.5)
    firings = [line for line in (work / "log").read_text().splitlines() if "Trigger:" in line]
    blamed = {int(found[1]) for line in firings if (found := re.search(r"hog (\d+)", line))}
    caught = len(planted & blamed)
    show("Planted stalls caught, with the right culprit", caught, f"{STALLS} of {STALLS}", caught == STALLS)
    show("False triggers", len(firings) - caught, "none", len(firings) == caught)


def run(work):
    measure_load(work)
    measure_idle(work)
    measure_triggers(work)
