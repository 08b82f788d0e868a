"""What needs another kernel, or a machine that we may change and look into."""

import re

import pytest

from oracle import TOOLS, checked_query, query
from support import CACHE, KERNELS, MS, TRACE, guest, output_of, parse_threads, report


@pytest.mark.parametrize("kernel", KERNELS)
def test_one_binary_is_right_on_each_kernel(kernel):
    output = guest(
        """
        cd /sys/fs/cgroup; echo +cpu >cgroup.subtree_control; mkdir limited
        echo '20000 100000' >limited/cpu.max; cd /out
        schedscope record -- sh -c 'workload wakeups 20; workload states; workload convoy
            (echo 0 >/sys/fs/cgroup/limited/cgroup.procs; exec taskset 2 workload burn 400)'
        cat /sys/fs/cgroup/limited/cpu.stat""",
        kernel,
    )
    threads = {thread.role: thread for thread in parse_threads(output)}
    of = "FROM {} JOIN thread USING (utid) WHERE tid = {}".format
    trace = checked_query(
        TRACE,
        switches=f"SELECT count(*) {of('sched', threads['worker'].tid)} AND ts + dur < {threads['worker'].time}",
        states="SELECT DISTINCT end_state FROM sched",
        timed=f"SELECT sum(irq_context) {of('thread_state', threads['timed'].tid)}",
        piped=f"SELECT sum(irq_context) {of('thread_state', threads['piped'].tid)}",
        throttled="""SELECT sum(extract_arg(arg_set_id, 'throttled_ns')) FROM ftrace_event
                     WHERE name = 'schedscope_throttled' """,
    )
    assert trace.switches == [(threads["worker"].switches,)]
    assert {state for state, in trace.states} >= {"R", "R+", "S", "D", "T", "I", "X", "Z"}
    assert trace.timed[0][0] >= 20 and trace.piped == [(0,)]

    throttled_ns = int(re.search(r"throttled_usec (\d+)", output)[1]) * 1000
    [burner] = report("why", "--tid", threads["burner"].tid)["threads"]
    assert trace.throttled[0][0] == pytest.approx(throttled_ns, rel=0.15)
    assert burner["breakdown"]["throttled"] == pytest.approx(throttled_ns, rel=0.15)
    assert (burner["cause"], burner["cgroup"]) == ("throttled", "/limited")
    groups = {group["cgroup"]: group for group in report("summary", "--by", "cgroup")["groups"]}
    assert groups["/limited"]["threads"] == 1 and groups["/limited"]["running_ns"] > 400 * MS
    sleeps = report("why", "--sleeps", "--all", "--comm", "queuer")["waits"]
    assert {"thread" if kernel == "5.10" else "lock", "timer"} <= {sleep["cause"] for sleep in sleeps}


def test_on_an_idle_machine_nobody_is_blamed():
    [ticker] = parse_threads(guest("sleep 2; taskset 1 schedscope record -- workload ticker 300"))
    waits = report("why", "--tid", ticker.tid, "--from", "200ms")["waits"]
    blamed = [wait for wait in waits if wait["blame"]]
    assert len(waits) > 100 and len(blamed) < len(waits) / 20  # The kernel's own threads do run at times.
    assert sum(wait["cause"] == "wake-from-idle" for wait in waits) > 0.8 * len(waits)
    assert all(holder["tid"] > 0 for wait in blamed for holder in wait["blame"])


def test_kernel_threads_have_the_states_that_perfettos_collector_gives_them():
    output_of(TOOLS / "perfetto-record", "--install")
    guest(
        """
        peer=/opt/perfetto-peer/usr; libs=$peer/lib/x86_64-linux-gnu
        run="$libs/ld-linux-x86-64.so.2 --library-path $libs:$peer/lib/perfetto"
        export PERFETTO_PRODUCER_SOCK_NAME=/tmp/producer PERFETTO_CONSUMER_SOCK_NAME=/tmp/consumer
        $run $peer/sbin/traced &
        until [ -S /tmp/consumer ]; do sleep 0.1; done
        $run $peer/sbin/traced_probes &
        $run $peer/bin/perfetto --txt -c /opt/tools/sched.pbtxt -o theirs &
        client=$!
        until grep -q sched_switch /sys/kernel/tracing/set_event; do sleep 0.1; done
        sleep 2; schedscope record -- workload states; sleep 1
        kill $client; wait $client""",
        directories=[CACHE / "perfetto-peer", TOOLS],
    )
    turns = """SELECT tid, cpu, end_state FROM sched JOIN thread USING (utid)
               WHERE ts > {0} AND dur >= 0 AND ts + dur < {1} ORDER BY cpu, ts"""
    ours = checked_query(
        TRACE, rows=turns.format("trace_start()", "trace_end()"), bounds="SELECT trace_start(), trace_end()"
    )
    theirs = query("theirs", rows=turns.format(ours.bounds[0][0] - 100 * MS, ours.bounds[0][1] + 100 * MS))
    for cpu in 0, 1:
        ours_text, theirs_text = ("".join(str(row) for row in trace.rows if row[1] == cpu) for trace in (ours, theirs))
        assert ours_text in theirs_text
    assert "I" in {row[2] for row in ours.rows}


def test_command_lines_are_recorded_on_request():
    guest(
        """
        sleep 1001 &
        sleep 0.5
        schedscope record --cmdline -- sh -c 'workload burn 1; (sleep 0.1; true); true'"""
    )
    cmdlines = [row[0] for row in checked_query(TRACE, rows="SELECT cmdline FROM process").rows]
    assert {"sleep 1001", "workload burn 1", "kthreadd"} <= set(cmdlines)
    assert cmdlines.count("sh -c workload burn 1; (sleep 0.1; true); true") >= 2  # The subshell inherits it.


def test_cpus_that_are_offline_or_come_online():
    output = guest(
        """
        cpus=/sys/devices/system/cpu; echo 0 >$cpus/cpu1/online; echo 0 >$cpus/cpu3/online
        schedscope record -- sh -c "echo 1 >$cpus/cpu3/online; taskset 8 workload burn 20; echo 0 >$cpus/cpu2/online"
        """,
        cpus=4,
    )
    [burner] = parse_threads(output)
    trace = checked_query(
        TRACE,
        cpus="SELECT DISTINCT cpu FROM sched ORDER BY cpu",
        ran=f"SELECT sum(dur) FROM sched JOIN thread USING (utid) WHERE tid = {burner.tid} AND cpu = 3",
    )
    assert trace.cpus == [(0,), (2,), (3,)]
    assert trace.ran[0][0] >= 19 * MS
