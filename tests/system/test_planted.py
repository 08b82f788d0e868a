"""Real stalls whose cause we know, and the reports' totals against other judges."""

import re
import socket
import subprocess

import pytest

from answers import widest_prose
from gaps import (
    assert_run_queue_time_is_schedstats,
    assert_states_are_the_trace_processors,
    record_without_gaps,
    record_workload_without_gaps,
)
from oracle import TOOLS, checked_query
from support import (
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
    run,
    wait_until,
    workload,
)

pytestmark = pytest.mark.quiet


def text(*arguments):
    shown = output_of(SANITIZED, "report", *arguments)
    assert widest_prose(shown) <= 100
    return shown


def test_a_bursty_job_beside_redis():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with background(
        "taskset",
        "-c",
        "1",
        "redis-server",
        "--bind",
        "127.0.0.1",
        "--port",
        port,
        "--save",
        "",
        stdout=subprocess.DEVNULL,
    ) as redis:
        wait_until(lambda: run("redis-cli", "-h", "127.0.0.1", "-p", port, "ping").stdout == "PONG\n")
        with background(
            "taskset",
            "-c",
            "0",
            "redis-benchmark",
            "-h",
            "127.0.0.1",
            "-p",
            port,
            "-t",
            "get",
            "-c",
            "2",
            "-n",
            "2000000",
            stdout=subprocess.DEVNULL,
        ), recording() as recorder:
            workload("batch", 5)
    why = report("why", "--tid", redis.pid)
    [thread] = why["threads"]
    assert (thread["cause"], thread["blame"][0]["comm"]) == ("contention", "batch-job")
    assert thread["blame"][0]["ns"] > 0.8 * thread["long_wait_ns"] and thread["blame"][0]["threads"] > 4
    assert all(sum(wait["breakdown"].values()) == wait["duration_ns"] for wait in why["waits"])
    assert re.search(
        r"CPU 0 was idle for \d+% of that wait, but redis-server may run only on CPU 1",
        text("why", "--comm", "redis-*"),
    )
    [latency] = report("latency", "--tid", redis.pid)["threads"]
    assert (latency["max_ns"], latency["worst_start_ns"]) == (
        why["waits"][0]["duration_ns"],
        why["waits"][0]["start_ns"],
    )
    assert latency["p50_ns"] < MS < latency["max_ns"]

    # The live summary comes from the same model.
    live = re.search(rf"redis-server {redis.pid} +([\d,]+) .* batch-job \(", recorder.messages)
    assert int(live[1].replace(",", "")) == thread["long_waits"]
    assert "Next: schedscope report why trace.pftrace\n" in recorder.messages
    for arguments in ["summary", "--all"], ["latency", "--by", "process"], ["why"], ["why", "--sleeps"]:
        assert text(*arguments)


def test_the_closing_summary_counts_only_waits_that_the_trace_holds():
    spin = ("taskset", "-c", "1", "sh", "-c", "while :; do :; done")
    with background(*spin) as first, background(*spin) as second:
        both = f"{first.pid},{second.pid}"
        # One of the two is always waiting, but the recorder does not always hear that wait begin.
        for _ in range(8):
            messages = run("taskset", "-c", "0", SCHEDSCOPE, "record", "-t", "100ms", "-p", both).stderr
            live = dict(re.findall(rf" sh ({first.pid}|{second.pid}) +(\d+) ", messages))
            assert live
            for tid, waits in live.items():
                assert [thread["long_waits"] for thread in report("why", "--tid", tid)["threads"]] == [int(waits)]


def test_a_real_time_hog():
    def scene():
        with recording(), background(WORKLOAD, "ticker", 100_000, stdout=subprocess.PIPE) as ticker:
            threads = parse_threads(ticker.stdout.readline()) + workload("hog", 100)
            output_of("taskset", "-c", "1", "sleep", "0.01")  # Meanwhile the ticker gets the CPU again.
        return threads

    _, hog, _ = record_without_gaps(scene)
    worst = report("why", "--comm", "ticker")["waits"][0]
    assert (worst["cause"], worst["cpu"], worst["blame"][0]["tid"]) == ("realtime", 1, hog.tid)
    assert worst["duration_ns"] > 40 * MS
    assert f"hog {hog.tid} (real-time 50)" in text("why", "--comm", "ticker")


def test_a_culprit_with_the_waiters_own_name_is_told_apart():
    spin = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done"
    with recording():
        parent, child = output_of("taskset", "-c", "1", "sh", "-c", f"({spin}) & echo $$ $!; {spin}; wait").split()
    shown = text("why", "--tid", parent)
    assert re.search(rf"[\d.]+ ms +\d+%  sh {child} \(its child, nice -?\d+\) held the CPU", shown)
    assert f"sh {parent} (nice " in text("why", "--tid", child)


def burn_beside(sender):
    with background(WORKLOAD, sender, 60_000, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        return parse_threads(output_of("taskset", "-c", "1", WORKLOAD, "burn", 100))[0]


def test_interrupts():
    with recording(), recording("-o", "blind", "--no-interrupts"):
        burner = burn_beside("softirq-storm")
    assert report("why", "--tid", burner.tid)["threads"][0]["cause"] == "irq"
    assert report("why", "blind", "--tid", burner.tid)["threads"][0]["cause"] == "contention"
    assert "--no-interrupts" in text("why", "blind", "--tid", burner.tid)


def test_only_the_handlers_own_time_is_irq():
    with recording(), recording("-o", "exact", "-e", "irq", "-b", "64M"):
        burner = burn_beside("spin-and-send")
    [thread] = report("why", "--tid", burner.tid)["threads"]
    # The kernel skips a tracepoint that fires inside another BPF program. Among thousands, a few do not matter.
    counts = report("summary", "exact")
    assert counts["lost_events"] == 0 and counts["lost_tracepoints"] < 100
    [(handlers,)] = checked_query(
        "exact",
        allow_loss=True,
        ns=f"""SELECT sum(s.dur) FROM slice s JOIN cpu_track t ON t.id = s.track_id
               JOIN (SELECT ts, dur FROM thread_state JOIN thread USING (utid)
                     WHERE tid = {burner.tid} AND state GLOB 'R*' AND state != 'Running' AND dur > 1e6) w
               ON s.ts BETWEEN w.ts AND w.ts + w.dur WHERE t.cpu = 1 AND s.depth = 0""",
    ).ns
    # Each recorder's clock readings enclose more or fewer of the other handlers on those tracepoints.
    assert thread["cause"] == "contention" and handlers / 2 < thread["breakdown"]["irq"] < 2 * handlers


def test_a_priority_inversion():
    threads = {thread.role: thread.tid for thread in record_workload_without_gaps("inversion")}
    [stall] = [sleep for sleep in report("why", "--sleeps", "--comm", "request")["waits"] if sleep["cause"] == "lock"]
    assert stall["pattern"] == "priority-inversion" and stall["duration_ns"] > 40 * MS
    assert [(link["tid"], link["late"]) for link in stall["chain"]] == [(threads["flusher"], True)]
    assert stall["blame"][0]["tid"] == threads["compressor"] and stall["blame"][0]["ns"] > 35 * MS
    assert "Cause: priority inversion" in text("why", "--sleeps", "--comm", "request").split("\n\n")[0]
    assert f"priority inversion: flusher {threads['flusher']} " in text("why", "--comm", "request", "--min", "20ms")


def test_a_lock_convoy():
    holder = record_workload_without_gaps("convoy")[-1]
    worst = report("why", "--sleeps", "--comm", "queuer")["waits"][0]
    assert (worst["cause"], worst["pattern"]) == ("lock", "lock-convoy")
    assert [link["on_same_lock"] for link in worst["chain"]] == [True] * 4 + [False]
    assert [link["tid"] for link in worst["chain"] if link["late"]] == [holder.tid]


def test_timers_and_io_are_not_credited_to_the_thread_they_interrupt():
    with recording(), background("taskset", "-c", "1", WORKLOAD, "burn", 5000):
        [ticker] = workload("ticker", 100)
        with background(
            "dd", "if=/dev/zero", f"of={SCHEDSCOPE}.io", "bs=64k", "count=20", "oflag=direct,dsync", "status=none"
        ) as dd:
            dd.wait()
    SCHEDSCOPE.with_suffix(".io").unlink()
    sleeps = report("why", "--sleeps", "--all", "--comm", "ticker", "--min", "500us")["waits"]
    assert sum(sleep["cause"] == "timer" and not sleep["chain"] for sleep in sleeps) >= 90
    assert report("why", "--sleeps", "--tid", ticker.tid, "--min", "500us")["unlisted_timer_sleeps"] >= 90
    assert "io" in {sleep["cause"] for sleep in report("why", "--sleeps", "--tid", dd.pid, "--min", "0")["waits"]}


@pytest.mark.parametrize("collector", ["ours", "compact", "full", "deflated"])
def test_state_times_equal_the_trace_processors(collector):
    config = (TOOLS / "sched.pbtxt").read_text()
    config = config.replace("enabled: true", "enabled: false") if collector == "full" else config
    open("config", "w").write(
        config + ("compression_type: COMPRESSION_TYPE_DEFLATE" if collector == "deflated" else "")
    )
    with recording() if collector == "ours" else perfetto_recording(TRACE, "config"):
        threads = workload("mixed") + workload("states") + workload("wakeups", 20) + workload("bounce", 50)
        workload("ticker", 300)
    assert_states_are_the_trace_processors(threads, shows_gaps=collector in ("ours", "full"))


def test_run_queue_time_agrees_with_schedstat():
    with recording() as recorder:
        workers = workload("mixed")
    assert report("summary")["switches"] == recorder.switches
    for worker in workers:
        assert_run_queue_time_is_schedstats(worker)


def test_the_closing_lines_are_about_the_chosen_tasks():
    spin = ("taskset", "-c", "1", "sh", "-c", "while :; do :; done")
    with background(*spin) as chosen, background(*spin) as other:
        lines = run(SCHEDSCOPE, "record", "-t", "300ms", "-p", chosen.pid).stderr.splitlines()
    assert any(line.startswith(f"sh {chosen.pid} waited at least") for line in lines)
    assert not any(line.lstrip().startswith(f"sh {other.pid} ") for line in lines)
    assert f"Next: schedscope report why {TRACE} -p {chosen.pid}" in lines
