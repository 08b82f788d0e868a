"""Threads get the right names and processes."""

import ctypes
import math
import signal
import subprocess
import time

from gaps import gaps_beside
from oracle import checked_query
from support import (
    MS,
    SANITIZED,
    SCHEDSCOPE,
    TRACE,
    WORKLOAD,
    background,
    output_of,
    parse_threads,
    recording,
    report_so_far,
    tids,
    wait_until,
    workload,
)

SYS_MEMBARRIER, MEMBARRIER_CMD_GLOBAL = 324, 1
ODD_NAMES = {"sibling", 'a b,"c"\n\033[2J', "\xff\xfe\x80 =1+1", "# tracer: nop", 123456789012345}


def threads_of(pids, columns="thread.name"):
    return f"SELECT {columns} FROM thread JOIN process USING (upid) WHERE pid IN ({pids}) ORDER BY utid"


def await_frees():
    """The kernel frees a task some grace periods after its end, and each of these calls waits for one."""
    for _ in range(10):
        if ctypes.CDLL(None).syscall(SYS_MEMBARRIER, MEMBARRIER_CMD_GLOBAL, 0, 0):
            time.sleep(0.03)  # A kernel with nohz_full refuses the call.


def frees_outside_gaps(lives, gaps):
    """Yields the lives whose free is missing, and cannot have come in a gap.

    A CPU frees threads in the order in which they left it, so its neighbours say when a thread was freed.
    A main thread is freed on whichever CPU its parent collects it.
    """
    next_free = {}
    for is_main, left, cpu, freed in sorted(lives, key=lambda life: -life[1]):
        if not freed:
            latest = math.inf if is_main else next_free.get(cpu, math.inf)
            if not any((is_main or cpu == where) and start <= latest and left <= end for where, start, end in gaps):
                yield is_main, left, cpu
        elif not is_main:
            next_free[cpu] = freed


def record_short_threads():
    with recording():
        spawners = workload("short-threads", 1000)
        await_frees()
    trace = checked_query(
        TRACE,
        rows=threads_of(tids(spawners), "thread.name, process.name"),
        lives=f"""SELECT tid = pid, max(ts), cpu, thread.end_ts FROM sched JOIN thread USING (utid)
                  JOIN process USING (upid) WHERE pid IN ({tids(spawners)}) GROUP BY utid""",
        gaps="SELECT cpu, ts, ts + dur FROM sched JOIN thread USING (utid) WHERE name = '[lost]'",
    )
    expected = [(f"short-{i}", f"spawner-{i // 1000}") for i in range(10000)]
    expected += [(f"spawner-{i}", f"spawner-{i}") for i in range(10)]
    assert sorted(trace.rows) == sorted(expected)
    return list(frees_outside_gaps(trace.lives, trace.gaps)), trace.gaps


def test_ten_thousand_short_threads():
    """A task that the kernel hides leaves no gap between two turns of one thread, yet it can do a batch of frees.

    So the scene is repeated on a kernel whose gaps show that it hides tasks, and on no other.
    """
    for _ in range(5):
        missing, gaps = record_short_threads()
        if not missing or not gaps:
            break
    assert not missing


def test_a_reused_pid_is_a_new_process_each_time():
    with recording(program=SANITIZED):
        lives = workload("reuse-pid", 30)
    [pid] = {life.pid for life in lives}
    turns = "(SELECT count(*) > 0 FROM sched WHERE sched.utid = thread.utid)"
    trace = checked_query(
        TRACE,
        rows=threads_of(pid, f"thread.name, process.name, {turns}"),
        count=f"SELECT count(*) FROM thread WHERE tid = {pid}",
    )
    assert trace.rows == [(f"reused-{i}", f"reused-{i}", 1) for i in range(30)]
    assert trace.count == [(30,)]


def test_exec_from_a_secondary_thread():
    with recording(program=SANITIZED):
        runs = [workload("exec-from-thread") for _ in range(10)]
        await_frees()
    ran = "(SELECT sum(dur) FROM sched WHERE sched.utid = thread.utid)"
    # A gap soon after a thread's last switch can hide that it was freed.
    ended = f"""thread.end_ts IS NOT NULL OR EXISTS (SELECT 1 FROM sched gap JOIN thread t USING (utid)
                WHERE t.name = '[lost]' AND gap.ts + gap.dur - (SELECT max(ts) FROM sched WHERE utid = thread.utid)
                BETWEEN 0 AND {100 * MS})"""
    trace = checked_query(
        TRACE,
        **{
            f"run{i}": threads_of(execer.pid, f"tid, thread.name, process.name, {ended}, {ran}")
            for i, (execer, _) in enumerate(runs)
        },
    )
    for i, (execer, burner) in enumerate(runs):
        main, secondary = getattr(trace, f"run{i}")
        assert main[:4] == (burner.tid, "burner", "burner", 1)
        assert main[4] >= 19 * MS or main[4] + gaps_beside([burner, execer]).ns >= 19 * MS
        assert secondary[:4] == (execer.tid, "execer", "burner", 1)


def test_a_main_thread_that_exits_first_and_an_orphan():
    with recording(program=SANITIZED):
        [survivor] = workload("main-exits-first")
        [orphan] = workload("orphan")
    trace = checked_query(
        TRACE,
        survivor=threads_of(survivor.pid, "thread.name, process.name"),
        orphan=threads_of(orphan.pid, "thread.name, process.name"),
    )
    assert trace.survivor == [(name, "early-main") for name in ("early-main", "survivor", "short-0")]
    assert trace.orphan == [("orphan", "orphan")]


def rename(process):
    print(file=process.stdin, flush=True)
    while parse_threads(process.stdout.readline())[0].role != "renamer":
        pass


def siblings():
    return background(WORKLOAD, "rename-siblings", stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def test_sleeping_siblings_take_any_name_during_and_before_a_capture():
    with siblings() as process:
        with recording("-o", "during"):
            rename(process)
        with recording("-o", "before"):
            pass
    for path in "during", "before":
        trace = checked_query(path, rows=threads_of(process.pid, "thread.name, process.name"))
        assert set(trace.rows) == {(name, "two words") for name in ODD_NAMES | {"two words"}}


def test_names_are_repaired_after_the_task_ring_overflows():
    with siblings() as process, recording("-b", "128K", program=SANITIZED) as recorder:
        recorder.send_signal(signal.SIGSTOP)
        workload("short-threads", 100)
        rename(process)
        recorder.send_signal(signal.SIGCONT)
        wait_until(lambda: "# tracer: nop" in {t["comm"] for t in report_so_far("-p", process.pid).get("threads", [])})
    assert "Lost: none" not in recorder.messages
    trace = checked_query(TRACE, allow_loss=True, rows=threads_of(process.pid))
    assert {name for name, in trace.rows} == ODD_NAMES | {"two words"}


def test_names_are_right_from_inside_a_pid_and_time_namespace():
    with background(WORKLOAD, "ticker", 100000, stdout=subprocess.PIPE) as ticker:
        ticker.stdout.readline()
        before = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        output_of("unshare", "--pid", "--fork", "--time", "--boottime=1000", SCHEDSCOPE, "record", "-t", "200ms")
    trace = checked_query(TRACE, rows=threads_of(ticker.pid), start="SELECT trace_start()")
    assert trace.rows == [("ticker",)]
    assert before < trace.start[0][0] < time.clock_gettime_ns(time.CLOCK_BOOTTIME)


def test_arguments_stay_out_of_the_trace_by_default():
    with recording("--no-compress", "--", "sh", "-c", "sleep 0.1; : hunter2", stop=None):
        pass
    contents = open(TRACE, "rb").read()
    assert b"sleep" in contents and b"hunter2" not in contents
