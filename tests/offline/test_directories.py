"""The daemon's directory as one recording, and times of day. The files are made, so every answer is known."""

import gzip
import os
import shlex
import time
from pathlib import Path

import pytest
from handmade import (
    BY_TIMER, HANDLER_TIME, HARD_IRQ, INTERRUPTS, MIGRATIONS, SLEEPING, THROTTLING, bundle, ns, packet, switch, woken,
)  # fmt: skip
from protobuf import message
from support import MS, SANITIZED, assert_one_message, output_of, report, run

S = 1000 * MS
# Times count in seconds from 2025-03-01T10:55:00Z.
EPOCH = 1740826500
DAY = 86400
OTHERS_HIDDEN = 64
NAMES = {100: b"shop", 101: b"logger", 102: b"backup"}


def events(second, stall_ms):
    """Each second, shop wakes and waits 30 ms behind logger. In a stall it waits for longer, behind backup."""
    start, holder = second * 1000 + 100, 102 if stall_ms else 101
    turn = start + 1 + (stall_ms or 30)
    return (
        bundle(0, switch(start, 0, 0, holder, NAMES, prio=49 if stall_ms else 120))
        + woken(start + 1, 0, 100, HARD_IRQ | BY_TIMER, names=NAMES)
        + bundle(0, switch(turn, holder, SLEEPING, 100, NAMES), switch(turn + 2, 100, SLEEPING, 0, NAMES))
    )


def trace(start, end, stalls={}, zone=0, boot=0, step=0, hidden_by=0):
    """The machine has been up since `boot`, and its wall clock has been set forward by `step`."""
    first, last = ns((start - boot) * 1000), ns((end - boot) * 1000)
    features = THROTTLING | MIGRATIONS | INTERRUPTS | HANDLER_TIME | (OTHERS_HIDDEN if hidden_by else 0)
    clocks = message((1, message((1, 6), (2, first))), (1, message((1, 1), (2, (EPOCH + start + step) * S))))
    parts = [
        packet((5300, message((1, 1), (2, first), (5, features), (20, hidden_by)))),
        packet((6, clocks)),
        packet((45, message((7, zone), (8, 1), (17, b"node"), (5300, b"boot%d" % boot)))),
        packet((8, first), (2, message(*((2, message((1, tid), (2, name), (3, tid))) for tid, name in NAMES.items())))),
        bundle(0, switch((start - boot) * 1000, 0, 0, 0)),
    ]
    for second in range(start, end):
        parts.append(events(second - boot, stalls.get(second, 0)))
        if second in stalls:
            trigger = message((1, b"a stall"), (2, b"schedscope"))
            parts.append(packet((8, ns((second - boot) * 1000 + 900)), (46, trigger)))
        parts.append(packet((5300, message((3, ns((second + 1 - boot) * 1000))))))
    return b"".join(parts) + packet((5300, message((4, last))))


def write(kind, number, start, end, **details):
    wall = EPOCH + start + details.get("step", 0)
    path = Path("d") / f"{kind}-{number:06}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime(wall))}.pftrace"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(trace(start, end, **details))
    return path


@pytest.fixture
def files():
    """Seven minutes from 10:55, with a stall of 700 ms at 11:00:02."""
    return [write("trace", index + 1, 60 * index, 60 * index + 60, stalls={302: 700}) for index in range(7)]


def shop(*arguments):
    whole = report("summary", *arguments)
    return whole, next(thread for thread in whole["threads"] if thread["comm"] == "shop")


def missing(whole):
    start = whole["trace_start_unix_ns"] - EPOCH * S
    return [((start + hole["start_ns"]) / S, hole["duration_ns"] / S) for hole in whole["missing"]]


def flat(text):
    return " ".join(text.split())


def test_rotated_files_read_as_the_one_trace_that_they_were_cut_from(files):
    Path("whole").write_bytes(trace(0, 420, stalls={302: 700}))
    Path("d/cpu-000008-20250301T105500Z.pprof").write_text("a profile")
    expected = report("summary", "whole")
    assert shop("whole")[1]["runnable_ns"] == (419 * 30 + 700) * MS
    for inputs in ["d"], ["d/"], sorted(Path("d").iterdir(), reverse=True):
        assert report("summary", *inputs) == expected
    assert report("why", "d")["findings"] == report("why", "whole")["findings"]
    assert report("latency", "d")["threads"] == report("latency", "whole")["threads"]
    output_of(SANITIZED, "export", "d", "-o", "all.pftrace")
    assert shop("all.pftrace")[1] == shop("whole")[1]


def test_snapshots_that_overlap_count_once(files):
    expected = shop("d")[1]
    write("snapshot", 8, 280, 310, stalls={302: 700})
    write("snapshot", 9, 290, 320, stalls={302: 700})
    whole, thread = shop("d")
    assert thread == expected and [trigger["text"] for trigger in whole["triggers"]] == ["a stall"]
    for path in files:
        path.unlink()
    assert shop("d")[1]["wakeups"] == 40


def test_only_another_recorders_hidden_tasks_are_a_loss():
    write("trace", 1, 0, 60, hidden_by=7)
    write("snapshot", 2, 10, 20, hidden_by=7)
    assert run(SANITIZED, "report", "d").stderr == ""
    write("snapshot", 3, 30, 40, hidden_by=8)
    assert_one_message(run(SANITIZED, "report", "d"), 0, "hide other tasks overlap")


def test_only_the_files_that_the_time_needs_are_opened(files):
    for path in files[1:4]:
        path.write_text("damage that a reader would warn of")
    for command in ["report", "summary"], ["report", "why"], ["export", "-o", "-", "--format", "csv"]:
        done = run(SANITIZED, *command, "d", "--from", "10:59:55", "--to", "11:00:05")
        assert (done.returncode, done.stderr) == (0, "")
    whole, thread = shop("d", "--from", "10:59:55", "--to", "11:00:05")
    assert (whole["duration_ns"], thread["runnable_ns"], whole["missing"]) == (10 * S, (9 * 30 + 700) * MS, [])


def test_damaged_and_vanished_files_are_skipped_and_their_time_is_stated(files):
    files[1].write_bytes(b"\xff" * 100)
    files[3].unlink()
    files[3].symlink_to("pruned-meanwhile")
    whole = trace(300, 330)
    end_packet = packet((5300, message((4, ns(330_000)))))
    files[5].write_bytes(whole.removesuffix(end_packet) + b"\x0a\x02\x0a\x7f" * 9)
    done = run(SANITIZED, "report", "why", "d")
    assert done.returncode == 0
    warnings = done.stderr.splitlines()
    assert len(warnings) == 3 and all(files[index].name in line for index, line in zip((1, 3, 5), warnings))
    assert "has the time from 2025-03-01T10:56:00.000Z to 2025-03-01T10:57:00.000Z (60.0 s)" in flat(done.stdout)
    summary, thread = shop("d")
    assert missing(summary)[:2] == [(60, 60), (180, 60)] and missing(summary)[2][0] == pytest.approx(330, abs=1)
    assert thread["runnable_ns"] == (4 * 60 + 30) * 30 * MS
    assert "Missing: no file has" in run(SANITIZED, "export", "d", "-o", "out.csv").stderr


def test_the_file_that_is_being_written_is_read_too(files):
    growing = files[6].with_name(f".{files[6].name}.part")
    growing.write_bytes(files[6].read_bytes()[:-20])
    files[6].unlink()
    files[5].with_suffix(".pftrace.gz").write_bytes(gzip.compress(files[5].read_bytes()))
    files[5].unlink()
    files[4].rename("d/kept.pftrace")
    done = run(SANITIZED, "report", "d", "--from", "10:59:30")
    assert (done.returncode, done.stderr) == (0, "") and "Missing" not in done.stdout
    assert shop("d", "--from", "10:59:30")[1]["wakeups"] == 149


def test_time_beyond_the_files_is_stated_or_refused(files):
    whole, _ = shop("d", "--from", "10:54", "--to", "11:03")
    assert missing(whole) == [(-60, 60), (420, 60)] and whole["duration_ns"] == 420 * S
    for command in ["report"], ["export", "-o", "out.csv"]:
        for moment, nearest in ("09:00:00", "10:55:00"), ("11:30:00", "11:01:00"):
            done = run(SANITIZED, *command, "d", "--at", moment)
            assert_one_message(done, 1, "there is nothing in d from", f"begins at 2025-03-01T{nearest}")
    Path("empty").mkdir()
    assert_one_message(run(SANITIZED, "report", "empty"), 1, "no .pftrace files", "--rotate")
    assert_one_message(run(SANITIZED, "report", files[0], "mistyped"), 1, "cannot open mistyped")


def test_at_names_what_was_unusual(files):
    why = report("why", "d", "--at", "11:00:02")
    assert (why["duration_ns"], why["baseline_ns"]) == (10 * S, 180 * S)
    stall, usual = (finding for finding in why["findings"] if not finding["idle"])
    assert (stall["cause"], stall["ns"], stall["unusual"], stall["usual_ns"]) == ("realtime", 700 * MS, True, 0)
    assert (usual["ns"], usual["unusual"], usual["usual_ns"]) == (270 * MS, False, 300 * MS)
    text = output_of(SANITIZED, "report", "why", "d", "--at", "11:00:02")
    assert text.startswith("Unusual around 11:00:02.000, compared with the 180 s before:\nshop 100 waited 700 ms")
    assert "backup 102" in text and "Once, at 11:00:02.101" in text
    [cut] = (line for line in text.splitlines() if line.startswith("Cut out the worst: "))
    output_of(SANITIZED, *shlex.split(cut)[5:])
    assert shop("worst.pftrace")[1]["max_latency_ns"] == 700 * MS
    assert output_of(SANITIZED, "report", "why", "d", "--at", "10:58:30").startswith("Nothing was unusual around")
    assert "too little recorded before" in output_of(SANITIZED, "report", "why", "d", "--at", "10:55:00")


def test_a_small_novelty_ranks_above_a_large_habit():
    path = write("snapshot", 1, 0, 30, stalls={20: 150})
    for where, moment in ("d", "10:55:20"), (path, "20s"):
        first, second, *_ = report("why", where, "--at", moment)["findings"]
        assert (first["ns"], first["unusual"], second["ns"], second["unusual"]) == (150 * MS, True, 270 * MS, False)


SPELLINGS = """
2025-03-01T11:00:02Z | 2025-03-01t11:00:02.000000000z | 2025-03-01 12:00:02+01:00 | 2025-03-01T05:30:02-0530
| 2025-03-01 11:00:02,000 UTC | 2025-03-01 12:00:02 +0100 CET | 2025/03/01 06:00:02 | Sat 2025-03-01 11:00:02 UTC
| [01/Mar/2025:11:00:02 +0000] | Sat, 01 Mar 2025 11:00:02 GMT | Sat Mar  1 11:00:02 UTC 2025 | 11:00:02Z | 13:00:02
| Mar 1, 2025 @ 06:00:02.000 | 1:00:02\u202fPM | 06:00:02-05:00 | 1740826802 | @1740826802.0 | 1740826802000
| 1740826802000000 | 1740826802000000000 | 20250301T110002Z | d/snapshot-000009-20250301T110002Z.pftrace | 2s"""


def test_times_as_logs_and_dashboards_print_them():
    """The traced machine is two hours ahead of UTC, and the reader five behind."""
    write("trace", 1, 300, 310, zone=120)
    for spelling in [text.strip() for text in SPELLINGS.split("|")] + ['\ufeff"1740826802" \r\n']:
        text = output_of(SANITIZED, "report", "d", "--from", spelling, env=os.environ | {"TZ": "EST5"})
        assert "This covers 2025-03-01T13:00:02.000+02:00 to" in text, spelling


def test_times_before_now():
    start = int(time.time()) - EPOCH - 3600
    write("trace", 1, start, start + 5)
    for spelling in "2h ago", "120 minutes ago", "now-2h":
        before = time.time()
        [(first, _)] = missing(shop("d", "--from", spelling)[0])
        assert before - 7200.001 <= first + EPOCH <= time.time() - 7200


@pytest.mark.parametrize(
    "moment, phrase",
    [
        ("01/03/2025 11:00:02", "its day or its month first"),
        ("2025-03-01 11:00:02 CST", "one name can mean several"),
        ("2025-10-26 02:30:00", "came twice"),
        ("2025-03-30 02:30:00", "never came"),
        ("2025-02-30T11:00:02Z", "no trace has that date"),
        ("2025-03-01", "no time of day"),
        ("20250301110002", "not a time"),
        ("13:00:02 PM", "not a time"),
    ],
)
def test_ambiguous_times_are_refused(moment, phrase):
    done = run(SANITIZED, "report", "--at", moment, env=os.environ | {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"})
    assert_one_message(done, 2, phrase)


def test_a_time_of_day_is_on_the_day_that_holds_it():
    for day in range(4):
        write("snapshot", day + 1, day * (DAY + 60), day * (DAY + 60) + 20)
    assert "covers 2025-03-03T10:57:05.000Z" in output_of(SANITIZED, "report", "d", "--at", "10:57:10")
    assert_one_message(run(SANITIZED, "report", "d", "--at", "12:00:00"), 1, "on any day")
    write("snapshot", 5, 4 * DAY + 120, 4 * DAY + 140)
    done = run(SANITIZED, "report", "d", "--at", "10:57:10")
    assert_one_message(done, 1, "more than once", "2025-03-05T10:57:10.000Z or 2025-03-03T10:57:10.000Z")


def test_a_night_goes_past_midnight_and_a_reboot():
    midnight = 13 * 3600 + 300
    write("trace", 1, midnight - 30, midnight + 30)
    assert shop("d", "--from", "23:59:50", "--to", "00:00:10")[1]["wakeups"] == 20
    write("trace", 2, midnight + 100, midnight + 130, boot=midnight + 90, stalls={midnight + 110: 500})
    done = run(SANITIZED, "report", "why", "d", "--at", "00:01:50")
    assert "2 machines or boots" in done.stderr and "Once, at 00:01:50.101" in done.stdout
    assert shop("d", "--at", "00:00:10")[1]["wakeups"] == 10


def test_a_step_of_the_wall_clock_and_a_change_of_zone():
    write("trace", 1, 0, 60)
    write("trace", 2, 60, 120, step=20, stalls={90: 500})
    assert "Once, at 10:56:50.101" in output_of(SANITIZED, "report", "why", "d", "--at", "10:56:50")
    write("trace", 3, 3600, 3660, zone=-60, stalls={3640: 400})
    done = run(SANITIZED, "report", "d", "--at", "10:55:40")
    assert_one_message(done, 1, "2025-03-01T10:55:40.000-01:00 or 2025-03-01T10:55:40.000Z")
    assert "Once, at 10:55:40.101" in output_of(SANITIZED, "report", "why", "d", "--at", "2025-03-01T10:55:40-01:00")
