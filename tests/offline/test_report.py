"""Reports on traces with exact answers, and on bad input."""

import gzip
import json
import math
import os
import pty
import random
import select
import subprocess
import zlib
from pathlib import Path

import pytest

from handmade import CPU_STACKS, HANDLER_TIME, INTERRUPTS, bundle, event, head, migrate, our_trace, switch, waking
from oracle import checked_query
from protobuf import message, varint
from support import FIXTURE, MS, SANITIZED, SCHEDSCOPE, TRACE, assert_one_message, output_of, report, run, wait_until

R, S, PREEMPTED, HARD_IRQ = 0, 1, 0x100, 0x08


def write(*parts):
    Path(TRACE).write_bytes(b"".join(parts))


def blame(wait):
    return [(holder["tid"], holder["ns"] / MS) for holder in wait["blame"]]


def test_blame_follows_a_waiting_thread_across_cpus():
    write(
        head(),
        bundle(0, switch(0, 0, R, 1), switch(10, 1, PREEMPTED, 2), switch(13, 2, S, 3, prio=10), migrate(20, 1, 0, 1)),
        bundle(1, switch(0, 0, R, 4), switch(25, 4, S, 1)),
    )
    [wait] = report("why", "--tid", 1)["waits"]
    assert (wait["start_ns"], wait["duration_ns"], wait["cpu"], wait["cause"]) == (10 * MS, 15 * MS, 1, "contention")
    assert wait["breakdown"] == {"contention": 8 * MS, "realtime": 7 * MS}
    assert blame(wait) == [(3, 7), (4, 5), (2, 3)]


def test_what_a_trace_lacks_is_unknown():
    write(
        head(),
        bundle(0, switch(0, 0, R, 1), switch(10, 1, PREEMPTED, 2), switch(30, 2, R, 0), switch(90, 0, R, 2)),
        bundle(1, switch(0, 0, R, 4), switch(25, 4, S, 1)),
    )
    assert [(wait["tid"], wait["cause"], wait["blame"]) for wait in report("why")["waits"]] == [
        (2, "unknown", []),
        (1, "unknown", []),
    ]
    shown = output_of(SANITIZED, "report", "why")
    assert "sched/sched_migrate_task" in shown and "quotas" in shown


def test_a_wakeup_before_the_switch_out_counts():
    write(
        head(),
        bundle(0, switch(0, 0, R, 1), switch(10, 1, S, 2), switch(40, 2, S, 1)),
        bundle(1, switch(0, 0, R, 3), waking(9.999, 3, 1)),
    )
    [thread] = report("summary", "--tid", 1)["threads"]
    assert [thread[key] for key in ("wakeups", "runnable_ns", "early_wakeup_ns", "sleeping_ns")] == [
        1,
        30 * MS,
        30 * MS,
        0,
    ]
    assert report("latency", "--tid", 1)["threads"][0]["after_wakeup"]["max_ns"] == 30 * MS


def test_lost_time_is_in_no_percentile_and_gets_no_blame():
    write(
        head(),
        bundle(0, switch(0, 0, R, 1), switch(10, 1, PREEMPTED, 2)),
        bundle(0, switch(500, 3, S, 1), switch(510, 1, PREEMPTED, 2), switch(512, 2, S, 1), lost=True),
    )
    assert [(wait["tid"], blame(wait)) for wait in report("why")["waits"]] == [(1, [(2, 2)])]
    latency = report("latency")
    assert {thread["tid"]: thread["waits"] for thread in latency["threads"]} == {1: 1, 2: 0, 3: 0}
    assert latency["lost_ns"] == 490 * MS - 1
    assert "at least" in output_of(SANITIZED, "report")


def test_every_report_counts_the_gaps_in_its_window():
    lost = 1 << 22
    turns = switch(0, 0, R, 1), switch(10, 1, R, lost), switch(30, lost, S, 1), switch(40, 1, R, lost)
    write(our_trace(50, {1: b"task1"}, bundle(0, *turns), features=CPU_STACKS))
    for kind in "summary", "latency", "why", "stacks", "sections":
        assert report(kind, "--from", "15ms", "--to", "22ms")["lost_ns"] == 7 * MS, kind


def test_a_chain_of_wakers_stops_at_an_interrupt():
    write(
        head(),
        bundle(
            0,
            switch(0, 0, R, 1),
            switch(1, 1, S, 2),
            switch(2, 2, S, 3),
            switch(3, 3, S, 9),
            waking(50, 9, 3, HARD_IRQ),
            switch(50.5, 9, R, 3),
            waking(51, 3, 2),
            switch(52, 3, S, 2),
            waking(53, 2, 1),
        ),
    )
    sleeps = {sleep["tid"]: sleep for sleep in report("why", "--sleeps")["waits"]}
    assert [(link["tid"], link["late"]) for link in sleeps[1]["chain"]] == [(2, False), (3, True)]
    assert sleeps[1]["chain"][1]["sleeping_ns"] == 47 * MS
    assert (sleeps[3]["cause"], sleeps[3]["chain"]) == ("interrupt", [])


def test_percentiles_groups_and_windows():
    seeded = random.Random(1)
    waits = [round(10 ** seeded.uniform(-3, 1), 6) for _ in range(3000)]
    events, names = [switch(0, 0, R, 0)], {1: b"pool", 2: b"pool"}
    for i, wait in enumerate(waits):
        tid = 1 + i % 2
        events += [
            waking(20 * i + 1, 0, tid),
            switch(20 * i + 1 + wait, 0, R, tid, names),
            switch(20 * i + 15, tid, S, 0, names),
        ]
    write(head(), bundle(0, *events))
    latency = report("latency", "--by", "comm")
    [group] = latency["groups"]
    assert (group["comm"], group["threads"], group["waits"]) == ("pool", 2, 3000)
    assert sum(row["after_wakeup"] for row in latency["histogram"]) == 3000
    for key, share in ("p50_ns", 0.5), ("p99_ns", 0.99), ("p999_ns", 0.999), ("max_ns", 1):
        assert group[key] == pytest.approx(sorted(waits)[math.ceil(share * 3000) - 1] * MS, rel=0.02)
    assert [wait["duration_ns"] for wait in report("why", "--top", 50)["waits"]] == pytest.approx(
        [wait * MS for wait in sorted(waits)[:-51:-1]], abs=1
    )

    for start, end in ("1s", "+2s"), ("22:13:21", "22:13:22.0"), ("2023-11-14T22:13:21Z", "2023-11-14 23:13:22+01:00"):
        summary = report("summary", "--from", start, "--to", end)
        assert (summary["duration_ns"], summary["switches"]) == (1000 * MS, 100)
        assert summary["cpus"][0]["busy_ns"] + summary["cpus"][0]["idle_ns"] == 1000 * MS


def test_lists_and_repeated_flags_choose_every_thread_named():
    write(our_trace(9, {tid: b"task%d" % tid for tid in range(1, 5)}, bundle(0, switch(0, 0, R, 1)), features=0))

    def chosen(*flags):
        return sorted(thread["tid"] for thread in report(*flags)["threads"])

    assert chosen("--comm", "task1", "--comm", "*3") == chosen("--tid", 1, "--tid", 3) == [1, 3]
    for pids in " 1, 2", "    1\n    2\n", "2 1", "1,2,", "1\r\n2\r\n":
        assert chosen("-p", pids, "-p", 4) == [1, 2, 4]
    assert chosen("-p", "1,2", "--comm", "task[23]", "--by", "comm", "--by", "comm") == [2]


def test_a_window_that_begins_before_the_trace():
    write(head(wall_clock_s=1_700_000_000.5), bundle(0, switch(0, 0, R, 1), switch(2000, 1, S, 0)))
    for command in ["report"], ["export", "-o", "cut"]:
        for early in "22:13:19", "22:12", "22:13:20.4", "12:00":
            assert_one_message(run(SANITIZED, *command, "--from", early), 1, "before the start", "2023-11-14T22:13:20")
        for window in ["22:13"], ["22:13:20"], ["22:00", "--to", "22:13:21"]:
            done = run(SANITIZED, *command, "--from", *window)
            assert done.returncode == 0 and "begins at that start" in done.stderr
    assert "'b.csv' replaces 'a.csv'" in run(SANITIZED, "export", "-o", "a.csv", "-o", "b.csv").stderr
    assert os.path.exists("b.csv") and not os.path.exists("a.csv")


def test_names_stay_text():
    names = {1: b'\033]0;pwn\007\n\x9b\xff"\\', 2: "日本語のなま".encode()[:15], 3: b"\x01" * 15}
    write(
        head(),
        bundle(
            0,
            switch(0, 0, R, 1, names),
            switch(10, 1, R, 2, names),
            switch(20, 2, R, 3, names),
            switch(30, 3, R, 1, names),
        ),
    )
    for arguments in ["summary"], ["latency", "--by", "comm"], ["why"]:
        shown = output_of(SANITIZED, "report", *arguments)
        assert all(line.isprintable() and len(line) <= 100 for line in shown.split("\n"))
    assert report("summary", "--tid", 1)["threads"][0]["comm"] == '\033]0;pwn\007\n\ufffd\ufffd"\\'


def test_the_first_format_still_reads_the_same():
    summary = report("summary", FIXTURE)
    expected = json.loads(FIXTURE.with_suffix(".json").read_text())
    assert {key: summary[key] for key in ("duration_ns", "switches")} == expected["totals"]
    for name, figures in expected["threads"].items():
        [thread] = [thread for thread in summary["threads"] if thread["comm"] == name]
        assert {key: thread[key] for key in figures} == figures
    assert report("why", FIXTURE, "--sleeps", "--comm", "request")["waits"][0]["chain"][0]["comm"] == "flusher"
    assert report("why", FIXTURE, "--comm", "burner")["waits"][0]["cause"] == "throttled"


def test_gzip_pipes_unknown_fields_and_no_privileges():
    trace, expected = FIXTURE.read_bytes(), report("summary", FIXTURE)
    strangers = message((1, message((9999, b"new"), (9998, 5))), (77, 1), (78, b"top level"), (1, b""))
    unprivileged = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
    for data in trace + strangers, gzip.compress(trace), gzip.compress(trace[:999]) + gzip.compress(trace[999:]):
        done = subprocess.run([*unprivileged, SCHEDSCOPE, "report", "-", "--json"], input=data, capture_output=True)
        assert (json.loads(done.stdout), done.stderr) == (expected, b"")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_truncated_file_gives_what_it_holds(pack):
    data, durations = pack(FIXTURE.read_bytes()), []
    for size in [*range(1, len(data), len(data) // 40), len(data) - 1]:
        write(data[:size])
        done = run(SANITIZED, "report", "--json")
        assert "cut short" in done.stderr or size < 50, done.stderr
        durations.append(json.loads(done.stdout)["duration_ns"] if done.returncode == 0 else -1)
    assert durations == sorted(durations) and len(set(durations)) > 3


def compressed(data):
    return message((1, message((50, zlib.compress(data)))))


@pytest.mark.parametrize(
    "contents, phrase",
    {
        "empty": (b"", "is empty"),
        "perf": (b"PERFILE2" + bytes(100), "perf.data"),
        "trace-cmd": (b"\x17\x08\x44tracing6\0", "trace.dat"),
        "json": (b'{"traceEvents": []}', "JSON"),
        "gzipped json": (gzip.compress(b'[{"ph": "X"}]'), "JSON"),
        "text": (b"hello, world, and more", "not a Perfetto trace"),
        "no events": (head(), "no scheduler events"),
        "zeros": (head() + bytes(100), f"corrupt at byte {len(head())}"),
        "bad deflate": (head() + message((1, message((50, b"\x78\x9c\xff\xff\xff")))), "does not inflate"),
        "bad gzip": (gzip.compress(head() * 99)[:-8] + bytes(8), "corrupt gzip"),
        "long packet": (head() + b"\x0a" + varint(1 << 40), "limit of 16.0 MiB"),
        "bomb": (compressed(bytes(100 << 20)), "inflates to more than the limit"),
        "many fields": (
            compressed(message((1, message((1, b"\x12\x00" * 2_000_000))))),
            "decodes to more than the limit",
        ),
        "nesting": (head() + compressed(compressed(head())), "nested"),
        "columns": (head() + message((1, message((1, message((1, 0), (4, message((1, [1, 2])))))))), "columns differ"),
        "cpu": (head() + bundle(5000), "CPU number"),
        "joined": (FIXTURE.read_bytes() * 2, "schedscope export"),
        "future": (message((1, message((5300, message((1, 99)))))), "upgrade"),
    }.values(),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(contents, phrase):
    write(contents)
    assert_one_message(run(SANITIZED, "report"), 1, TRACE, phrase)
    assert_one_message(run(SANITIZED, "export", "-o", "out.csv"), 1, TRACE, phrase)
    assert os.listdir() == [TRACE]


@pytest.mark.parametrize(
    "arguments, status, phrase",
    [
        ("latncy", 2, "did you mean 'latency'"),
        ("--by user", 2, "thread, process, comm, cgroup"),
        ("latency --sort running", 2, "waits, total"),
        ("summary --sleeps", 2, "report why"),
        ("--from 25:00", 2, "not a time"),
        ("--tid x", 2, "whole number"),
        ("--from 1h", 1, "past the end"),
        ("--from 1m30s", 1, "past the end"),
        ("--from 2001-01-01T00:00:00Z", 1, "before the start of the trace, at 20"),
        ("--from 2001-01-01T00:00Z --to 2001-01-01T00:01Z", 1, "before the start"),
        ("other.pftrace -i", 1, "cannot open other.pftrace"),
        ("--at 1s --from 1s", 2, "either that, or --from"),
        ("-p ,", 2, "has no id"),
        ("--from 2s --to 1s", 1, "later than"),
        ("why --comm nobody", 1, "no thread matches"),
        ("--machine 3", 1, "no machine 3"),
    ],
)
def test_wrong_requests(arguments, status, phrase):
    assert_one_message(run(SANITIZED, "report", *arguments.split(), FIXTURE), status, phrase)


def test_a_slow_read_shows_progress_on_a_terminal():
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [SANITIZED, "report", "-"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=theirs
    ) as process:

        def feed_until_shown():
            process.stdin.write(head() * 50)
            process.stdin.flush()
            return select.select([ours], [], [], 0)[0]

        wait_until(feed_until_shown)
        process.stdin.write(bundle(0, switch(0, 0, R, 1)))
    assert process.returncode == 0 and b"Reading: " in os.read(ours, 65536)


def test_why_names_handlers_work_idle_states_and_the_frequency():
    symbols = message((1, message((12, message((26, message((1, 5), (2, b"slow_work"))))))))
    events = [
        switch(0, 0, 0, 9),
        event(0.5, 9, 11, (1, 800_000), (2, 0)),
        event(1, 9, 58, (1, 77), (2, 5)),
        waking(2, 9, 7),
        event(3, 9, 24, (1, 3)),
        event(4, 9, 36, (1, 30), (2, b"eth0")),
        event(6, 9, 37, (1, 30), (2, 1)),
        event(9, 9, 25, (1, 3)),
        event(10, 9, 57, (1, 77), (2, 5)),
        switch(12, 9, 1, 7),
        switch(13, 7, 1, 0),
        event(14, 0, 13, (1, 3), (2, 0)),
        waking(15, 0, 7),
        event(15.5, 0, 13, (1, 0xFFFFFFFF), (2, 0)),
        switch(16, 0, 0, 7),
    ]
    Path(TRACE).write_bytes(head() + symbols + bundle(0, *events))
    busy, idle = report("why", "--tid", 7)["waits"]
    assert [(each["kind"], each["name"], each["ns"] / MS) for each in busy["activities"] + idle["activities"]] == [
        ("work", "slow_work", 8),
        ("softirq", "3", 4),
        ("irq", "eth0", 2),
        ("idle", "3", 0.5),
    ]
    assert (busy["breakdown"], busy["cpu_khz"]) == ({"irq": 6 * MS, "contention": 4 * MS}, 800_000)
    assert "800 MHz" in output_of(SANITIZED, "report", "why", "--tid", 7)

    output_of(SANITIZED, "export", "-o", "copy")
    speeds = "SELECT cast(value AS int) FROM counter JOIN counter_track t ON track_id = t.id WHERE name = 'cpufreq'"
    assert checked_query("copy", speeds=speeds).speeds == [(800_000,)]


@pytest.mark.parametrize("paused_ms, features", [(6, INTERRUPTS | HANDLER_TIME), (0, INTERRUPTS)])
def test_a_bursts_pauses_are_the_threads_and_without_them_irq_is_an_upper_bound(paused_ms, features):
    fields = {b"duration_ns": 8 * MS, b"paused_ns": paused_ms * MS}
    burst = event(9, 5, 327, (1, b"schedscope_interrupt"), *((2, message((1, k), (5, v))) for k, v in fields.items()))
    events = switch(0, 0, 0, 5), waking(1, 5, 7), burst, switch(11, 5, 1, 7)
    Path(TRACE).write_bytes(our_trace(12, {5: b"sender", 7: b"victim"}, bundle(0, *events), features=features))
    why, shown = report("why", "--tid", 7), " ".join(output_of(SANITIZED, "report", "why", "--tid", 7).split())
    assert why["threads"][0]["breakdown"] == {"irq": (8 - paused_ms) * MS, "contention": (2 + paused_ms) * MS}
    assert why["irq_is_upper_bound"] == ("(irq), at most" in shown) == ("upper bound" in shown) == (not paused_ms)
