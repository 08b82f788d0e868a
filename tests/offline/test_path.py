"""`report path`, on made traces whose critical path is known exactly."""

import os
import random
import subprocess
from pathlib import Path

import pytest
from handmade import (
    BEGIN, BLOCKED, BY_SENDER, CONNECTED, END, NETWORK, SERVING, SOFT_IRQ, app, event, lost, our_trace,
)  # fmt: skip
from support import BUILD, MS, SANITIZED, SCHEDSCOPE, assert_one_message, output_of, report, run
from test_why import FEATURES, PREEMPTED, Story, started

DEAD = 16
SENT = SOFT_IRQ | NETWORK | BY_SENDER


class Family(Story):
    """A recorder, as thread 0, and its descendants."""

    def __init__(self):
        super().__init__("schedscope")
        self.first_names = dict(self.names)
        self.run(0, 0)

    def fork(self, time, parent, name):
        child = len(self.names)
        self.names[100 + child] = name.encode()
        self.add(parent, event(time, 100 + parent, 235, (1, 100 + child), (2, name.encode()), (3, 0)))
        self.run(time + 0.001, child)
        return child

    def exit(self, time, thread, parent=None):
        self.add(thread, event(time, 100 + thread, 238, (1, self.names[100 + thread]), (2, 100 + thread)))
        if parent is not None:
            self.wake(time + 0.001, parent, "child", by=thread)
        self.sleep(time + 0.003, thread, DEAD)


def path_of(story, end, *flags, process=None):
    names = getattr(story, "first_names", story.names)
    Path("t").write_bytes(our_trace(end, names, *story.parts, features=FEATURES, process=process))
    story.text = " ".join(output_of(SANITIZED, "report", "path", "t", *flags).split())
    return checked(report("path", "t", *flags))


def checked(path):
    time = path["start_ns"]
    for segment in path["segments"]:
        assert (segment["start_ns"], segment["duration_ns"] > 0) == (time, True)
        time += segment["duration_ns"]
    assert time - path["start_ns"] == path["duration_ns"] == sum(total["ns"] for total in path["totals"])
    return path


def course(path):
    long = (each for each in path["segments"] if each["duration_ns"] > MS / 2)
    return [(each["comm"], each["cause"], round(each["duration_ns"] / MS)) for each in long]


def totals(sums):
    return [(each["comm"], each["cause"], round(each["ns"] / MS)) for each in sums["totals"] if each["ns"] > MS / 2]


def build():
    """make runs codegen and then a compiler, and beside them the longest step, which ends just before they do."""
    story = Family()
    make = story.fork(10, 0, "make")
    story.sleep(11, 0)
    docs = story.fork(20, make, "docs")
    story.sleep(20.01, docs)
    codegen = story.fork(20.02, make, "codegen")
    story.sleep(21, make)
    story.sleep(220, codegen)
    story.wake(320, codegen, "timer")
    story.exit(320.01, codegen, make)
    compiler = story.fork(321, make, "cc1")
    story.sleep(322, make)
    story.wake(400, docs, "timer")
    story.exit(480, docs, make)
    story.sleep(481, make)
    story.exit(521, compiler, make)
    story.exit(526, make, 0)
    return story


def test_a_serial_step_is_named_and_a_longer_one_beside_it_is_not():
    story = build()
    path = path_of(story, 600)
    assert course(path) == [
        ("make", "running", 10),
        ("codegen", "running", 200),
        ("codegen", "timer", 100),
        ("make", "running", 1),
        ("cc1", "running", 200),
        ("make", "running", 5),
    ]
    assert (path["comm"], round(path["duration_ns"] / MS), path["unfinished"]) == ("make", 516, False)
    assert (path["alone"]["comm"], round(path["cpu_ns"] / MS)) == ("codegen", 499)
    assert "make 101 took 516 ms. For 300 ms of that, codegen 103 was the only step at work." in story.text
    assert "at most 300 ms sooner" in story.text and "docs" not in story.text


def test_a_window_cuts_the_path():
    story = build()
    path = path_of(story, 600, "--from", "100ms", "--to", "450ms")
    assert totals(path)[:3] == [("cc1", "running", 129), ("codegen", "running", 120), ("codegen", "timer", 100)]
    assert (path["start_ns"], path["duration_ns"]) == (100 * MS, 350 * MS)
    assert path["began_earlier"] and path["unfinished"] and "took at least 350 ms" in story.text


def test_chosen_threads_have_the_path_from_the_first_birth_to_the_last_end():
    path = path_of(build(), 600, "--comm", "c*")
    assert (path["comm"], round(path["start_ns"] / MS), round(path["duration_ns"] / MS)) == ("cc1", 20, 501)


def test_a_pipe_leads_to_its_writer_for_good_but_a_lock_only_for_the_wait():
    def path_after(kind):
        story = started("reader", "writer")
        story.sleep(90, 0)
        story.wake(100, 0, kind, address=64, by=1)
        return course(path_of(story, 105, "--comm", "reader"))

    assert path_after("pipe") == [("writer", "running", 100), ("reader", "running", 5)]
    assert path_after("lock") == [("reader", "running", 90), ("writer", "running", 10), ("reader", "running", 5)]


def test_a_short_wait_among_the_threads_of_a_process_does_not_take_the_path_away():
    story = started("handler", "other")
    story.sleep(90, 0)
    story.wake(92, 0, "condition", address=64, by=1)
    assert totals(path_of(story, 100, "--comm", "handler", process=100))[0] == ("handler", "running", 98)


def test_a_request_goes_through_each_tier_to_the_disk_and_comes_back():
    story = started("client", "proxy", "store")
    story.sleep(0.1, 1)
    story.sleep(0.2, 2)
    story.wake(10, 1, "socket", b"127.0.0.1:80", flags=SERVING, by=0, context=SENT)
    story.sleep(10.01, 0)
    story.wake(13, 2, "socket", b"127.0.0.1:5432", flags=SERVING, by=1, context=SENT)
    story.sleep(13.01, 1)
    story.sleep(20, 2, BLOCKED)
    story.wake(70, 2, "file", b"/data/wal", device=b"vda")
    story.wake(70.1, 1, "socket", b"127.0.0.1:5432", flags=CONNECTED, by=2, context=SENT)
    story.wake(72, 0, "socket", b"127.0.0.1:80", flags=CONNECTED, by=1, context=SENT)
    path = path_of(story, 80, "--comm", "client")
    assert course(path) == [
        ("client", "running", 10),
        ("proxy", "running", 3),
        ("store", "running", 7),
        ("store", "io", 50),
        ("proxy", "running", 2),
        ("client", "running", 8),
    ]
    assert path["totals"][0]["object"] == "/data/wal on vda"


def test_timeouts_on_a_lock_all_lead_to_its_holder_and_a_wait_for_a_cpu_names_who_held_that():
    story = started("waiter", "holder", "hog")
    story.sleep(0.5, 2)
    story.sleep(1, 0)
    story.switch(50, 1, PREEMPTED, 102)
    story.wake(101, 0, "lock", address=64)
    story.sleep(101.05, 0)
    story.switch(140, 1, PREEMPTED, 101)
    story.wake(150, 0, "lock", address=64, by=1)
    path = path_of(story, 151, "--comm", "waiter")
    assert totals(path)[:2] == [("holder", "contention", 90), ("holder", "running", 59)]
    assert path["totals"][0]["behind"] == "hog"


def test_an_idle_thread_that_exits_last_does_not_keep_the_path():
    story = started("main", "ticker")
    story.sleep(1, 1)
    story.wake(500, 1, "timer", by=0)
    story.sleep(500.01, 0, DEAD)
    story.sleep(500.1, 1, DEAD)
    assert course(path_of(story, 501, "-p", "100", process=100)) == [("main", "running", 500)]


def test_a_gap_is_unknown_and_leaves_no_hole():
    story = started("app")
    story.add(0, lost(20))
    story.current[0] = 0
    story.run(50, 0)
    assert course(path_of(story, 60, "--comm", "app")) == [
        ("app", "running", 20),
        ("app", "unknown", 30),
        ("app", "running", 10),
    ]


def test_a_section_has_the_path_of_its_longest_call_and_the_sum_of_all():
    story = started("server", "holder")
    for start, wait in (10, 5), (100, 40), (200, 15):
        story.parts.append(app(start, 100, BEGIN, b"request"))
        story.parts.append(app(start + 1, 100, BEGIN, b"request"))
        story.sleep(start + 2, 0)
        story.wake(start + 2 + wait, 0, "lock", address=64, by=1)
        story.parts.append(app(start + 2.5 + wait, 100, END))
        story.parts.append(app(start + 3 + wait, 100, END))
    path = path_of(story, 300, "--section", "req*")
    assert course(path) == [("server", "running", 2), ("holder", "running", 40), ("server", "running", 1)]
    assert (path["start_ns"], path["all_calls"]["count"]) == (100 * MS, 3)
    assert "Section request took 43.0 ms in server 100 at +0.100s, the longest of 3 calls." in story.text
    assert totals(path["all_calls"]) == [("holder", "running", 60), ("server", "running", 9)]

    story.parts.append(app(250, 100, BEGIN, b"request"))
    story.sleep(251, 0)
    path = path_of(story, 900, "--section", "request")
    assert (path["duration_ns"], path["unfinished"]) == (650 * MS, True)


@pytest.mark.parametrize(
    "flags, phrase",
    [((), "no command was recorded"), (("--section", "x"), "report sections"), (("--tid", 5), "no thread matches")],
)
def test_a_trace_without_the_subject_says_what_to_give(flags, phrase):
    path_of(started("app"), 10, "--comm", "app")
    assert_one_message(run(SANITIZED, "report", "path", "t", *flags), 1, phrase)


@pytest.mark.parametrize("seed", range(3))
def test_any_story_has_a_path_without_holes(seed):
    dice, story, asleep = random.Random(seed), started(*"abcde"), set()
    for time in range(1, 400):
        thread, awake = dice.randrange(5), sorted(set(range(5)) - asleep)
        if thread not in asleep:
            story.sleep(time, thread, dice.choice([1, 1, BLOCKED]))
        else:
            kind = dice.choice(["lock", "condition", "pipe", "child", "timer", "socket"])
            story.wake(time, thread, kind, address=64, by=dice.choice([None, *awake]))
        asleep ^= {thread}
    assert path_of(story, 400, "--comm", "a", process=100)["duration_ns"] == 400 * MS
    assert path_of(story, 400, "--comm", "b", "--from", "50ms", "--to", "333ms")["duration_ns"] == 283 * MS


def test_a_build_of_100000_processes_has_exact_sums_in_bounded_memory():
    with open("t", "wb") as trace:
        subprocess.run([BUILD / "tests/synthesize_build", "100000"], stdout=trace, check=True)
    output_of("time", "-f%M", "-opeak", SCHEDSCOPE, "report", "path", "t")
    assert int(Path("peak").read_text()) < 80 * 1024
    path = checked(report("path", "t"))
    assert path["totals"][0] == {"comm": "cc1", "cause": "running", "ns": 100_000 * MS, "object": None, "behind": None}
    assert path["parts"][0]["threads"] == pytest.approx(100_000, abs=4)
    assert len(path["segments"]) <= 32768 and path["left_out"]["path_segments"] > 300_000
    refused = run(SCHEDSCOPE, "report", "path", "t", env={**os.environ, "TMPDIR": "missing"})
    assert_one_message(refused, 1, "missing", "TMPDIR")


@pytest.mark.parametrize("process, is_alone", [({102: 101, 103: 101}, False), (None, True)])
def test_threads_of_a_server_that_take_turns_are_one_step(process, is_alone):
    story = started("client", "server", "server", "server")
    for thread in 1, 2, 3:
        story.sleep(100 * thread - 99, 0)
        story.wake(100 * thread, 0, "socket", b"/run/s", flags=CONNECTED, by=thread, context=SENT)
    path = path_of(story, 301, "--comm", "client", process=process)
    assert (path["alone"] is not None) == is_alone == ("the only step at work" in story.text)
    assert is_alone or "99% went to server (3 tasks)" in story.text
