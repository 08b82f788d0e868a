"""Trouble planted in real programs. The first finding must name it, and agree with the program's own clock."""

import json
import os
import re
import tempfile
from pathlib import Path
from subprocess import PIPE

import pytest

from answers import WAITS_FOR_A_CPU, assert_near_clock, await_sleep_in, build_delays, near, record, record_for, why
from oracle import query
from services import FAVOURED, PYTHON, SUBJECTS
from support import MS, TRACE, background, output_of, recording, wait_until

pytestmark = pytest.mark.quiet


def numbers(text):
    return map(int, text.split())


def test_a_sleep_blocks_an_asyncio_loop():
    output_of(*PYTHON, "-c", "import asyncio")  # Its files must be cached.
    pid, blocked_ns = numbers(record(*PYTHON, SUBJECTS / "blocked_loop.py"))
    first = why("-p", pid).first
    assert (first.cause, first.count, first.idle, first.stall) == ("timer", 2, False, True)
    assert "blocked its event loop" in first.text
    assert first.ns == near(blocked_ns)


def test_a_python_thread_is_starved_by_the_gil():
    pid, holder, starved, late_ns = numbers(record(*PYTHON, SUBJECTS / "starved_thread.py"))
    for answer in why("-p", pid), why("--tid", starved):
        first = answer.first
        assert (first.cause, first.idle) == ("condition", False) and "GIL" in first.text
        assert (first.culprits[0].tid, first.culprits[0].cause) == (holder, "running")
        assert_near_clock(answer.budget, first.ns, late_ns, WAITS_FOR_A_CPU)


def test_python_threads_that_compute_wait_for_the_gil_whenever_they_do_not_run():
    pid, off_cpu_ns = numbers(record(*PYTHON, SUBJECTS / "gil_turns.py"))
    answer = why("-p", pid)
    assert "GIL" in answer.first.text and answer.first.culprits[0].cause == "running"
    assert_near_clock(answer.budget, answer.first.ns, off_cpu_ns, WAITS_FOR_A_CPU)


def test_nodes_thread_pool_is_full():
    hash_with = "node", SUBJECTS / "full_pool.js"
    output_of(*FAVOURED, *hash_with, 1)  # Its files must be cached.
    pid, full_ns = numbers(record(*hash_with, 150_000))
    first = why("-p", pid).first
    assert (first.cause, vars(first).get("pool"), first.idle) == ("running", 4, False)
    assert first.ns == near(full_ns)


def test_the_first_stage_of_a_pipeline_waits_for_the_last():
    stages = json.loads(record(*PYTHON, SUBJECTS / "pipeline.py"))
    (seq, _), _, _, (xz, xz_ns) = stages
    first = why("-p", seq).first
    assert (first.cause, first.idle) == ("pipe", False)
    assert (first.culprits[0].pid, first.culprits[0].cause) == (xz, "running")
    assert first.culprits[0].ns == near(xz_ns)
    for pid, cpu_ns in stages:
        budget = why("-p", pid).budget
        # The kernel's clock stands still in a preempting wakeup, so the woken thread gets part of that short wait.
        waits = f"FROM thread_state JOIN thread USING (utid) WHERE tid = {pid} AND state = 'R'"
        [(budget.handover,)] = query(TRACE, ns=f"SELECT coalesce(sum(dur), 0) {waits} AND dur BETWEEN 0 AND 5e4").ns
        assert_near_clock(budget, budget.running, cpu_ns, also=["irq", "unknown", "handover"])


def test_cyclictest_wakes_late_behind_a_timer_storm():
    measure = "cyclictest", "--default-system", "--quiet", "--affinity=1", "--priority=50", "--interval=2000"
    with background("taskset", "-c", 1, build_delays(), "timer-storm", stdin=PIPE, stdout=PIPE) as storm:
        assert storm.stdout.readline() == "ready\n"
        with recording("-p", os.getpid()), background(*measure, "--duration=60", stdout=PIPE) as cyclictest:
            wait_until(lambda: len(os.listdir(f"/proc/{cyclictest.pid}/task")) == 2)
            print(file=storm.stdin, flush=True)
            assert storm.stdout.readline() == "done\n"
            cyclictest.terminate()
            tid, most_us = re.search(r"\( *(\d+)\).*Max: *(\d+)", cyclictest.communicate()[0]).groups()
    answer = why("--tid", tid)
    first = answer.first
    assert (first.cause, first.object, first.culprits[0].cause) == ("timer-late", "CPU 1", "irq")
    # Once in a while a storm begins just after the wakeup, and that may be the longest.
    delays = [finding.worst.duration_ns for finding in answer.findings if finding.cause in ("timer-late", "irq")]
    assert max(delays) == near(int(most_us) * 1000)


def test_reads_through_io_uring_wait_for_the_disk():
    with tempfile.NamedTemporaryFile(dir="/var/tmp") as file:
        output_of("dd", "if=/dev/urandom", f"of={file.name}", "bs=4M", "count=1", "conv=fsync")
        pid, waited_ns = numbers(record(build_delays(), "read-by-ring", file.name))
        device = os.stat(file.name).st_dev
    answer = why("-p", pid)
    first = answer.first
    assert (first.cause, first.syscall, first.idle) == ("io", "io_uring_enter", False)
    assert first.object.split()[-1] in Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}").resolve().parts
    assert_near_clock(answer.budget, first.ns, waited_ns)


def test_a_job_has_hung_on_a_file_lock_since_before_the_recording():
    with background("flock", "job.lock", "sh", "-c", "echo; sleep 600", stdout=PIPE) as holder:
        holder.stdout.readline()
        with background("flock", "job.lock", "true") as waiter:
            await_sleep_in(waiter.pid, "lock")
            record_for("500ms", waiter.pid)
    first = why("-p", waiter.pid).first
    assert (first.cause, first.syscall, first.count, first.idle) == ("lock", "flock", 1, False)
    assert first.object.startswith(str(Path("job.lock").resolve()))
    assert first.ns == near(500 * MS)
