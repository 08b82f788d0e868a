"""Arrows from cause to effect, as rows of the trace processor's flow table."""

import pytest

from ftrace import FLOWS
from gaps import record_without_gaps
from oracle import checked_query
from support import SANITIZED, TRACE, output_of, recording, workload

pytestmark = pytest.mark.quiet


def times(name, condition="1"):
    return f"SELECT ts FROM ftrace_event e JOIN thread USING (utid) WHERE e.name = '{name}' AND {condition}"


def test_each_kind_of_cause_leads_to_its_own_effect():
    with recording("--flows", "-e", "signal_generate", "--filter", "sig == 9", program=SANITIZED) as recorder:
        begin, _ = workload("assorted", 20)
    assert "flows need every signal/signal_generate" in recorder.messages
    own = f"tid = {begin.tid}"
    fields = "SELECT ts, extract_arg(arg_set_id, '{}') FROM ftrace_event WHERE name GLOB '{}'".format
    trace = checked_query(
        TRACE,
        True,
        flows=FLOWS,
        children=f"""SELECT tid, min(ts) FROM sched JOIN thread USING (utid) JOIN process USING (upid)
                     WHERE parent_upid IN (SELECT upid FROM thread WHERE {own}) GROUP BY utid ORDER BY 2""",
        sent=times("signal_generate", f"{own} AND extract_arg(e.arg_set_id, 'sig') = 10"),
        taken=times("signal_deliver", own),
        sectors=fields("sector", "block_rq_*"),
        work=fields("work", "workqueue_*"),
        reused="SELECT slice_in FROM flow WHERE slice_in IN (SELECT slice_out FROM flow)",
    )

    def caused(name):
        return [flow for flow in trace.flows if flow[:2] == (name, begin.tid)]

    assert [flow[3:] for flow in caused("fork")] == [("first run", *child) for child in trace.children]
    assert [(flow[2], flow[5]) for flow in caused("send signal")] == [
        (sent, taken) for (sent,), (taken,) in zip(trace.sent, trace.taken, strict=True)
    ]
    assert len(trace.children) == len(trace.sent) == 20 and not trace.reused
    for name, subjects in ("issue request", dict(trace.sectors)), ("queue work", dict(trace.work)):
        assert caused(name) and all(subjects[flow[2]] == subjects[flow[5]] for flow in caused(name))


def test_wakeups_lead_from_the_true_waker_to_the_next_turn_and_survive_a_cut():
    def scene():
        with recording("--flows"):
            return workload("wakeups", 50)

    threads = {thread.role: thread for thread in record_without_gaps(scene)}
    timed, piped = threads["timed"].tid, threads["piped"].tid
    output_of(SANITIZED, "export", "-o", "copy")
    waits = f"""SELECT ts, ts + dur FROM thread_state JOIN thread USING (utid)
                WHERE tid = {piped} AND state = 'R' AND waker_utid IS NOT NULL"""
    # A page fault can block it too, and then any thread may wake it.
    unblocked = f"SELECT ts + dur FROM thread_state JOIN thread USING (utid) WHERE tid = {piped} AND state GLOB 'D*'"
    trace = checked_query(TRACE, True, flows=FLOWS, waits=waits, unblocked=unblocked)
    to_piped = [flow for flow in trace.flows if flow[4] == piped]
    assert {(flow[2], flow[5]) for flow in to_piped} >= set(trace.waits) and len(trace.waits) >= 45
    assert {flow[1] for flow in to_piped if (flow[2],) not in trace.unblocked} == {timed}
    # A timer's interrupt woke it, and not the thread that the interrupt landed on.
    assert sum(flow[1] is None for flow in trace.flows if flow[4] == timed) >= 50

    def to_ours(flows):
        """A reader knows of a gap sooner than the recorder did, so it draws fewer arrows to the threads in one."""
        return [flow for flow in flows if flow[4] in (timed, piped)]

    assert to_ours(checked_query("copy", True, flows=FLOWS).flows) == to_ours(trace.flows)


def test_without_the_flag_there_are_none():
    with recording("-e", "signals"):
        workload("assorted", 2)
    assert checked_query(TRACE, flows=FLOWS).flows == []
