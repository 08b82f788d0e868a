"""`report diff`, on made traces of a server and its client."""

import random
from pathlib import Path

import pytest
from handmade import BEGIN, BLOCKED, BY_SENDER, CONNECTED, END, NETWORK, SERVING, SOFT_IRQ, app, our_trace, sample
from support import MS, SANITIZED, assert_one_message, output_of, report, run
from test_why import FEATURES, started

SENT = SOFT_IRQ | NETWORK | BY_SENDER
CPU_STACKS, OFF_CPU_STACKS = 128, 256
FSYNC = 74


def serve(name, *, work=4, sync=lambda turn: 0, file="/data/log", server="server", think=5, caller=None, length=800):
    """A client thinks, and then waits while the server works and syncs. Each request is a section."""
    story, time, turn = started("client", server), 1, 0
    story.sleep(0.5, 1)
    while time < length:
        story.wake(time, 1, "socket", b"127.0.0.1:80", flags=SERVING, by=0, context=SENT)
        story.sleep(time + 0.01, 0)
        story.parts.append(app(time + 0.02, 101, BEGIN, b"request"))
        for tick in range(work if caller else 0):
            story.parts.append(sample(time + 0.5 + tick, 101, [("parse" if tick < 4 else "hash",)], 1, cpu=1))
        time += work
        if wait := sync(turn):
            story.sleep(time, 1, BLOCKED)
            story.wake(time + wait, 1, "file", file.format(turn).encode(), device=b"vda", syscall=FSYNC)
            if caller:
                story.parts.append(sample(time, 101, [("fsync",), (caller,)], wait, "offcpu", 1))
            time += wait
        story.parts.append(app(time + 0.01, 101, END))
        story.wake(time + 0.02, 0, "socket", b"127.0.0.1:80", flags=CONNECTED, by=1, context=SENT)
        story.sleep(time + 0.03, 1)
        time, turn = time + think, turn + 1
    features = FEATURES | (CPU_STACKS | OFF_CPU_STACKS if caller else 0)
    Path(name).write_bytes(our_trace(time, story.names, *story.parts, features=features))


def changes(*flags, inputs=("before", "after")):
    return report("diff", *inputs, *flags)["changes"]


def named(found):
    return [(each["comm"], each["cause"], each["object"]) for each in found]


def text(*arguments):
    return " ".join(output_of(SANITIZED, "report", "diff", *arguments).split())


def test_a_new_fsync_comes_first_with_what_it_brings_under_it():
    serve("before", caller="audit")
    serve("after", sync=lambda turn: 21, caller="audit", length=1500)
    first, section = changes()
    assert named([first, section]) == [("server", "io", "/data/log on vda"), ("server", "section", "request")]
    assert (first["before_ns"], first["after_ns"]) == (0, pytest.approx(700 * MS, rel=0.01))
    assert first["stack"] == ["fsync", "audit"]
    assert {(each["comm"], each["cause"]) for each in first["effects"]} == {
        ("client", "socket"),
        ("client", "running"),
        ("server", "running"),
    }
    assert (round(section["before_mean_ns"] / MS), round(section["after_mean_ns"] / MS)) == (4, 25)
    assert text("before", "after").startswith("1. server now waits 700 ms a second (before: 0) for the disk")
    assert text("after", "before").startswith("1. server no longer waits for the disk")


def test_a_client_alone_is_told_where_its_difference_went():
    serve("before")
    serve("after", sync=lambda turn: 21)
    [change] = changes("--comm", "client")
    assert named([change]) == [("client", "socket", "127.0.0.1:80")]
    assert named([change["culprit"]]) == [("server", "io", "/data/log on vda")]


def test_more_work_names_the_function_and_a_slower_section_is_a_change():
    serve("before", caller="audit", think=30, length=1600)
    serve("after", work=12, caller="audit", think=22, length=1600)
    found = changes("--comm", "server")
    assert sorted(named(found)) == [("server", "running", None), ("server", "section", "request")]
    assert [each["stack"] for each in found if each["cause"] == "running"] == [["hash"]]
    assert ("server", "section", "request") in named(changes("--section", "request"))


def test_a_restart_that_renumbers_threads_and_files_and_renames_a_function_changes_nothing():
    serve("before", sync=lambda turn: 5, server="worker-3", file="/wal/0000000A", caller="flush")
    serve("after", sync=lambda turn: 5, server="worker-17", file="/wal/0000001F", caller="flush2", length=1300)
    assert changes() == []
    assert text("before", "after").startswith("Nothing changed")

    serve("after", sync=lambda turn: 25, server="worker-17", file="/wal/0000001F", caller="flush")
    assert named(changes())[0] == ("worker-*", "io", "/wal/* on vda")


def test_many_small_differences_of_one_cause_are_one_change():
    class Temporary(str):
        def format(self, turn):
            return "/tmp/" + "".join(chr(ord("p") + int(digit)) for digit in str(turn))

    serve("before")
    serve("after", sync=lambda turn: 9, file=Temporary())
    assert named(changes())[0] == ("server", "io", None)


def test_one_stall_is_not_a_change_but_is_mentioned_and_does_not_hide_one():
    serve("before")
    serve("after", sync=lambda turn: 300 * (turn == 20), length=3000)
    assert changes() == []
    assert "Too unsteady to tell from noise: server now waits" in text("before", "after")

    serve("after", sync=lambda turn: 300 if turn == 20 else 2, length=3000)
    assert named(changes())[0] == ("server", "io", "/data/log on vda")


def test_the_same_noisy_load_gives_no_change_in_19_of_20_pairs():
    dice = random.Random(1)
    for index in range(21):
        serve(str(index), sync=lambda turn: round(dice.lognormvariate(1, 1.2), 3) + 0.1, length=600)
    assert sum(bool(changes(inputs=(index, index + 1))) for index in range(20)) <= 1


def test_threads_that_only_one_trace_has_are_a_change():
    serve("before")
    serve("after", server="other")
    assert ("server", "running", None) in named(changes("--comm", "server"))
    assert_one_message(run(SANITIZED, "report", "diff", "before", "after", "--comm", "none"), 1, "no thread matches")


@pytest.mark.parametrize("inputs, status, phrase", [("a", 2, "BEFORE AFTER"), ("aaa", 2, "two"), ("ab", 1, "b")])
def test_it_needs_two_inputs(inputs, status, phrase):
    serve("a", length=20)
    assert_one_message(run(SANITIZED, "report", "diff", *inputs), status, phrase)


def test_sleeps_that_have_grown_long_enough_for_facts_are_not_called_new_without_a_word():
    for name, length, what in ("before", 0.5, ()), ("after", 2.5, ("timer",)):
        story = started("server")
        for time in range(1, 800, 5):
            story.parts.append(app(time, 100, BEGIN, b"request"))
            story.sleep(time + 0.1, 0)
            story.wake(time + 0.1 + length, 0, *what)
            story.parts.append(app(time + 3, 100, END))
        Path(name).write_bytes(our_trace(800, story.names, *story.parts, features=FEATURES))
    said = text("before", "after")
    assert "(before: 0) on a timer; shorter waits of that kind take 0 a second (before: 100 ms)" in said
