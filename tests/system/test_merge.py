"""Cuts and merges of traces of this machine, judged by the trace processor."""

from oracle import checked_query, query
from support import (
    MS,
    SANITIZED,
    TRACE,
    TURNS_BETWEEN,
    WORKLOAD,
    output_of,
    perfetto_recording,
    recording,
    report,
    tids,
    workload,
)


def export(*arguments):
    return output_of(SANITIZED, "export", *arguments)


def test_a_cut_of_perfettos_own_trace():
    with perfetto_recording(TRACE):
        workers = workload("mixed")
    first = min(worker.time for worker in workers) - 100 * MS
    export("--from", f"{first - report()['trace_start_ns']}ns", "-o", "cut.pftrace")
    turns = f"SELECT * FROM ({TURNS_BETWEEN.format(first, first + 90 * MS)}) WHERE tid IN ({tids(workers)})"
    assert checked_query("cut.pftrace", turns=turns).turns == query(TRACE, turns=turns).turns != []


def test_two_captures_that_overlap_count_nothing_twice():
    with recording("-o", "outer"):
        with recording("-o", "inner"):
            workers = workload("mixed")
    export("inner", "outer", "-o", "both")
    counts = f"SELECT tid, count(*) FROM sched JOIN thread USING (utid) WHERE tid IN ({tids(workers)}) GROUP BY tid"
    assert checked_query("both", counts=counts).counts == query("outer", counts=counts).counts


def test_a_trace_with_stacks_and_tracepoints_adds_them_to_one_without():
    with recording("-o", "plain"):
        output_of(SANITIZED, "record", "--only-cmd", "--stacks", "cpu", "-e", "syscalls", "--", WORKLOAD, "burn", 100)
    export("plain", TRACE, TRACE, "-o", "both")
    assert export("both", "--format", "folded", "-o", "-") == export(TRACE, "--format", "folded", "-o", "-") != ""
    calls = "SELECT name, count(*) FROM slice WHERE name GLOB 'sys_*' GROUP BY name"
    assert checked_query("both", calls=calls).calls == query(TRACE, calls=calls).calls != []
