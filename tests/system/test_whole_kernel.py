"""Every tracepoint at once. The kernel takes minutes to let go of them, so this file's name sorts last."""

import subprocess
import time

import pytest

from ftrace import perf_counts
from oracle import checked_query
from support import SCHEDSCOPE, TRACE, WORKLOAD, output_of, recording, workload


@pytest.mark.slow
def test_every_tracepoint_at_once_imports_and_takes_nothing_from_perf():
    events = output_of(SCHEDSCOPE, "list").splitlines()
    counted = (
        "-e",
        "syscalls:sys_enter_getpriority,signal:signal_generate",
        "-e",
        "raw_syscalls:sys_exit",
        "--filter",
        "id == 140",
    )
    # Markers are left out, since they are other programs' memory.
    with recording("-e", "all,!ftrace/print", "-b", "256M") as recorder:
        start = time.monotonic()
        counts = perf_counts(counted, "sh", "-c", f"{WORKLOAD} calls 5000; exec {WORKLOAD} signals 300")
        begin, _ = workload("assorted", 20)
        time.sleep(max(0, start + 1 - time.monotonic()))
    assert counts == [5000, 300, 5000]
    assert "left out" not in recorder.messages and recorder.lost_switches == 0 and len(events) > 1000
    trace = checked_query(
        TRACE,
        True,
        names="SELECT count(DISTINCT name) FROM ftrace_event",
        locks=f"""SELECT count(*) FROM ftrace_event e JOIN thread USING (utid)
                  WHERE tid = {begin.tid} AND e.name = 'sys_enter_flock'""",
    )
    assert trace.names[0][0] > 200 and trace.locks == [(20,)]
    subprocess.run([SCHEDSCOPE, "export", "-o", "all.json"], check=True)
