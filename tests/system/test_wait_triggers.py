"""The triggers `wait` and `run`, and hangs that began before the daemon, with real processes."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from daemons import await_files, daemon, log, snapshot, status
from oracle import checked_query
from support import (
    SANITIZED,
    TRACE,
    WORKLOAD,
    assert_one_message,
    background,
    recording,
    report,
    run,
    stall_until,
    wait_until,
    workload,
)

AT_ONCE = "--after", 0, "--cooldown", 0, "--window", "1s"
# Each line of input is a length of time, for which it waits for a lock that its child holds meanwhile.
LOCKER = """
import fcntl, os, sys, time
for line in sys.stdin:
    taken, take = os.pipe()
    if not os.fork():
        open("/proc/self/comm", "w").write("holder")
        fcntl.flock(held := open(sys.argv[1], "w"), fcntl.LOCK_EX)
        os.write(take, b"x")
        time.sleep(float(line))
        os._exit(0)
    os.read(taken, 1)
    with open(sys.argv[1]) as wanted:
        fcntl.flock(wanted, fcntl.LOCK_EX)
    os.wait()
    print(flush=True)
"""
SPINNER = """
import sys, time
while True:
    end = time.monotonic() + float(sys.argv[1])
    while time.monotonic() < end:
        pass
    time.sleep(0.002)
"""


def firings(spec):
    return [line for line in log().splitlines() if line.endswith(f"Trigger: {spec}")]


def triggers(*specs):
    return [part for spec in specs for part in ("--trigger", spec)]


def await_state(pid, name, state):
    wait_until(lambda: f"({name}) {state} " in Path(f"/proc/{pid}/stat").read_text())


@contextlib.contextmanager
def locker(path="the.lock"):
    with background(sys.executable, "-c", LOCKER, path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process


def test_a_hang_from_before_the_daemon_fires_and_fills_its_snapshots():
    with background(WORKLOAD, "stuck", 60_000, stdout=subprocess.DEVNULL) as stuck:
        await_state(stuck.pid, "stuck", "D")
        specs = f"blocked>200ms,pid={stuck.pid}", f"wait>200ms,pid={stuck.pid}"
        with daemon("-p", stuck.pid, *triggers(*specs), *AT_ONCE):
            wait_until(lambda: all(map(firings, specs)))
            time.sleep(2)
            snapshot("-o", "later.pftrace")
    [blocked], [waited] = map(firings, specs)
    assert re.search(r"has been blocked at least \S+ ms so far. Cause: child", blocked)
    assert re.search(r"has waited at least \S+ ms so far. Cause: child", waited)
    summary = report("summary", "later.pftrace", "--tid", stuck.pid)
    assert summary["threads"][0]["blocked_ns"] == summary["duration_ns"]
    shown = f"""SELECT state, ts - trace_start(), blocked_function FROM thread_state JOIN thread USING (utid)
        WHERE tid = {stuck.pid}"""
    [(state, start, reason)] = checked_query("later.pftrace", shown=shown).shown
    assert (state, start, reason.split()[0]) == ("D", 0, "child")


def test_a_hang_fires_though_events_are_lost_more_often_than_its_threshold():
    with background(WORKLOAD, "stuck", 60_000, stdout=subprocess.DEVNULL) as stuck:
        await_state(stuck.pid, "stuck", "D")
        spec = f"blocked>3s,pid={stuck.pid}"
        with daemon("-p", stuck.pid, "-b", "256K", "--trigger", spec, *AT_ONCE) as process:

            def has_fired_after_a_loss():
                process.send_signal(signal.SIGSTOP)
                workload("bounce", 500)
                process.send_signal(signal.SIGCONT)
                time.sleep(0.5)
                return firings(spec)

            wait_until(has_fired_after_a_loss)
            assert status()["lost_events"]
    [line] = firings(spec)
    assert "has been blocked at least" in line and "Cause: child" in line


def test_a_wait_for_a_lock_fires_while_it_lasts_and_idleness_does_not():
    with locker("the\033.lock") as process:
        specs = [f"wait>300ms,pid={process.pid}{cause}" for cause in ("", ",cause=lock", ",cause=socket")]
        with daemon("-p", process.pid, *triggers(*specs), *AT_ONCE):
            time.sleep(1)
            assert not any(map(firings, specs))
            print(60, file=process.stdin, flush=True)
            wait_until(lambda: all(map(firings, specs[:2])))
            path = await_files("snapshot")[0]
    assert [len(firings(spec)) for spec in specs] == [1, 1, 0] and "\033" not in log()
    assert re.search(rf" {process.pid} has waited .* so far. Cause: lock \(.*/the\\x1b.lock\), in flock", log())
    assert report("why", path, "--tid", process.pid)["findings"][0]["cause"] == "lock"


def test_a_wait_that_has_ended_names_its_culprit():
    with locker() as process:
        spec = f"wait>5ms,pid={process.pid},cause=lock"
        with daemon("-p", process.pid, "--trigger", spec, *AT_ONCE):

            def has_ended():
                print(0.02, file=process.stdin, flush=True)
                process.stdout.readline()
                return re.search(r" waited \S+ ms. Cause: lock \(.*the.lock\), in flock. For .* of it, holder", log())

            wait_until(has_ended)


def test_a_snapshot_has_the_facts_of_a_sleep_that_no_trigger_asked_about():
    with locker() as process, daemon("-p", process.pid):
        print(60, file=process.stdin, flush=True)
        wait_until(lambda: re.search(rf"-> FLOCK .* {process.pid} ", Path("/proc/locks").read_text()))
        time.sleep(0.1)
        snapshot("-o", TRACE)
    last = f"SELECT blocked_function FROM thread_state JOIN thread USING (utid) WHERE tid = {process.pid} AND dur < 0"
    assert checked_query(TRACE, last=last).last == [(f"file-lock {os.path.abspath('the.lock')} in flock",)]


def test_a_wait_for_a_cpu_is_a_wait_too():
    with background(WORKLOAD, "ticker", 100_000, stdout=subprocess.DEVNULL) as ticker:
        spec = f"wait>60ms,pid={ticker.pid},cause=realtime"
        with daemon("--trigger", spec, *AT_ONCE):
            hog = stall_until(lambda: firings(spec))
    assert re.search(rf"on CPU 1. Cause: realtime. hog {hog.tid} \(real-time 50\) held the CPU", log())


def test_a_run_fires_while_it_lasts_and_short_ones_do_not_add_up():
    with (
        background(sys.executable, "-c", SPINNER, 60) as spinner,
        background(sys.executable, "-c", SPINNER, 0.02) as worker,
    ):
        specs = [f"run>200ms,pid={process.pid}" for process in (spinner, worker)]
        with daemon(*triggers(*specs), *AT_ONCE):
            wait_until(lambda: firings(specs[0]) and status()["triggers"][1]["worst_ns"])
            time.sleep(0.5)
    assert re.search(rf" {spinner.pid} has run \S+ ms so far without sleeping", log()) and not firings(specs[1])


def test_record_ends_on_a_hang_from_before_it():
    with background("sleep", 60) as sleeper:
        await_state(sleeper.pid, "sleep", "S")
        flags = "-p", sleeper.pid, "--trigger", f"sleep>100ms,pid={sleeper.pid}", "--after", 0
        with recording(*flags, program=SANITIZED, stop=None) as recorder:
            pass
    assert re.search(r"has slept at least \S+ ms so far. Cause: timer, in clock_nanosleep", recorder.messages)


@pytest.mark.parametrize(
    "spec, phrase",
    [
        ("wait", "quote it"),
        ("wait>1s,cause=lok", "did you mean 'lock'"),
        ("wait>1s,cause=running", "choose one of"),
        ("wait>1s,cause=io,cause=lock", "at most once"),
        ("run>1s,cause=io", "only 'wait'"),
    ],
)
def test_a_bad_trigger_is_refused(spec, phrase):
    assert_one_message(run(SANITIZED, "record", "--trigger", spec), 2, phrase)
