"""What a recording says that each sleep was for. Only the subject's own objects are recorded."""

import os
import signal
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import pytest

from oracle import checked_query
from protobuf import fields
from sleeps import (
    assert_all_scenes,
    assert_has,
    assert_senders,
    build_sleeps,
    columns,
    facts_by_thread,
    nested,
    printed_numbers,
    summed,
    tids_of,
)
from support import BUILD, MS, SCHEDSCOPE, TRACE, background, output_of, recording, report, workload

FILE_SIZE = 16 << 20


def record(*scenes, flags=()):
    return output_of(SCHEDSCOPE, "record", "--only-cmd", "--no-compress", *flags, "--", build_sleeps(), *scenes)


def interned_facts():
    """Yields the text and the fields of each distinct set of facts."""
    for entry in nested(Path(TRACE).read_bytes(), 1, 12, 26):
        for facts in nested(entry, 5300):
            yield next(nested(entry, 2)).decode(), defaultdict(int, fields(facts))


@pytest.fixture
def on_a_disk(monkeypatch):
    """The directory for temporary files can be in memory."""
    with tempfile.TemporaryDirectory(dir=BUILD) as directory:
        monkeypatch.chdir(directory)
        yield Path(directory).resolve()


@pytest.mark.quiet
def test_each_kind_of_sleep_is_named():
    output = record("all", "terminal")
    assert_all_scenes(TRACE, output)
    assert_has(facts_by_thread(TRACE)["terminal"], "event-fd terminal in read")
    assert_senders(TRACE)


def test_the_newer_futex_calls_follow_the_same_rule():
    record("futex-wait", "futex-waitv")
    found = facts_by_thread(TRACE)
    assert_has(found["futex-wait"], r"lock 0x\w+ in (futex_wait|system call 455)")
    assert_has(found["futex-waitv"], "condition in futex_waitv")


def test_the_switch_of_a_short_sleep_tells_locks_from_the_rest_too():
    locks = ["mutex", "mutex-pi", "mutex-robust", "reader", "writer"]
    others = ["barrier", "park-go", "park-rust", "join"]
    for scenes, keyed in (locks, len(locks)), (others, 0):
        record(*scenes, flags=["--hide-others", "--min-block", "1s"])
        assert sum(lock != 0 for lock, in columns(TRACE, 5300)) == keyed


def test_a_timeout_and_a_signal_in_one_epoll_have_one_address():
    record("epoll-signal")
    [signalled] = {facts[4] for _, facts in interned_facts() if facts[5] == b"signalfd"}
    assert signalled in {facts[4] for text, facts in interned_facts() if text == "poll in epoll_wait"}
    assert 0 < signalled < 1 << 32


def test_a_timers_lateness_is_what_the_sleep_took_beyond_its_time_and_slack():
    record("timer")
    [tid] = tids_of(TRACE, "timer")
    reasons = [dict(fields(reason)) for reason in nested(Path(TRACE).read_bytes(), 1, 1, 2, 18)]
    late = max(reason.get(5301, 0) for reason in reasons if reason[1] == tid)
    slept = f"SELECT max(dur) FROM thread_state JOIN thread USING (utid) WHERE tid = {tid} AND state = 'S'"
    assert late == pytest.approx(checked_query(TRACE, ns=slept).ns[0][0] - 30 * MS - 50_000, abs=0.2 * MS)


def test_a_disk_is_named_with_the_file_and_with_whom_it_served(on_a_disk):
    record("file", "fault", "aio", "io-uring")
    found = facts_by_thread(TRACE)
    assert_has(found["file"], rf"file {on_a_disk}/sleeps.data on \S+ in read")
    assert_has(found["fault"], rf"page-fault {on_a_disk}/sleeps.data on \S+")
    assert_has(found["aio"], r"file on \S+ in io_getevents")
    assert_has(found["io-uring"], r"file on \S+ in io_uring_enter")
    # The file is written four times and read three times, and the kernel's flusher may do some of the writing.
    assert summed(TRACE, "served", "bytes", "thread.name = 'sleeps'") == pytest.approx(7 * FILE_SIZE, rel=0.05)


def test_a_kernel_lock_is_named_by_the_function_that_takes_it(on_a_disk):
    record("kernel-lock")
    assert_has(facts_by_thread(TRACE)["kernel-lock"], r"kernel-lock \w+ in write")


def test_shorter_sleeps_than_min_block_have_no_facts():
    record("timer", "epoll", flags=["--min-block", "15ms"])
    found = facts_by_thread(TRACE)
    assert "timer in clock_nanosleep" in found["timer"] and "poll in epoll_wait" not in found["epoll"]


def assert_only_kinds():
    found = facts_by_thread(TRACE)
    assert "socket (connected) in read" in found["tcp-client"] and "lock in futex" in found["mutex"]
    assert "file-lock in flock" in found["file-lock"]
    assert not any(facts[5] for _, facts in interned_facts())
    assert b"sleeps.lock" not in Path(TRACE).read_bytes()


def test_no_objects_leaves_kinds_and_flags():
    record("tcp-client", "mutex", "file-lock", flags=["--no-objects"])
    assert_only_kinds()


def test_tasks_that_are_not_chosen_get_no_objects():
    subject = build_sleeps()
    with recording("--comm", "nobody-at-all", "--no-compress"):
        output_of(subject, "tcp-client", "mutex", "file-lock")
    assert_only_kinds()


def test_a_hang_from_before_the_start_has_its_state_and_facts():
    with background(build_sleeps(), "hang", stdout=subprocess.PIPE) as subject:
        port = printed_numbers(subject.stdout.readline())["hang"]
        output_of(SCHEDSCOPE, "record", "-p", subject.pid, "-t", "200ms")
    assert facts_by_thread(TRACE)["hang"] == [f"socket 127.0.0.1:{port} (connected) in read"]
    [thread] = report("summary", "--tid", *tids_of(TRACE, "hang"))["threads"]
    assert thread["sleeping_ns"] == 200 * MS


def test_a_hang_that_outlasts_the_recording_has_its_facts():
    subject = build_sleeps()
    with recording("--comm", "sleeps") as recorder, background(subject, "hang", stdout=subprocess.PIPE) as hung:
        port = printed_numbers(hung.stdout.readline())["hang"]
        recorder.send_signal(signal.SIGINT)
        recorder.wait()
    assert facts_by_thread(TRACE)["hang"] == [f"socket 127.0.0.1:{port} (connected) in read"]


def test_a_hang_that_began_in_a_loss_is_found_after_it():
    subject = build_sleeps()
    with recording("--comm", "sleeps", "-b", "128K") as recorder:
        os.kill(recorder.pid, signal.SIGSTOP)
        workload("bounce", 20000)
        with background(subject, "hang", stdout=subprocess.PIPE) as hung:
            port = printed_numbers(hung.stdout.readline())["hang"]
            workload("bounce", 2000)
            os.kill(recorder.pid, signal.SIGCONT)
            time.sleep(1.5)
    assert recorder.lost_switches > 0
    assert facts_by_thread(TRACE, 500, allow_loss=True)["hang"] == [f"socket 127.0.0.1:{port} (connected) in read"]
