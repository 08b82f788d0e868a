"""Choosing tasks: by id, name, cgroup or command, and hiding the others."""

import contextlib
import subprocess

import pytest

from ftrace import MARKED_CALLS
from gaps import assert_time_on_cpu
from oracle import checked_query
from support import (
    MS,
    SANITIZED,
    SCHEDSCOPE,
    TRACE,
    WORKLOAD,
    assert_one_message,
    background,
    output_of,
    parse_threads,
    recording,
    report,
    run,
    workload,
)

EVERYONE = {"main", "early thread", "early child", "late thread", "caller"}


@contextlib.contextmanager
def waiting_family():
    with background(WORKLOAD, "family", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process


def let_go(family):
    return {thread.tid: thread.role for thread in parse_threads(family.communicate("...")[0])}


@pytest.mark.parametrize(
    "flag, value, expected",
    [
        ("-p", None, EVERYONE),
        ("--tid", None, EVERYONE - {"early thread"}),
        ("--comm", "early-*", {"early child"}),
        # The name that an exec through /proc/self/exe gives.
        ("--comm", "exe", {"caller"}),
    ],
)
def test_events_come_from_the_chosen_and_their_children_only(flag, value, expected):
    with waiting_family() as family:
        with recording("-e", "syscalls", flag, value or family.pid):
            [bystander, _] = workload("calls", 5)
            roles = let_go(family)
    trace = checked_query(
        TRACE,
        calls=MARKED_CALLS,
        turns=f"SELECT count(*) FROM sched JOIN thread USING (utid) WHERE tid = {bystander.tid}",
    )
    assert {roles.get(tid): count for tid, count in trace.calls} == dict.fromkeys(expected, 1)
    assert trace.turns != [(0,)]


def test_hidden_time_is_filtered_and_chosen_time_is_whole():
    with background(WORKLOAD, "batch", 100, stdout=subprocess.DEVNULL):
        done = run(SANITIZED, "record", "--only-cmd", "--hide-others", "--no-compress", "--", WORKLOAD, "mixed")
    workers = parse_threads(done.stdout)
    trace = checked_query(
        TRACE,
        names="SELECT DISTINCT name FROM thread WHERE tid > 0 AND tid < 4194304",
        filtered="SELECT sum(dur) FROM sched JOIN thread USING (utid) WHERE name = '[filtered]' AND dur > 0",
        waiting="""SELECT * FROM thread_state JOIN thread USING (utid)
                   WHERE name = '[filtered]' AND state IN ('R', 'R+')""",
        process=f"SELECT name FROM process WHERE pid = {workers[0].pid}",
        **{
            f"worker{number}": f"""SELECT count(*), sum(dur) FROM sched JOIN thread USING (utid)
                                   WHERE tid = {worker.tid} AND ts + dur < {worker.time}"""
            for number, worker in enumerate(workers)
        },
    )
    assert b"batch-job" not in open(TRACE, "rb").read() and len(trace.names) <= len(workers) + 2
    assert trace.process == [("workload",)] and trace.filtered[0][0] > 10 * MS and not trace.waiting
    summary = report()
    running = {thread["tid"]: thread["running_ns"] for thread in summary["threads"]}
    for number, worker in enumerate(workers):
        assert getattr(trace, f"worker{number}")[0][0] == worker.switches
        assert_time_on_cpu(running[worker.tid], [worker])
    for cpu in summary["cpus"]:
        assert cpu["busy_ns"] + cpu["idle_ns"] + cpu["lost_ns"] == summary["duration_ns"]
    assert "--hide-others" in output_of(SANITIZED, "report", "why")


def test_a_thread_comes_out_of_hiding_when_it_gets_the_chosen_name():
    with recording("--comm", "ticker", "--hide-others") as recorder:
        [ticker] = workload("ticker", 50)
    turns = checked_query(TRACE, rows="SELECT tid, count(*) FROM sched JOIN thread USING (utid) WHERE name = 'ticker'")
    assert turns.rows[0][0] == ticker.tid and turns.rows[0][1] > 50
    assert [thread["comm"] for thread in report()["threads"]] == ["ticker"] and "no task" not in recorder.messages


def test_ids_are_those_of_the_recorders_pid_namespace():
    script = f"""
        mkfifo cue; {WORKLOAD} family <cue >family & pid=$!
        exec 3>cue; until [ -s family ]; do sleep 0.05; done
        {SCHEDSCOPE} record -e syscalls -p $pid --poll process-memory -- sh -c '
            {WORKLOAD} calls 3; sleep 0.1; printf ... >&3; until [ $(wc -l <family) = 7 ]; do sleep 0.05; done'"""
    output_of("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script)
    local = {thread.tid: thread for thread in parse_threads(open("family").read())}
    trace = checked_query(
        TRACE,
        calls=MARKED_CALLS,
        polled="SELECT DISTINCT pid FROM process_counter_track t JOIN process USING (upid) WHERE t.name = 'mem.rss'",
    )
    threads = {thread["tid"]: thread for thread in report()["threads"]}
    callers = [threads[tid] for tid, _ in trace.calls]
    assert {(caller["ns_tid"], caller["ns_pid"]) for caller in callers} == {(t.tid, t.pid) for t in local.values()}
    assert all(caller["cgroup"] and caller["tid"] != caller["ns_tid"] for caller in callers)
    assert len(trace.polled) == 2 and {pid for pid, in trace.polled} < {caller["pid"] for caller in callers}
    assert callers[0]["tid"] in {thread["tid"] for thread in report("--tid", callers[0]["ns_tid"])["threads"]}


def test_mistakes_are_named():
    def record(*flags):
        return run(SANITIZED, "record", "-t", "10ms", "-e", "signals", *flags)

    assert_one_message(record("-p", "4194303"), 1, "no process 4194303")
    assert_one_message(record("-p", "12,x"), 2, "'x' is not a whole number")
    assert_one_message(record("--cgroup", "/no/such"), 1, "no cgroup '/no/such'")
    assert_one_message(record("--cgroup", "/tmp"), 1, "no cgroup '/tmp'")
    assert_one_message(record("--hide-others"), 2, "-p, --tid")
    assert_one_message(record("--only-cmd"), 2, "after --")
    assert_one_message(record(*(f"--comm=name{number}" for number in range(9))), 2, "limit of 8")
    assert "no task was chosen" in record("--comm", "nobody-at-all").stderr
    assert "--hide-others" in run(SANITIZED, "record", "--only-cmd", "--", "true").stderr
