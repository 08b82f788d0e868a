"""Reports and exports of sections with exact times."""

import csv
import json
import re
from pathlib import Path

from handmade import BEGIN, BLOCKED, CPU_STACKS, DROPPED, END, HARD_IRQ, SLEEP_FACTS, START
from handmade import app, bundle, facts, our_trace, sample, switch, woken
from oracle import query
from support import MS, SANITIZED, TRACE, output_of, report, run


def export(format, *arguments):
    return output_of(SANITIZED, "export", "--format", format, "-o", "-", *arguments)


def figures(keys, *arguments):
    sections = report("sections", *arguments)["sections"]
    return {each["name"]: [each[key] / (MS if key.endswith("_ns") else 1) for key in keys.split()] for each in sections}


def write_nested_sections():
    """`outer` lasts from 10 to 90, around three of `inner`. The thread is preempted from 15 to 45."""
    events = [app(10, 7, BEGIN, b"outer")]
    for start, end in (11, 14), (20, 50), (60, 65):
        events += [app(start, 7, BEGIN, b"inner"), app(end, 7, END)]
    turns = bundle(0, switch(0, 0, 0, 7), switch(15, 7, 0, 8), switch(45, 8, 1, 7))
    Path(TRACE).write_bytes(our_trace(100, {7: b"task7", 8: b"task8"}, turns, *events, app(90, 7, END), features=0))


def test_every_output_clips_sections_to_the_window():
    write_nested_sections()
    window = "--from", "40ms", "--to", "80ms"
    output_of(SANITIZED, "export", *window, "-o", "cut")
    for source in window, ["cut"]:
        assert figures("count partial total_ns self_ns running_ns max_ns", *source) == {
            "outer": [1, 1, 40, 25, 35, 0],
            "inner": [2, 1, 15, 15, 10, 5],
        }
    assert figures("runnable_ns", *window) == {"outer": [5], "inner": [5]}

    expected = [("inner", 40, 10), ("inner", 60, 5), ("outer", 40, 40)]
    rows = [row for row in csv.DictReader(export("csv", *window).splitlines()) if row["state"] == "section"]
    assert [(row["event"], int(row["start_ns"]) / MS, int(row["duration_ns"]) / MS) for row in rows] == expected
    slices = [each for each in json.loads(export("json", *window))["traceEvents"] if each.get("cat") == "app"]
    assert [(each["name"], each["ts"] / 1000 - START, each["dur"] / 1000) for each in slices] == expected
    assert export("folded", *window) == "task7;outer 25000\ntask7;outer;inner 15000\n"
    assert re.search(r"0\.025 +0\.015 +1 +outer \[1\]", export("gprof", *window))


def test_only_changes_are_added_up():
    events = []
    for i, (change, count, rate) in enumerate([(10, 10, 4000), (30, 40, 2000)]):
        values = {b"cycles": change, b"faults (raw)": count, b"misses/s": rate}
        events += [app(10 * i + 1, 7, BEGIN, b"work"), app(10 * i + 5, 7, END, values=values)]
    Path(TRACE).write_bytes(our_trace(20, {7: b"worker"}, *events))
    [work] = report("sections")["sections"]
    assert [(each["total"], each["mean"], each["max"]) for each in work["counters"]] == [
        (40, 20, 30),
        (None, None, 40),
        (None, 3000, 4000),
    ]
    rows = output_of(SANITIZED, "report", "sections").splitlines()[-4:-1]
    assert [row.split()[-3:] for row in rows] == [["40", "20.0", "30"], ["-", "-", "40"], ["-", "3000.0", "4000"]]


def test_a_section_does_not_span_the_time_between_merged_traces():
    write_nested_sections()
    output_of(SANITIZED, "export", "--to", "30ms", "-o", "early")
    output_of(SANITIZED, "export", "--from", "70ms", "-o", "late")
    output_of(SANITIZED, "export", "early", "late", "-o", "both")
    assert figures("count partial total_ns", "both") == {"outer": [2, 2, 40], "inner": [2, 1, 13]}
    assert export("folded", "early", "late") == "task7;outer 27000\ntask7;outer;inner 13000\n"


def test_overlapping_cuts_merge_into_the_whole_and_say_so():
    write_nested_sections()
    output_of(SANITIZED, "export", "--to", "62ms", "-o", "early")
    output_of(SANITIZED, "export", "--from", "12ms", "-o", "late")
    assert "recorded twice are used once" in run(SANITIZED, "export", "late", "early", "-o", "both").stderr
    keys = "count partial total_ns self_ns running_ns runnable_ns"
    assert figures(keys, "both") == figures(keys, TRACE)


def test_a_programs_own_trace_gets_its_states_from_a_system_trace():
    turns = bundle(0, switch(0, 0, 0, 7), switch(15, 7, 0, 8), switch(45, 8, 1, 7))
    Path("system").write_bytes(our_trace(60, {7: b"task7", 8: b"task8"}, turns, features=0))
    Path("own").write_bytes(our_trace(100, {7: b"task7"}, app(10, 7, BEGIN, b"work"), app(70, 7, END)))
    for inputs in ("own", "system"), ("system", "own"):
        assert "twice" not in run(SANITIZED, "export", *inputs, "-o", "both").stderr
        assert figures("count total_ns running_ns runnable_ns unknown_ns", "both") == {"work": [1, 60, 20, 30, 10]}


def test_dropped_events_are_no_gap_and_need_no_thread():
    gap = bundle(0, switch(0, 0, 0, 7), switch(4, 7, 1, 1 << 22), switch(6, 1 << 22, 1, 7))
    drops = app(1, 7, DROPPED, number=3), app(2, 0, DROPPED, number=5)
    Path(TRACE).write_bytes(our_trace(10, {7: b"task7"}, gap, *drops, features=0))
    rows = list(csv.DictReader(export("csv").splitlines()))
    assert [int(row["duration_ns"]) for row in rows if row["state"] == "lost"] == [2 * MS]
    assert [(row["tid"], row["fields"]) for row in rows if row["state"] == "dropped"] == [
        ("7", "events=3"),
        ("0", "events=5"),
    ]
    Path("out.json").write_text(export("json"))
    counts = "SELECT extract_arg(arg_set_id, 'args.events') FROM slice WHERE name = '[lost events]' ORDER BY ts"
    assert query("out.json", counts=counts).counts == [(3,), (5,)]


def test_the_slowest_calls_are_set_beside_the_median_one():
    """Each of 200 calls runs for 1 ms. Two also wait 20 ms for a file, and one runs for 5 ms more."""
    parts, time = [bundle(0, switch(0, 0, 0, 7))], 1
    for call in range(200):
        parts.append(app(time, 7, BEGIN, b"query", {b"id": call}))
        if call in (50, 150):
            parts += [bundle(0, switch(time + 0.5, 7, BLOCKED, 0)), facts(time + 20.5, 0, 7, "file", b"/wal")]
            parts += [woken(time + 20.5, 0, 7, HARD_IRQ), bundle(0, switch(time + 20.500001, 0, 0, 7))]
            time += 20
        if call == 100:
            parts.append(sample(time + 2, 7, [("sort",), ("main",)]))
            time += 5
        parts.append(app(time + 1, 7, END))
        time += 2
    Path(TRACE).write_bytes(our_trace(time, {7: b"server"}, *parts, features=SLEEP_FACTS | CPU_STACKS))

    def in_ms(sample):
        return {cause: round(ns / MS, 3) for cause, ns in sample["budget"].items() if ns > 1000}

    calls = report("why", "--section", "query")["calls"]
    assert (calls["count"], calls["slowest"]["count"]) == (200, 2)
    assert in_ms(calls["slowest"]) == {"running": 1, "io": 20} and in_ms(calls["median"]) == {"running": 1}
    assert (calls["difference"]["cause"], calls["difference"]["object"]) == ("io", "/wal")
    assert [(call["values"], call["duration_ns"] / MS, call["stack"]) for call in calls["worst"]] == [
        ({"id": 50}, 21, None),
        ({"id": 150}, 21, None),
        ({"id": 100}, 6, ["sort", "main"]),
    ]
    text = output_of(SANITIZED, "report", "why", "--section", "query")
    assert text.startswith("The slowest 2 of 200 calls took 21.0 ms on average, and the median one 1.00 ms.\n")
    assert "Of the 20.0 ms more, 100% was waiting for the disk" in text and "    sampled in sort < main\n" in text


def test_a_call_that_goes_on_elsewhere_counts_once_with_all_its_time():
    again = {b"schedscope_elapsed_ns": 30 * MS, b"schedscope_away_ns": 25 * MS}
    events = [app(10, 7, BEGIN, b"handle"), app(15, 7, END, is_partial=True)]
    events += [app(40, 8, BEGIN, b"handle", again), app(42, 8, END)]
    Path(TRACE).write_bytes(our_trace(50, {7: b"first", 8: b"second"}, *events, process=7))
    assert figures("count partial total_ns max_ns") == {"handle": [1, 0, 32, 32]}
    assert figures("count partial total_ns", "--from", "20ms") == {"handle": [1, 1, 22]}


def test_a_call_that_is_forgotten_while_it_is_away_is_counted():
    events = [bundle(0, switch(0, 0, 0, 7)), bundle(1, switch(0, 0, 0, 8))]
    for start in range(1, 2 * 16_386, 2):
        events += [app(start, 7, BEGIN, b"handle"), app(start + 1, 7, END, is_partial=True)]
    again = {b"schedscope_elapsed_ns": 39_999 * MS, b"schedscope_away_ns": 39_998 * MS}
    events += [app(40_000, 8, BEGIN, b"handle", again), app(40_002, 8, END)]
    Path(TRACE).write_bytes(our_trace(40_010, {7: b"first", 8: b"second"}, *events, features=SLEEP_FACTS))
    assert report("why", "--section", "handle")["left_out"] == {"call_causes": 1}
