"""The trace against the kernel's counters and Perfetto's own collector, as the trace processor reads it."""

import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from gaps import assert_time_on_cpu, record_without_gaps, record_workload_without_gaps
from oracle import checked_query, query
from support import (
    COUNT_SWITCHES,
    MS,
    SANITIZED,
    SCHEDSCOPE,
    TRACE,
    WORKLOAD,
    background,
    output_of,
    parse_threads,
    perfetto_recording,
    recording,
    report,
    tids,
    time_on_cpu_until,
    workload,
)

pytestmark = pytest.mark.quiet


def slices_until(thread):
    """The thread's turns on a CPU that had ended when it read its counters."""
    return f"FROM sched JOIN thread USING (utid) WHERE tid = {thread.tid} AND dur >= 0 AND ts + dur < {thread.time}"


def union(queries):
    return " UNION ALL ".join(queries)


def machine_switches():
    return int(re.search(r"^ctxt (\d+)", Path("/proc/stat").read_text(), re.M)[1])


@pytest.mark.parametrize("program, flags", [(SCHEDSCOPE, []), (SANITIZED, ["--no-compress"])])
def test_switch_counts_and_cpu_time_are_the_kernels(program, flags):
    with recording(*flags, program=program) as recorder:
        workers = workload("mixed")
        bouncers = workload("bounce", 300)
    threads = workers + bouncers
    trace = checked_query(
        TRACE,
        counts=union(f"SELECT count(*) {slices_until(thread)}" for thread in threads),
        cpu=union(map(time_on_cpu_until, workers)),
        total=COUNT_SWITCHES,
        open="SELECT count(*) = count(DISTINCT cpu) AND sum(ts = trace_start()) = count(*) FROM sched "
        "WHERE id IN (SELECT min(id) FROM sched GROUP BY cpu)",
    )
    assert trace.counts == [(thread.switches,) for thread in threads]
    assert min(thread.switches for thread in bouncers) > 1000
    for thread, (cpu_ns,) in zip(workers, trace.cpu):
        assert_time_on_cpu(cpu_ns, [thread])
    assert trace.total == [(recorder.switches,)]
    assert trace.open == [(1,)]


def test_states_are_those_of_perfettos_collector():
    def scene():
        Path("theirs").unlink(missing_ok=True)
        with perfetto_recording("theirs"), recording():
            threads = workload("states")
            time.sleep(0.2)  # Perfetto's collector drains every 100 ms.
        return threads

    threads = record_without_gaps(scene)
    sql = f"""SELECT tid, cpu, end_state, priority FROM sched JOIN thread USING (utid)
              WHERE tid IN ({tids(threads)}) ORDER BY tid, ts"""
    ours = checked_query(TRACE, rows=sql).rows
    assert ours == query("theirs", rows=sql).rows
    assert {row[2] for row in ours} >= {"R", "R+", "S", "D", "T", "X", "Z"}


def test_wakeups_carry_their_waker_and_interrupt_context():
    threads = {thread.role: thread.tid for thread in record_workload_without_gaps("wakeups", 40)}
    wakeups = """SELECT irq_context, waker.tid FROM thread_state s JOIN thread USING (utid)
                 JOIN thread waker ON waker.utid = s.waker_utid WHERE thread.tid = {}"""
    trace = checked_query(TRACE, timed=wakeups.format(threads["timed"]), piped=wakeups.format(threads["piped"]))
    assert sum(irq for irq, _ in trace.timed) >= 40
    assert trace.piped.count((0, threads["timed"])) >= 35


def test_migrations_and_io_waits_are_recorded():
    with recording():
        with background(
            "taskset",
            "-c",
            "0",
            "taskset",
            "-c",
            "1",
            "dd",
            "if=/dev/zero",
            f"of={SCHEDSCOPE}.io",
            "bs=64k",
            "count=20",
            "oflag=direct,dsync",
            "status=none",
        ) as process:
            assert process.wait() == 0
    Path(f"{SCHEDSCOPE}.io").unlink()
    trace = checked_query(
        TRACE,
        moves=f"""SELECT extract_arg(arg_set_id, 'orig_cpu'), extract_arg(arg_set_id, 'dest_cpu') FROM ftrace_event
                  WHERE name = 'sched_migrate_task' AND extract_arg(arg_set_id, 'pid') = {process.pid} ORDER BY ts""",
        io=f"SELECT state FROM thread_state JOIN thread USING (utid) WHERE tid = {process.pid} AND io_wait",
    )
    assert trace.moves[-1] == (0, 1)
    assert set(trace.io) == {("D",)}


def test_a_thread_that_never_switches_is_shown_running_throughout():
    for _ in range(5):  # The kernel may interrupt even a real-time thread.
        with background(WORKLOAD, "hog", 500, stdout=subprocess.PIPE) as hog:
            hog.stdout.readline()
            output_of("taskset", "-c", "0", SCHEDSCOPE, "record", "-t", "50ms")
        rows = checked_query(
            TRACE,
            rows="""SELECT tid, name, ts - trace_start(), dur, priority
                                            FROM sched JOIN thread USING (utid) WHERE cpu = 1""",
        ).rows
        if len(rows) == 1:
            break
    assert rows == [(hog.pid, "hog", 0, -1, 49)]


def test_a_stopped_reader_leaves_a_gap_that_is_drawn_and_counted():
    outer_start = machine_switches()
    with recording("-b", "512K") as recorder:
        inner_start = machine_switches()
        with background(WORKLOAD, "bounce", 3000, stdout=subprocess.PIPE) as bounce:
            time.sleep(0.3)
            recorder.send_signal(signal.SIGSTOP)
            time.sleep(1.5)
            spawners = workload("short-threads", 5)
            time.sleep(0.5)
            recorder.send_signal(signal.SIGCONT)
            bouncers = parse_threads(bounce.stdout.read())
        inner = machine_switches() - inner_start
    outer = machine_switches() - outer_start
    trace = checked_query(
        TRACE,
        allow_loss=True,
        gap="SELECT max(dur) FROM sched JOIN thread USING (utid) WHERE name = '[lost]' AND cpu = 1",
        longest=f"SELECT max(dur) FROM sched JOIN thread USING (utid) WHERE tid IN ({tids(bouncers)})",
        counted="""SELECT sum(extract_arg(arg_set_id, 'switches')), sum(extract_arg(arg_set_id, 'events'))
                   FROM ftrace_event WHERE name = 'schedscope_lost'""",
        dropped="SELECT sum(value) FROM stats WHERE name = 'ftrace_cpu_dropped_events_delta'",
        names=f"""SELECT count(*) FROM thread JOIN process USING (upid) WHERE pid IN ({tids(spawners)})
                  AND thread.name GLOB 'short-*' AND process.name GLOB 'spawner-*'""",
    )
    # Some kernels leave a few switches unreported, though fewer than a block holds. The guests' count is exact.
    assert inner - 128 <= recorder.switches + recorder.lost_switches <= outer
    assert trace.counted == [(recorder.lost_switches, trace.dropped[0][0])]
    assert trace.gap[0][0] > 1000 * MS > trace.longest[0][0]
    assert trace.names == [(50,)]
    assert "record again with -b" in recorder.messages


def test_a_32_bit_call_does_not_get_the_name_of_another():
    with recording("-e", "syscalls", "--comm", "workload"):
        [sleeper] = workload("sleep-32", 50)
    [sleep, *_] = report("why", "--sleeps", "--all", "--tid", sleeper.tid)["waits"]
    assert [activity["name"] for activity in sleep["activities"]] == ["162 (32-bit)"]
    assert not checked_query(TRACE, wrong="SELECT id FROM slice WHERE name = 'sys_sync'").wrong


@pytest.mark.parametrize("length", [254, 255, 256, 4095])
def test_the_path_of_an_exec_is_whole(length):
    path = "/" * (length - len("bin/true")) + "bin/true"
    with recording(), background(path) as child:
        child.wait()
    query = f"""SELECT extract_arg(arg_set_id, 'filename') FROM ftrace_event
                WHERE name = 'sched_process_exec' AND extract_arg(arg_set_id, 'pid') = {child.pid}"""
    assert checked_query(TRACE, paths=query).paths == [(path,)]
