"""Starting recorders and workloads."""

import contextlib
import json
import os
import re
import signal
import subprocess
import time
from types import SimpleNamespace

from oracle import TOOLS

ROOT = TOOLS.parents[1]
BUILD = ROOT / "build"
SCHEDSCOPE = BUILD / "schedscope"
SANITIZED = BUILD / "tests/schedscope-sanitized"
WORKLOAD = BUILD / "tests/workload"
FIXTURE = ROOT / "tests/fixtures/format-1.pftrace"
FULL_FIXTURE = FIXTURE.with_name("format-1-full.pftrace")
TRACE = "trace.pftrace"
PATIENCE = 120
MS = 1_000_000
# Each CPU's first row states what it ran, and each gap adds two. Some kernels leave gaps by not reporting a switch.
COUNT_SWITCHES = "SELECT count(*) - count(DISTINCT cpu) - 2 * sum(tid >= 4194304) FROM sched JOIN thread USING (utid)"
COUNT_GAPS = "SELECT count(*) FROM sched JOIN thread USING (utid) WHERE name = '[lost]'"
TURNS_BETWEEN = """SELECT cpu, tid, max(ts, {0}), iif(dur < 0, {1}, min(ts + dur, {1})) FROM sched
    JOIN thread USING (utid) WHERE ts < {1} AND (dur < 0 OR ts + dur > {0}) ORDER BY cpu, ts"""


def run(*command, timeout=PATIENCE, **options):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, errors="surrogateescape", timeout=timeout, **options
    )


def output_of(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def parse_threads(text):
    return [SimpleNamespace(**json.loads(line)) for line in text.splitlines() if line.startswith("{")]


def workload(*arguments):
    return parse_threads(output_of(WORKLOAD, *arguments))


def report(*arguments, program=SANITIZED):
    return json.loads(output_of(program, "report", "--json", *arguments))


def report_so_far(*arguments):
    """Of a trace that is still being written, and may be empty."""
    return json.loads(run(SANITIZED, "report", "--json", *arguments).stdout or "{}")


def assert_one_message(done, status, *phrases):
    assert done.returncode == status, done.stderr
    [line] = done.stderr.splitlines()
    assert all(phrase in line for phrase in phrases), line


def tids(threads):
    return ",".join(str(thread.tid) for thread in threads)


def time_on_cpu_until(thread):
    """A query for the time that it had run when it read its counters."""
    return f"""SELECT sum(min(ts + dur, {thread.time}) - ts) FROM sched JOIN thread USING (utid)
               WHERE tid = {thread.tid} AND ts < {thread.time}"""


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def stall_until(condition, ms=100):
    """Hogs CPU 1. A stall that ends in a gap is unknown and fires nothing, so it may take another."""
    while True:
        hog, _ = workload("hog", ms)
        retry = time.monotonic() + 10
        wait_until(lambda: condition() or time.monotonic() > retry)
        if condition():
            return hog


@contextlib.contextmanager
def background(*command, **options):
    process = subprocess.Popen(list(map(str, command)), text=True, process_group=0, **options)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def recording(*flags, program=SCHEDSCOPE, stop=signal.SIGINT, status=0):
    """Records around the block. Afterwards the recorder has `messages`, `switches` and `lost_switches`."""
    with background(
        program, "record", "--ready-fd", "1", *flags, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as recorder:
        assert recorder.stdout.readline() == "\n", recorder.stderr.read()
        yield recorder
        if stop:
            recorder.send_signal(stop)
        recorder.messages = recorder.communicate(timeout=PATIENCE)[1]
        assert recorder.returncode == status, recorder.messages
        for name, pattern in ("switches", r", ([\d,]+) switches,"), ("lost_switches", r"\(([\d,]+) switches\)"):
            found = re.search(pattern, recorder.messages)
            setattr(recorder, name, int(found[1].replace(",", "")) if found else 0)


@contextlib.contextmanager
def perfetto_recording(path, config=TOOLS / "sched.pbtxt"):
    output_of(TOOLS / "perfetto-record", "--install")
    with subprocess.Popen([TOOLS / "perfetto-record", path, config], stderr=subprocess.DEVNULL) as collector:
        try:
            # Its metadata alone is smaller than this.
            while not os.path.exists(path) or os.path.getsize(path) < 4000:
                assert collector.poll() is None
                workload("wakeups", 40)
            yield
        finally:
            collector.terminate()
