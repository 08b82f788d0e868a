"""Traces of Perfetto's collector that lack something, or that say it another way than ours."""

from pathlib import Path

import pytest

from handmade import bundle, event, head, migrate, ns, packet, switch, wakeup, waking
from oracle import checked_query
from protobuf import message
from support import MS, SANITIZED, TRACE, assert_one_message, output_of, report, run

R, S, D, PREEMPTED = 0, 1, 2, 0x100
PREVIOUS_END, LAST_READ = 10, 9
REPORTS = ["summary"], ["latency"], ["why"], ["why", "--sleeps"]


def with_export(*parts):
    """Returns the trace and an export of it, which have to read the same."""
    Path(TRACE).write_bytes(b"".join(parts))
    output_of(SANITIZED, "export", "-o", "copy")
    return TRACE, "copy"


def times(path, tid):
    """Rounds to microseconds, since an export moves events that share a nanosecond apart."""
    [thread] = report("summary", path, "--tid", tid)["threads"]
    return {state: round(thread[f"{state}_ns"] / MS, 3) for state in ("running", "runnable", "sleeping")}


def text(*arguments):
    return " ".join(output_of(SANITIZED, "report", *arguments).split())


def after(field, time):
    return [(field, ns(time))] if field else []


@pytest.mark.parametrize("sign", ["previous end", "last read", "overrun", "long after the start"])
def test_a_trace_starts_once_every_cpu_is_complete(sign):
    field = {"previous end": PREVIOUS_END, "last read": LAST_READ}.get(sign)
    early = switch(5000, 0, R, 5), switch(5010, 5, PREEMPTED, 7), switch(5011, 7, PREEMPTED, 5), switch(5700, 5, S, 0)
    late = switch(5500, 6, S, 0), switch(5600, 0, R, 7), switch(5601, 7, S, 0)
    born = event(5005, 5, 235, (1, 8), (2, b"child"), (3, 0))
    for path in with_export(
        packet((8, ns(0)), (69, message((2, 1)))) if sign == "long after the start" else b"",
        bundle(1, born, *early, more=after(field, 4999), dropped=True),
        bundle(0, *late, more=after(field, 5500), lost=sign == "overrun"),
    ):
        summary = report("summary", path)
        assert (summary["trace_start_ns"], summary["duration_ns"]) == (ns(5500), 200 * MS)
        assert (summary["lost_ns"], summary["left_out"]) == (0, {"early_events": 3})
        assert [times(path, tid)["runnable"] for tid in (7, 8)] == [0, 0] and times(path, 5)["running"] == 200
        assert report("why", path)["waits"] == []
    checked_query("copy")


@pytest.mark.parametrize("field, dropped", [(PREVIOUS_END, True), (PREVIOUS_END, False), (LAST_READ, False), (0, True)])
def test_no_wait_is_drawn_across_a_hole(field, dropped):
    for path in with_export(
        bundle(0, switch(0, 0, R, 5), switch(1, 5, S, 6), waking(2, 6, 7), more=after(field, -1), dropped=True),
        bundle(1, switch(0, 0, R, 9), more=after(field, -1)),
        bundle(1, switch(800, 9, R, 8), switch(950, 8, S, 9), more=after(field, 0), dropped=dropped),
        bundle(0, switch(900, 6, R, 7), switch(903, 7, S, 6), more=after(field, 899)),
    ):
        assert times(path, 7)["runnable"] == 0 and times(path, 6)["runnable"] == 3
        lost = [round(cpu["lost_ns"] / MS) for cpu in report("summary", path)["cpus"]]
        assert lost == [898, 0 if field else 800]
        assert "at least" in text(path)


def test_a_drop_on_another_sequence_is_no_hole():
    for path in with_export(
        bundle(0, switch(0, 0, R, 6), waking(2, 6, 7), dropped=True),
        packet((10, 2), (42, 1)),
        bundle(0, switch(900, 6, S, 7)),
    ):
        assert times(path, 7)["runnable"] == 898 and report(path)["lost_ns"] == 0


@pytest.mark.parametrize(
    "ending",
    [packet((10, 1), (42, 1)), packet((35, message((1, message((18, 3)))))), bundle(0, switch(2, 6, S, 7))[:-9]],
    ids=["dropped", "discarded", "cut short"],
)
def test_no_wait_runs_on_after_a_cpus_last_bundle_was_lost(ending):
    for path in with_export(
        bundle(0, switch(0, 0, R, 6), waking(1, 6, 7)), bundle(1, switch(0, 0, R, 9), switch(500, 9, S, 0)), ending
    ):
        assert times(path, 7)["runnable"] == 0 and round(report(path)["lost_ns"] / MS) == 499


def sleep_and_wait(*wakeups):
    return bundle(0, switch(0, 0, R, 10), switch(1, 10, S, 20), *wakeups, switch(102, 20, S, 10), switch(103, 10, S, 0))


def test_sched_wakeup_serves_where_there_is_no_sched_waking():
    # The first wakeup cancels a sleep, and the migration is part of the second.
    other = bundle(1, switch(0, 0, R, 0), wakeup(0.5, 0, 10), migrate(1.9, 10, 1, 0), wakeup(2, 0, 10))
    for path in with_export(sleep_and_wait(wakeup(50, 20, 30, field=114)), other):
        assert times(path, 10) == {"running": 2, "runnable": 100, "sleeping": 1}
        assert times(path, 30)["runnable"] == 53
        sleeps = report("why", "--sleeps", "--tid", 10, "--min", "0.5ms", path)
        assert sleeps["wakeup_event"] == "sched_wakeup"
        assert [(sleep["cause"], sleep["chain"]) for sleep in sleeps["waits"]] == [("unknown", [])]
        assert "from sched_wakeup" in text(path)


def test_sched_waking_is_preferred_even_if_it_comes_later_in_the_file():
    for path in with_export(sleep_and_wait(wakeup(3, 20, 10)), bundle(1, switch(0, 0, R, 9), waking(2, 9, 10))):
        assert times(path, 10)["runnable"] == 100 and report(path)["wakeup_event"] == "sched_waking"
        assert "sched_wakeup" not in text(path)


def test_a_trace_without_wakeups_says_what_it_cannot_tell():
    for path in with_export(sleep_and_wait()):
        for kind in REPORTS:
            assert "counts as part of the sleep" in text(*kind, path)
            assert report(*kind, path)["wakeup_event"] is None
        assert "for a CPU after a preemption" in text("why", path)
        assert "was ended by" not in text("why", "--sleeps", path)
        assert "no wakeups" in run(SANITIZED, "export", path, "-o", "states.csv").stderr


def test_the_reason_for_a_sleep_can_follow_its_wakeup():
    def reason(time, io_wait):
        return event(time, 0, 18, (1, 7), (2, 1234), (3, io_wait))

    turns = [switch(0, 0, R, 7)]
    for start in 1, 11, 21:
        turns += switch(start, 7, D, 0), waking(start + 5, 0, 7, flags=0x08), switch(start + 6, 0, R, 7)
    for path in with_export(bundle(0, *turns), bundle(1, reason(6.01, 0), reason(16.01, 1), reason(26.01, 0))):
        sleeps = sorted(report("why", "--sleeps", path)["waits"], key=lambda sleep: sleep["start_ns"])
        assert [sleep["cause"] for sleep in sleeps] == ["interrupt", "io", "interrupt"]


GLOBAL, LOCAL, RAW = 2, 3, 4
AHEAD = 7000


def on_clock(clock, *readings):
    """Its clock is AHEAD of the boot clock."""
    events = switch(AHEAD, 0, R, 6), waking(AHEAD + 1, 6, 7), switch(AHEAD + 21, 6, S, 7), switch(AHEAD + 2000, 7, S, 0)
    return bundle(0, *events, more=[(5, clock), *readings])


RAW_SNAPSHOT = packet((6, message((1, message((1, 6), (2, ns(0)))), (1, message((1, 5), (2, ns(AHEAD)))))))
READINGS = (6, ns(AHEAD + 5)), (7, ns(5))


@pytest.mark.parametrize("clock, readings", [(RAW, ()), (GLOBAL, READINGS), (LOCAL, READINGS)])
def test_another_ftrace_clock_becomes_the_boot_clock(clock, readings):
    for path in with_export(head(), RAW_SNAPSHOT, on_clock(clock, *readings)):
        summary = report(path, "--from", "22:13:21")
        assert (summary["trace_start_ns"], summary["duration_ns"]) == (ns(0), 1000 * MS)
        assert (summary["clock_is_boottime"], summary["clock_is_per_cpu"]) == (True, clock == LOCAL)
        assert ("need not agree between CPUs" in text("latency", path)) == (clock == LOCAL)


def test_a_clock_that_cannot_be_related_has_no_wall_time():
    process = packet((8, ns(10 * AHEAD)), (2, message((2, message((1, 7), (3, 70))))))
    for path in with_export(head(), on_clock(GLOBAL), process):
        summary = report(path, "--tid", 7)
        assert not summary["clock_is_boottime"] and times(path, 7)["runnable"] == 20
        assert summary["threads"][0]["pid"] == 70 and "no wall clock" in text("why", path)
        assert_one_message(run(SANITIZED, "report", path, "--from", "22:13:21"), 1, "no wall clock")
