"""Triggers, in the daemon and in `record`."""

import contextlib
import os
import re
import signal
import subprocess
import time

import pytest

from daemons import await_files, daemon, files, log, snapshot, status
from oracle import checked_query
from support import (
    MS,
    SANITIZED,
    TRACE,
    WORKLOAD,
    assert_one_message,
    background,
    output_of,
    parse_threads,
    recording,
    report,
    run,
    stall_until,
    wait_until,
    workload,
)


@contextlib.contextmanager
def ticking():
    with background(WORKLOAD, "ticker", 100_000, stdout=subprocess.PIPE) as ticker:
        ticker.stdout.readline()
        yield ticker


def await_events_until_now():
    """A snapshot reaches the moment of its request, so by then the daemon has judged all that came before."""
    snapshot("-o", "/dev/null")


def test_a_stall_is_logged_marked_and_saved_with_its_aftermath():
    spec = "latency>60ms,comm=tick*"
    with ticking() as ticker, daemon("--trigger", spec, "--window", "1s", "--after", "700ms"):
        wait_until(lambda: status()["uptime_ns"] > 1500 * MS)
        hog = stall_until(lambda: "Trigger:" in log())
        [path] = await_files("snapshot")
        stall_until(lambda: status()["triggers"][0]["suppressed"])
        trigger = status()["triggers"][0]
    assert (trigger["spec"], trigger["fired"], trigger["suppressed"]) == (spec, 1, 1) and files("snapshot") == [path]
    assert re.search(
        rf"ticker {ticker.pid} waited \S+ ms on CPU 1. Cause: realtime. hog {hog.tid} \(real-time 50\)", log()
    )

    why = report("why", path, "--tid", ticker.pid)
    [mark], wait = why["triggers"], why["waits"][0]
    assert (mark["tid"], mark["text"]) == (ticker.pid, trigger["last"])
    assert [mark["start_ns"], mark["duration_ns"]] == pytest.approx([wait["start_ns"], wait["duration_ns"]], abs=100)
    end = mark["start_ns"] + mark["duration_ns"]
    assert end >= 1000 * MS and why["duration_ns"] - end == pytest.approx(700 * MS, abs=MS)
    output_of(SANITIZED, "export", path, "-o", "copy.pftrace")
    for each in path, "copy.pftrace":
        marks = checked_query(each, rows="SELECT dur, name FROM slice ORDER BY dur").rows
        assert marks == [(0, mark["text"]), (mark["duration_ns"], mark["text"])]


def test_a_wait_that_has_not_ended_fires_once():
    with ticking() as ticker, daemon("--trigger", f"latency>100ms,pid={ticker.pid}", "--after", 0, "--cooldown", 0):
        await_events_until_now()
        workload("hog", 900)
        await_events_until_now()
    assert re.findall(r"ticker \d+ (has waited|waited) .* Cause: realtime. hog", log()) == ["has waited"]
    [path] = files("snapshot")
    assert report("why", path, "--tid", ticker.pid)["waits"][0]["unfinished"]
    checked_query(path)


def test_blocks_sleeps_and_tracepoints_fire():
    specs = "blocked>80ms,comm=stuck", "sleep>30ms,comm=request", "event:signal_generate,comm=workload"
    flags = [part for spec in specs for part in ("--trigger", spec)]
    with daemon(*flags, "--after", 0, "--cooldown", 0, "--window", "300ms"):
        workload("stuck", 20)
        with background(WORKLOAD, "stuck", 60_000, stdout=subprocess.PIPE) as process:
            [stuck] = parse_threads(process.stdout.readline())
            wait_until(lambda: status()["snapshots_written"])
        threads = {thread.role: thread.tid for thread in workload("inversion")}
        workload("states")
    assert re.findall(r"stuck (\d+) has been blocked .* so far", log()) == [str(stuck.tid)]
    assert re.search(
        rf"request {threads['request']} slept .* on a lock, until flusher {threads['flusher']} woke", log()
    )
    assert re.search(r"signal_generate fired on CPU \d, for workload", log())
    checked_query(files("snapshot")[0])


def test_a_filter_on_the_tracepoint_narrows_its_trigger():
    flags = "-e", "signal/signal_generate", "--filter", "sig == 40", "--trigger", "signal:signal_generate"
    with recording(*flags, "--after", 0, program=SANITIZED, stop=None):
        for number in 39, 40:
            with background("sleep", 60) as sleeper:
                sent = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
                sleeper.send_signal(number)
    summary = report("summary")
    [trigger] = summary["triggers"]
    assert summary["trace_start_ns"] + trigger["start_ns"] > sent
    assert_one_message(run(SANITIZED, "record", *flags[:4], "--trigger", "event:signal_delive"), 2, "did you mean")


@pytest.mark.parametrize("subject", ["signal_deliver", "signal/*"])
def test_a_filter_does_not_keep_a_trigger_from_other_tracepoints(subject):
    flags = "-e", "signal/signal_generate", "--filter", "sig == 40", "--trigger", f"event:{subject},pid={os.getpid()}"
    previous = signal.signal(39, lambda *_: None)
    with recording(*flags, "--after", "100ms", program=SANITIZED, stop=None) as recorder:
        signal.raise_signal(39)
    signal.signal(39, previous)
    assert set(re.findall(r"(signal_\w+) fired", recorder.messages)) == {"signal_deliver"}


def test_record_waits_for_stalls_and_then_ends():
    flags = "--trigger", "latency>60ms,comm=ticker", "--after", "100ms", "--count", 2
    with ticking() as ticker, recording(*flags, program=SANITIZED, stop=None) as recorder:
        for path in TRACE, "trace-2.pftrace":
            time.sleep(0.1)
            stall_until(lambda: os.path.exists(path))
    assert recorder.messages.count("the trigger is marked at") == 2 and f"--tid {ticker.pid}" in recorder.messages
    assert [len(report("why", path)["triggers"]) for path in (TRACE, "trace-2.pftrace")] == [1, 2]


def test_record_writes_nothing_unless_a_trigger_fires_but_saves_a_plain_window():
    done = run(SANITIZED, "record", "--trigger", "latency>10s,comm=none", "--", "sh", "-c", "exit 3")
    assert done.returncode == 3 and "No trigger fired" in done.stderr and not os.listdir()
    with recording("--window", "500ms", program=SANITIZED, stop=signal.SIGTERM):
        time.sleep(2)
        [burner] = workload("burn", 20)
    assert 500 * MS <= report("summary", "--tid", burner.tid)["duration_ns"] < 1200 * MS
    checked_query(TRACE)


@pytest.mark.parametrize(
    "flags, phrase",
    [
        (["--trigger", "latency"], "quote it"),
        (["--trigger", "latancy>1s"], "did you mean 'latency'"),
        (["--trigger", "latency>20"], "unit"),
        (["--trigger", "latency>0"], "zero"),
        (["--trigger", "sleep>1s"], "whose sleep"),
        (["--trigger", "blocked>1s,pid=x"], "pid takes"),
        (["--trigger", "event:sched/sched_switch"], "cannot be triggers"),
        (["--trigger", "event:signal/signal_generat"], "did you mean"),
        (["--trigger", "x" * 5000], "limit"),
        (["--after", "1s"], "goes with --trigger"),
        (["--window", "1s", "-s", "1M"], "--memory"),
    ],
)
def test_a_bad_trigger_is_refused(flags, phrase):
    assert_one_message(run(SANITIZED, "record", *flags), 2, phrase)
    assert not os.listdir()
