"""Cuts, merges and conversions, judged by the trace processor."""

import csv
import json
import os
import subprocess
from pathlib import Path

from handmade import BEGIN, END, app, bundle, head, ns, our_trace, packet, sample, switch
from oracle import checked_query, query
from protobuf import message
from support import FIXTURE, MS, SANITIZED, TRACE, TURNS_BETWEEN, assert_one_message, output_of, report, run


def export(*arguments):
    return output_of(SANITIZED, "export", *arguments)


def running_times(path, *flags):
    return {thread["tid"]: thread["running_ns"] for thread in report(path, *flags)["threads"] if thread["running_ns"]}


def test_a_cut_opens_alone_and_is_right_from_its_first_instant():
    start = report(FIXTURE)["trace_start_ns"]
    stall = next(sleep for sleep in report("why", "--sleeps", FIXTURE)["waits"] if sleep["pattern"])
    first, last = stall["start_ns"] + 20 * MS, stall["start_ns"] + 900 * MS
    export(FIXTURE, "--from", f"{first}ns", "--to", f"{last}ns", "-o", "cut")
    turns = TURNS_BETWEEN.format(start + first, start + last)
    cut = checked_query(
        "cut",
        turns=turns,
        bounds="SELECT trace_start(), trace_end()",
        first="""SELECT thread.name, process.name, priority FROM sched JOIN thread USING (utid)
                                 JOIN process USING (upid) WHERE cpu = 1 ORDER BY ts LIMIT 1""",
    )
    assert cut.turns == query(FIXTURE, turns=turns).turns
    assert cut.bounds == [(start + first, start + last)] and cut.first == [("compressor", "flusher", 89)]
    assert report("why", "cut", "--comm", "burner")["waits"][0]["cause"] == "throttled"
    assert os.stat("cut").st_mode & 0o777 == 0o600


def test_parts_of_one_machine_merge_into_the_whole():
    for name, flags in {
        "a": "--to 300ms",
        "b": "--from 300ms --to 700ms",
        "c": "--from 500ms",
        "d": "--from 800ms",
    }.items():
        export(FIXTURE, *flags.split(), "-o", name)
    export("c", "a", "b", "-o", "whole")
    turns = "SELECT cpu, tid, ts, dur, end_state FROM sched JOIN thread USING (utid) ORDER BY cpu, ts"
    assert checked_query("whole", turns=turns).turns == query(FIXTURE, turns=turns).turns

    export("a", "d", "-o", "holed")
    gaps = checked_query(
        "holed", gaps="SELECT cpu, dur / 1000 FROM sched JOIN thread USING (utid) WHERE name = '[lost]'"
    ).gaps
    assert sorted(cpu for cpu, _ in gaps) == [0, 1] and all(abs(us - 500_000) <= 1 for _, us in gaps)
    assert running_times("holed", "--from", "301ms", "--to", "799ms") == {}


def test_machines_stay_apart_and_line_up_by_wall_clock():
    for name, wall_clock in (b"early", 1_700_000_000), (b"late", 1_700_000_002.5):
        turns = [switch(0, 0, 0, 7, {7: name}), switch(5000, 7, 1, 0, {7: name})]
        Path(name.decode()).write_bytes(head(wall_clock, release=b"6.1.0-" + name) + bundle(0, *turns))
    export("late", "early", "-o", "both")
    rows = checked_query(
        "both",
        rows="""SELECT name, (ts - trace_start()) / 1000000, (dur + 10) / 1000000, thread.machine_id
                                         FROM sched JOIN thread USING (utid) WHERE tid = 7 ORDER BY ts""",
    ).rows
    assert [row[:3] for row in rows] == [("early", 0, 5000), ("late", 2500, 5000)] and rows[0][3] != rows[1][3]
    assert "--machine" in run(SANITIZED, "report", "both").stderr
    assert report("both", "--machine", 1)["threads"][0]["comm"] == "early"

    rows = csv.DictReader(export("both", "--from", "2s", "--to", "3s", "--format", "csv", "-o", "-").splitlines())
    assert {(row["comm"], row["machine"], round(int(row["duration_ns"]) / MS)) for row in rows} == {
        ("late", "0", 500),
        ("early", "1", 1000),
    }


def test_chrome_json_and_csv_hold_the_same_times():
    expected = running_times(FIXTURE)
    export(FIXTURE, "-o", "out.json")
    assert json.load(open("out.json"))["traceEvents"]
    chrome = query(
        "out.json",
        errors="SELECT name FROM stats WHERE severity != 'info' AND value > 0",
        running="SELECT tid, sum(dur) FROM slice JOIN thread_track t ON track_id = t.id JOIN thread USING (utid) "
        "WHERE slice.name = 'running' GROUP BY tid",
        names="SELECT count(*) FROM thread WHERE name IN ('CPU 1', 'compressor')",
    )
    assert (chrome.errors, dict(chrome.running), chrome.names) == ([], expected, [(2,)])

    with open(FIXTURE) as trace:
        subprocess.run([SANITIZED, "export", "-", "-o", "out.csv"], stdin=trace, check=True)
    for row in csv.DictReader(open("out.csv")):
        if row["state"] == "running":
            expected[int(row["tid"])] -= int(row["duration_ns"])
    assert set(expected.values()) == {0}


def test_a_nameless_thread_is_no_error_in_chrome_json():
    turns = bundle(0, switch(0, 0, 0, 7, {7: b""}), switch(5, 7, 1, 0, {7: b""}))
    Path(TRACE).write_bytes(our_trace(9, {7: b""}, turns, app(1, 7, BEGIN, b"work"), app(2, 7, END), features=0))
    export("-o", "out.json")
    chrome = query(
        "out.json",
        errors="SELECT name FROM stats WHERE severity != 'info' AND value > 0",
        slices="SELECT name, dur FROM slice WHERE name IN ('running', 'work') ORDER BY ts",
    )
    assert (chrome.errors, chrome.slices) == ([], [("running", 5 * MS), ("work", MS)])


def test_names_do_not_become_formulas():
    names = dict(enumerate([b"=cmd|' /C x'!A", b"+1", b"-1", b"@SUM(1)", b"\t=1", b" =1", b'a,"b"\r\n\xff'], 1))
    Path(TRACE).write_bytes(head() + bundle(0, *(switch(tid, tid - 1, 1, tid, names) for tid in range(1, 9))))
    rows = csv.DictReader(export("--format", "csv", "-o", "-").splitlines())
    assert [row["comm"] for row in rows if row["state"] == "running"] == [
        "'=cmd|' /C x'!A",
        "'+1",
        "'-1",
        "'@SUM(1)",
        "\\x09=1",
        "' =1",
        'a,"b"\\x0d\\x0a\\xff',
    ]
    assert 'a,"b"\r\n\ufffd' in {
        event["name"] for event in json.loads(export("--format", "json", "-o", "-"))["traceEvents"]
    }


def test_faults_leave_the_old_output():
    Path("out.csv").write_text("precious")
    assert_one_message(run(SANITIZED, "export", FIXTURE), 2, "-o")
    assert_one_message(run(SANITIZED, "export", FIXTURE, "-o", "out.xls"), 2, "--format")
    assert_one_message(run(SANITIZED, "export", FIXTURE, "missing", "-o", "out.csv"), 1, "cannot open missing")
    assert_one_message(run(SANITIZED, "export", FIXTURE, "--from", "1h", "-o", "out.csv"), 1, "past the end")
    for name in "perfetto", "json", "csv":
        assert_one_message(run(SANITIZED, "export", FIXTURE, "--format", name, "-o", "/dev/full"), 1, "disk is full")
    assert os.listdir() == ["out.csv"] and Path("out.csv").read_text() == "precious"


def test_a_stack_that_follows_the_last_watermark_is_exported():
    """A capture of whole seconds ends at a watermark, and the stacks of unfinished sleeps come after it."""
    offcpu_stacks, end = 256, 1000.002
    watermark = packet((5300, message((3, ns(end)))))
    parts = bundle(0, switch(0, 100, 1, 0, {100: b"app"})), watermark, sample(0, 100, [("hang",)], 1000, "offcpu")
    Path("t").write_bytes(our_trace(end, {100: b"app"}, *parts, features=offcpu_stacks))
    assert export("t", "--stacks", "offcpu", "--format", "folded", "-o", "-") == "app;hang 1000000\n"
