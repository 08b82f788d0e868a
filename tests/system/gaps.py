"""Claims that allow for a gap only if it touches the thread in question.

Some kernels do not report the switches of a few of their own tasks, which leaves gaps. The guests' kernels leave none,
so there the same claims are exact.
"""

import csv
from collections import defaultdict
from types import SimpleNamespace

import pytest

from oracle import query
from support import MS, SANITIZED, TRACE, output_of, recording, report, tids, workload

STATES = {
    "running_ns": "'Running'",
    "runnable_ns": "'R', 'R+'",
    "sleeping_ns": "'S', 'I', 'T', 't', 'P'",
    "blocked_ns": "'D'",
}


def gaps_beside(threads, path=TRACE):
    """The `count` and `ns` of the gaps that directly follow or precede a time on a CPU of one of these threads."""
    gaps = f"""SELECT count(*), coalesce(sum(dur), 0) FROM (
                   SELECT name, dur, lag(tid) OVER cpus AS earlier, lead(tid) OVER cpus AS later
                   FROM sched JOIN thread USING (utid) WINDOW cpus AS (PARTITION BY cpu ORDER BY ts))
               WHERE name = '[lost]' AND (earlier IN ({tids(threads)}) OR later IN ({tids(threads)}))"""
    [(count, ns)] = query(path, gaps=gaps).gaps if report("summary", path)["lost_ns"] else [(0, 0)]
    return SimpleNamespace(count=count, ns=ns)


def record_without_gaps(scene, choice="--tid"):
    """The scene records TRACE and returns its threads. It is repeated if a gap touched one, and for no other reason."""
    for _ in range(20):
        threads = scene()
        summary = report("summary", choice, tids(threads))
        if not summary["lost_ns"] or not any(thread["unknown_ns"] for thread in summary["threads"]):
            return threads
    pytest.fail("a gap touched the threads in every attempt")


def spans_by_state(path=TRACE):
    """Each span is its start, its duration and its tid."""
    spans = defaultdict(list)
    for row in csv.DictReader(output_of(SANITIZED, "export", path, "--format", "csv", "-o", "-").splitlines()):
        spans[row["state"]].append((int(row["start_ns"]), int(row["duration_ns"] or 0), int(row["tid"] or 0)))
    return spans


def record_every_wakeup(scene):
    """A wakeup in a gap is unreported too, on whichever CPU. The scene returns its thread, which must sleep seldom."""
    for _ in range(20):
        [thread] = record_without_gaps(lambda: [scene()])
        spans = spans_by_state()
        ends = [start + ns for start, ns, tid in spans["sleeping"] if tid == thread.tid]
        if not any(gap <= end <= gap + ns + MS for end in ends for gap, ns, _ in spans["lost"]):
            return thread
    pytest.fail("the thread woke in a gap in every attempt")


def record_workload_without_gaps(*arguments):
    def scene():
        with recording():
            return workload(*arguments)

    return record_without_gaps(scene)


def assert_time_on_cpu(traced_ns, threads, path=TRACE):
    """The kernel's task clock is the judge, since like a trace it includes the time that a hypervisor took."""
    expected = sum(thread.on_cpu_ns for thread in threads)
    assert 0.96 * expected - gaps_beside(threads, path).ns < traced_ns < 1.04 * expected


def assert_burnt(path, burner):
    [thread] = report("summary", path, "--tid", burner.tid)["threads"]
    assert thread["running_ns"] > 0.95 * burner.cpu_ns - gaps_beside([burner], path).ns


def first_unknown_times(threads, path, shows_gaps):
    """For each thread that has a time of unknown state, when the first began."""
    spans = spans_by_state(path)
    first, gaps = {}, spans["lost"]
    for start, ns, tid in sorted(spans["unknown"]):
        if tid in {thread.tid for thread in threads}:
            assert not shows_gaps or any(start <= gap + gap_ns and gap <= start + ns for gap, gap_ns, _ in gaps)
            first.setdefault(tid, start)
    return first


def assert_states_are_the_trace_processors(threads, path=TRACE, shows_gaps=True):
    """The trace processor has no unknown state, so a thread is compared until a gap first touches it.

    Perfetto's compact switches do not name the thread that leaves, so in its traces not every gap shows.
    """
    summary = report("summary", path)
    ours = {thread["tid"]: thread for thread in summary["threads"]}
    ends = {thread.tid: summary["duration_ns"] for thread in threads}
    if any(ours[tid]["unknown_ns"] for tid in ends):
        for tid, end in first_unknown_times(threads, path, shows_gaps).items():
            [ours[tid]], ends[tid] = report("summary", path, "--tid", tid, "--to", f"{end}ns")["threads"], end

    def sums(tid):
        end = summary["trace_start_ns"] + ends[tid]
        length = f"min(iif(dur < 0, {end}, ts + dur), {end}) - ts"
        columns = ", ".join(f"coalesce(sum(iif(state IN ({states}), {length}, 0)), 0)" for states in STATES.values())
        return f"SELECT {columns} FROM thread_state JOIN thread USING (utid) WHERE tid = {tid} AND ts < {end}"

    theirs = query(path, rows=" UNION ALL ".join(map(sums, ends))).rows
    for tid, (running, runnable, sleeping, blocked) in zip(ends, theirs, strict=True):
        thread = ours[tid]
        early = thread["early_wakeup_ns"]
        assert (thread["running_ns"], thread["runnable_ns"] - early, thread["unknown_ns"]) == (running, runnable, 0)
        assert thread["sleeping_ns"] + thread["blocked_ns"] + early == sleeping + blocked
        assert 0 <= blocked - thread["blocked_ns"] <= early


def assert_run_queue_time_is_schedstats(worker, path=TRACE):
    until = f"{worker.time - report('summary', path)['trace_start_ns']}ns"
    [thread] = report("summary", path, "--tid", worker.tid, "--to", until)["threads"]
    allowed = 0.05 * worker.run_queue_ns + MS + thread["unknown_ns"]
    assert thread["runnable_ns"] == pytest.approx(worker.run_queue_ns, abs=allowed)
