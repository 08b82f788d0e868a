"""The claims for which the system tests must excuse gaps. These kernels leave none."""

import pytest

from gaps import assert_run_queue_time_is_schedstats, assert_states_are_the_trace_processors
from guests import START, guest, on_each_kernel
from oracle import checked_query, query
from support import COUNT_GAPS, TRACE, parse_threads, report, tids, time_on_cpu_until


@on_each_kernel
def test_a_snapshot_has_every_switch_state_wakeup_and_end(kernel):
    """The emulated CPUs take turns on one clock. A turn of the other that falls inside a switch is in the trace and
    not on the task clock, so the daemon and the timed threads share one CPU.
    """
    output = guest(
        "taskset -p 2 $$ >/dev/null\n"
        + START.format("")
        + """
        workload mixed; taskset -p 3 $$ >/dev/null; workload states; workload wakeups 40; workload bounce 50
        workload short-threads 30; workload exec-from-thread; sleep 1
        schedscope snapshot --socket /tmp/control; kill $daemon; wait $daemon""",
        kernel,
    )
    *threads, execer, burner = parse_threads(output)
    roles = {thread.role: thread for thread in threads}
    spawners = tids(thread for thread in threads if thread.role == "spawner")
    of = "FROM {} JOIN thread USING (utid) WHERE tid = {}".format
    trace = checked_query(
        TRACE,
        gaps=COUNT_GAPS,
        switches=" UNION ALL ".join(
            f"SELECT count(*) {of('sched', thread.tid)} AND ts + dur < {thread.time}" for thread in threads
        ),
        timed=f"SELECT sum(irq_context) {of('thread_state', roles['timed'].tid)} AND ts < {roles['timed'].time}",
        ended=f"SELECT count(*), count(thread.end_ts) FROM thread JOIN process USING (upid) WHERE pid IN ({spawners})",
        execed=f"SELECT count(end_ts) FROM thread WHERE tid IN ({execer.tid}, {burner.tid})",
    )
    assert trace.gaps == [(0,)] and report("summary")["left_out"] == {}
    assert trace.switches == [(thread.switches,) for thread in threads]
    assert trace.timed == [(40,)] and trace.ended == [(310, 310)] and trace.execed == [(2,)]
    assert_states_are_the_trace_processors(threads)
    for worker in threads[:6]:
        [(ran,)] = query(TRACE, ns=time_on_cpu_until(worker)).ns
        assert ran == pytest.approx(worker.on_cpu_ns, rel=0.02)
        assert_run_queue_time_is_schedstats(worker)
