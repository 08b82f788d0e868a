"""What traces hold about sleeps: written, read, cut, merged, and shown by Perfetto."""

import csv
import os
from pathlib import Path

import pytest

import handmade as h
from oracle import checked_query
from support import FIXTURE, MS, SANITIZED, output_of, report

from protobuf import message

NAMES = {10: b"client", 11: b"stuck", 12: b"paused", 13: b"server"}
FEATURES = h.SLEEP_FACTS | h.IO_WAIT | h.THROTTLING
OTHERS_HIDDEN = 64
STATES = """SELECT tid, (ts - 1000000000) / 1000000, state, blocked_function FROM thread_state JOIN thread USING (utid)
    WHERE state IN ('S', 'D', 'T') ORDER BY tid, ts"""


def write(name, end, *parts, threads=NAMES, features=FEATURES):
    Path(name).write_bytes(h.our_trace(end, threads, *parts, features=features))
    return name


def story():
    """One thread hangs from before the start, one is stopped, and one sleeps on a socket from 10 to 40 ms."""
    return write(
        "story.pftrace",
        100,
        h.asleep(0, 11, h.BLOCKED),
        h.asleep(0, 12, h.STOPPED),
        h.bundle(0, h.switch(0, 0, 0, 10, NAMES), h.io_wait(1, 11), h.switch(10, 10, h.SLEEPING, 13, NAMES)),
        h.facts(2, 0, 11, "file", b"/data/a b", device=b"vda", syscall=9000, flags=h.ONGOING),
        h.facts(40, 0, 10, "socket", b"127.0.0.1:80", flags=h.CONNECTED | h.IN_POLL, late_ms=0.25),
        h.woken(40, 0, 10, h.SOFT_IRQ | h.NETWORK | h.BY_SENDER, names=NAMES),
        h.bundle(
            0,
            h.detour(45, 13, 2, "reclaim"),
            h.served(46, 13, b"vda", 3, 12288),
            h.throttled(49, 10, 5, "deadline"),
            h.switch(50, 13, h.RUNNABLE, 10, NAMES),
        ),
    )


def export(*arguments, to="out.pftrace"):
    output_of(SANITIZED, "export", *arguments, "-o", to)
    return to


def sleeps(*arguments):
    with open(export(*arguments, to="out.csv"), newline="") as text:
        rows = [row for row in csv.DictReader(text) if row["state"] in ("sleeping", "blocked")]
    os.remove("out.csv")
    return sorted((int(row["tid"]), row["state"], round(int(row["duration_ns"]) / MS)) for row in rows)


def test_perfetto_shows_facts_and_the_states_from_before_the_start():
    twice = export(export(story(), to="once.pftrace"))
    found = checked_query(
        twice,
        states=STATES,
        runners="SELECT DISTINCT tid FROM sched JOIN thread USING (utid) ORDER BY tid",
        names="SELECT name FROM thread WHERE tid = 11",
        io="SELECT io_wait FROM thread_state WHERE state = 'D'",
        ours="""SELECT name, key, display_value FROM ftrace_event JOIN args USING (arg_set_id)
            WHERE key IN ('kind', 'limit', 'device', 'bytes', 'common_flags') ORDER BY ts, key""",
    )
    assert found.states == [
        (10, 10, "S", "socket 127.0.0.1:80 (connected)"),
        (11, 0, "D", "file /data/a b on vda in system call 9000"),
        (12, 0, "T", None),
    ]
    assert found.runners == [(10,), (13,)] and found.names == [("stuck",)] and found.io == [(1,)]
    assert [row for row in found.ours if row[0] != "sched_waking"] == [
        ("schedscope_detour", "kind", 1),
        ("schedscope_served", "bytes", 12288),
        ("schedscope_served", "device", "vda"),
        ("schedscope_throttled", "limit", 1),
    ]


def test_a_cut_in_the_middle_of_a_hang_shows_it_from_its_first_moment():
    cut = export(story(), "--from", "20ms", "--to", "30ms")
    assert sleeps(cut) == [(10, "sleeping", 10), (11, "blocked", 10), (12, "sleeping", 10)]
    assert checked_query(cut, states=STATES).states == [
        (10, 20, "S", None),
        (11, 20, "D", "file /data/a b on vda in system call 9000"),
        (12, 20, "T", None),
    ]


def test_cuts_merge_into_the_whole():
    whole = story()
    parts = export(whole, "--to", "30ms", to="a.pftrace"), export(whole, "--from", "20ms", to="b.pftrace")
    merged = export(*parts)
    assert sleeps(merged) == sleeps(whole) == [(10, "sleeping", 30), (11, "blocked", 100), (12, "sleeping", 100)]
    copy = export(whole, to="c.pftrace")
    assert checked_query(merged, states=STATES).states == checked_query(copy, states=STATES).states


@pytest.mark.parametrize("features", [0, OTHERS_HIDDEN])
def test_a_merge_takes_sleeps_from_the_input_that_knows_of_them(features):
    other = write("other.pftrace", 100, h.bundle(0, h.switch(0, 0, 0, 10, NAMES)), features=features)
    later = export(story(), "--from", "60ms", to="later.pftrace")
    assert checked_query(export(other, later), states=STATES).states == [
        (11, 60, "D", "file /data/a b on vda in system call 9000"),
        (12, 60, "T", None),
    ]


def test_csv_has_facts_senders_detours_and_disk_requests():
    with open(export(story(), to="out.csv"), newline="") as text:
        rows = [(row["tid"], row["woken_by"], row["event"], row["fields"]) for row in csv.DictReader(text)]
    assert [row for row in rows if row[2]] == [
        ("10", "13", "socket", "flags=9 late_ns=250000 object=127.0.0.1:80"),
        ("13", "", "schedscope_detour", "pid=13 duration_ns=2000000 kind=1"),
        ("13", "", "schedscope_served", "pid=13 device=vda requests=3 bytes=12288"),
        ("11", "", "file", "flags=0 syscall=9000 device=vda object=/data/a b"),
    ]


def test_a_loss_on_another_cpu_leaves_a_wait_whole():
    waiting = h.bundle(0, h.switch(0, 0, 0, 10), h.switch(1, 10, h.RUNNABLE, 13), h.switch(501, 13, h.SLEEPING, 10))
    losing = h.bundle(1, h.switch(0, 0, 0, 11), h.lost(100), h.switch(200, 11, h.SLEEPING, 0))
    trace = write("lossy.pftrace", 600, waiting, losing)
    for each in trace, export(trace):
        [thread] = report("summary", each, "--tid", 10)["threads"]
        assert thread["runnable_ns"] == 500 * MS


def test_more_names_than_a_reader_keeps_are_counted():
    paths = (b"%4000d" % number for number in range(5000))
    facts = b"".join(h.facts(1, 0, 11, "file", path, flags=h.ONGOING) for path in paths)
    trace = write("names.pftrace", 10, h.asleep(0, 11), h.bundle(0, h.switch(0, 0, 0, 10)), facts)
    assert report("summary", trace)["left_out"] == {"object_names": 5000 - 4096}


def test_the_second_format_still_reads_the_same():
    """A guest recorded it, with one thread in vfork() and one stopped from before the start."""
    path = FIXTURE.with_name("format-2.pftrace")
    summary = report("summary", path, "--tid", 146)
    assert summary["threads"][0]["blocked_ns"] == summary["duration_ns"] and not summary["left_out"]
    with open(export(path, to="out.csv"), newline="") as text:
        rows = {(row["comm"], row["event"], row["fields"].split(" ")[-1]) for row in csv.DictReader(text)}
    assert {("dd", "file", "object=/dev/vda"), ("request", "lock", "address=0x561a1e15acc0")} <= rows
    shown = checked_query(path, states=STATES).states
    assert {(tid, state) for tid, _, state, _ in shown} >= {(146, "D"), (147, "T")}
    assert [row[:3] for row in checked_query(export(path), states=STATES).states] == [row[:3] for row in shown]


def test_the_summary_counts_a_thread_that_is_blocked_from_before_the_start():
    [thread] = report("summary", story(), "--tid", 11)["threads"]
    assert thread["blocked_ns"] == 100 * MS


def test_values_that_only_a_later_version_knows_are_counted_and_harm_nothing():
    trace = write(
        "later.pftrace",
        10,
        h.asleep(0, 11),
        h.packet((8, h.ns(0)), (117, message((1, 5000), (3, 12), (4, 4)))),
        h.packet((8, h.ns(0)), (117, message((3, 1 << 40), (4, 4)))),
        h.packet((8, h.ns(0)), (117, message((3, 12), (4, 99)))),
        h.bundle(0, h.switch(0, 0, 0, 10), h.generic(1, 10, b"schedscope_detour", pid=10, kind=77)),
        h.facts(2, 0, 11, 200, b"x" * 5000, flags=h.ONGOING | 1 << 20, syscall=(1 << 32) - 5),
    )
    assert report("summary", trace)["left_out"] == {"unknown_records": 3, "unknown_fields": 1, "long_names": 1}
    assert checked_query(export(trace), states=STATES).states == [(11, 0, "S", "sleep ..." + "x" * 320)]


def test_a_preamble_stays_small_with_many_sleepers():
    threads = dict.fromkeys(range(100, 20100), b"worker")
    running = h.bundle(0, h.switch(0, 0, 0, 10))
    states = b"".join(h.asleep(0, tid) for tid in threads)
    facts = b"".join(h.facts(1, 0, tid, "condition", address=4096 + tid // 50, flags=h.ONGOING) for tid in threads)
    plain = export(write("plain.pftrace", 10, running, threads=threads), "--from", "5ms", to="a.pftrace")
    full = export(write("full.pftrace", 10, running, states, facts, threads=threads), "--from", "5ms", to="b.pftrace")
    assert os.path.getsize(full) - os.path.getsize(plain) < 12 * len(threads)
    shown = """SELECT count(*) FROM thread_state JOIN thread USING (utid)
        WHERE blocked_function = printf('condition %#x', 4096 + tid / 50)"""
    assert checked_query(export(full), shown=shown).shown == [(len(threads),)]
