"""What `report why` says of the ways in which databases, web servers and compressors wait."""

from pathlib import Path

import pytest
from handmade import (
    BLOCKED, BY_SENDER, CONNECTED, CPU_STACKS, HARD_IRQ, IN_POLL, NETWORK, SLEEPING, SOFT_IRQ, bundle, ns, our_trace,
    sample,
)  # fmt: skip
from protobuf import message
from support import MS, SANITIZED, output_of, report
from test_why import FEATURES, busy, culprits, started

STACKS = CPU_STACKS | CPU_STACKS << 1
SENT = SOFT_IRQ | NETWORK | BY_SENDER


def why_with_stacks(story, end, *flags, process=None):
    Path("t").write_bytes(our_trace(end, story.names, *story.parts, features=FEATURES | STACKS, process=process))
    story.text = " ".join(output_of(SANITIZED, "report", "why", "t", *flags).split())
    return report("why", "t", *flags)


def slept_in(story, since, until, thread, *frames):
    stack = [frame if isinstance(frame, tuple) else (frame,) for frame in frames]
    story.parts.append(sample(since, 100 + thread, stack, until - since, "offcpu", thread))


def sleep_on_mutex(story, time, thread):
    columns = (1, [ns(time)]), (2, [SLEEPING]), (3, [0]), (4, [120]), (6, [0]), (5300, [7])
    story.parts.append(bundle(thread, more=[(4, message((5, b"idle"), *columns))]))
    story.current[thread] = 0


@pytest.mark.parametrize("place, pattern", [("take", "lock-convoy"), ("SafepointSynchronize::block", None)])
def test_threads_that_queue_in_a_pause_of_their_runtime_are_no_convoy(place, pattern):
    story = started("last", "second", "first", "holder")
    for thread in range(3):
        sleep_on_mutex(story, 1, thread)
    for thread in 2, 1, 0:
        story.wake(50 - thread, thread, "lock", address=64, by=thread + 1)
        slept_in(story, 1, 50 - thread, thread, place)
    [finding] = why_with_stacks(story, 60, "--comm", "last")["findings"]
    assert finding["worst"]["pattern"] == pattern and ("convoy" in story.text) == bool(pattern)


@pytest.mark.parametrize("context, process", [(SENT, None), (0, None), (0, 100)])
def test_a_timeout_that_ends_in_an_answer_is_not_joined_to_the_wait_for_the_next_request(context, process):
    """The server sleeps as MariaDB's SLEEP() does, on a condition that nobody signals."""
    story = started("server", "client")
    for start in range(1, 100, 20):
        story.sleep(start, 1)
        story.sleep(start + 0.1, 0)
        story.wake(start + 19, 0, "condition", address=64)
        story.wake(start + 19.1, 1, "socket", b"/run/s", flags=CONNECTED, by=0, context=context)
        story.sleep(start + 19.2, 0)
        story.wake(start + 19.9, 0, by=1, context=context)
    first = story.why(101, "--comm", "client", process=process)["findings"][0]
    assert culprits(first)[0][:2] == ("server", "condition") and "retries" not in story.text
    assert "server 100 waited on a condition until it timed out" in story.text
    assert "chains of wakers" not in story.text and "It went" not in story.text


def two_workers_get_work(*others):
    story = started("worker", "worker", *others, "main")
    for thread in 0, 1:
        story.sleep(1, thread)
    for thread in 0, 1:
        story.wake(30 + thread, thread, "condition", address=64, by=2 + len(others))
        slept_in(story, 1, 30 + thread, thread, "take_job")
    return story


def test_the_first_thread_of_a_pool_to_get_work_was_idle_too():
    story = two_workers_get_work()
    assert busy(why_with_stacks(story, 40, "--comm", "worker", process=102)) == []


@pytest.mark.parametrize("holder_pauses", [False, True])
def test_a_pools_thread_is_not_idle_on_another_condition(holder_pauses):
    """InnoDB waits for a row on a condition, and a stripped server does not name the place."""
    story = two_workers_get_work("client")
    story.sleep(32, 2)
    story.sleep(33, 1)
    if holder_pauses:
        story.sleep(33, 0)
        story.wake(72, 0, "timer")
        slept_in(story, 33, 72, 0, "pause")
    story.wake(73, 1, "condition", address=4096, by=0)
    slept_in(story, 33, 73, 1, "read_row")
    story.wake(74, 2, "socket", b"/run/s", flags=CONNECTED, by=1, context=SENT)
    answer = why_with_stacks(story, 75, "--comm", "worker", process={100: 103, 101: 103})
    assert busy(answer)[0] == ("worker", "condition", 40) and answer["findings"][0]["stack"][-1] == "read_row"
    assert culprits(answer["findings"][0])[0][:2] == ("worker", "timer" if holder_pauses else "running")


def test_one_sync_is_one_finding_wherever_the_kernel_slept():
    story, time = started("store"), 1
    for kernel, caller, ms in ("write_pages", "save", 10), ("flush", "save", 30), ("flush", "snapshot", 5):
        story.sleep(time, 0, BLOCKED)
        story.wake(time + ms, 0, "file", b"/wal", device=b"vda", context=HARD_IRQ)
        slept_in(story, time, time + ms, 0, (kernel, "[kernel]"), "fdatasync", caller)
        time += ms + 1
    found = [(each["stack"][-3:], each["ns"]) for each in why_with_stacks(story, time)["findings"]]
    assert found == [(["flush", "fdatasync", "save"], 40 * MS), (["flush", "fdatasync", "snapshot"], 5 * MS)]


@pytest.mark.parametrize("longest, is_stall", [(10, False), (90, True)])
def test_a_workers_run_is_measured_against_its_pieces_of_work(longest, is_stall):
    story, time = started("compressor"), 0
    for ms in [0.01, 0.01, 6] * 60 + [longest]:
        story.sleep(time := time + ms, 0)
        story.wake(time := time + 0.1, 0, "timer")
    assert busy(story.why(time + 0.01)) == [("compressor", "running", longest)] * is_stall


@pytest.mark.parametrize("kind, is_listed", [("timer", True), ("poll", False)])
def test_sleeps_that_can_be_a_back_off_are_not_hidden_behind_a_small_finding(kind, is_listed):
    story = started("writer")
    for start in 1, 102, 203:
        story.sleep(start, 0)
        story.wake(start + 100, 0, kind, address=start)
    story.sleep(304, 0, BLOCKED)
    story.wake(309, 0, "file", b"/db", device=b"vda")
    story.why(310, "--comm", "writer")
    assert ("2. Idle: writer 100 waited 300 ms on a timer" in story.text) == is_listed
    assert ("300 ms on timers are taken to be idle" in story.text) == is_listed


@pytest.mark.parametrize("shared", [(), ("serve",)])
def test_samples_that_share_only_their_entry_point_name_no_place(shared):
    story = started("client", "server")
    story.sleep(1, 0)
    for index in range(3):
        frames = [(name,) for name in (f"work{index}", *shared, "runtime.goexit")]
        story.parts.append(sample(10 + 10 * index, 101, frames, cpu=1))
    story.wake(41, 0, "socket", b"/run/s", flags=CONNECTED, by=1)
    stack = why_with_stacks(story, 42, "--comm", "client")["findings"][0]["culprits"][0]["stack"]
    assert stack == ([*shared, "runtime.goexit"] if shared else None)


def test_a_poll_that_an_alarm_ends_is_not_called_a_sleep_on_a_timer():
    story = started("postgres")
    story.sleep(1, 0)
    story.wake(501, 0, "event-fd", b"signalfd", flags=IN_POLL)
    story.why(502, "--comm", "postgres")
    assert "waited 500 ms for events until a timer's signal" in story.text


def test_the_main_waiter_among_a_culprits_threads_is_not_given_as_the_holder_of_the_cpu():
    story = started("client", "worker", "worker")
    story.names[103] = b"hog"
    for thread, start, ms in (1, 1, 50), (2, 60, 5):
        story.sleep(start, 0)
        story.switch(start, thread, 256, 103)
        story.switch(start + ms, thread, 256, 100 + thread)
        story.wake(start + ms + 0.1, 0, "lock", address=64, by=thread)
    story.why(70, "--comm", "client")
    assert "behind hog 103 (nice 0); mostly 101 waited" in story.text


@pytest.mark.parametrize("callers, is_pool", [((), False), (("take_job",), True)])
def test_a_cache_of_spare_threads_is_never_full(callers, is_pool):
    story = started("server", "server", "main")
    for thread in 0, 1:
        story.sleep(1, thread)
    for thread in 0, 1:
        story.wake(30 + thread, thread, "condition", address=64, by=2)
        slept_in(story, 1, 30 + thread, thread, "pthread_cond_timedwait", *callers, "do_handle_one_connection")
    answer = why_with_stacks(story, 331, "--comm", "server", process=102)
    assert busy(answer) == [("server", "running", 300)] * is_pool


@pytest.mark.parametrize("client_waits", [True, False])
def test_without_stacks_a_condition_counts_while_the_threads_client_awaits_its_answer(client_waits):
    story = started("server", "holder", "client")
    story.sleep(1, 2)
    story.wake(3, 2, "socket", b"/run/s", flags=CONNECTED, by=0, context=SENT)
    story.sleep(3.1, 0)
    story.wake(3.5, 0, by=2, context=SENT)
    if client_waits:
        story.sleep(3.6, 2)
    story.sleep(4, 0)
    story.wake(64, 0, "condition", address=64, by=1)
    answer = story.why(65, "--comm", "server", process={100: 101})
    assert busy(answer) == [("server", "condition", 60)] * client_waits
    assert answer["findings"][0]["guess"] != client_waits
