"""The flight recorder, its socket, and its files."""

import os
import signal
import socket
import stat
import subprocess
import time
from pathlib import Path

import pytest

from daemons import FILES, LISTEN, SOCKET, await_files, daemon, files, log, metrics, snapshot, status
from gaps import assert_burnt, gaps_beside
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
    tids,
    wait_until,
    workload,
)

TURNS = "SELECT tid, ts, cpu FROM sched JOIN thread USING (utid) WHERE tid IN ({}) AND ts > trace_start() ORDER BY ts"


def connect():
    client = socket.socket(socket.AF_UNIX)
    client.connect(SOCKET)
    return client


def test_a_snapshot_opens_alone_after_the_window_has_wrapped():
    flags = "--window", "1500ms", "--stacks", "cpu,offcpu,waker", "--comm", "burner", "--comm", "stuck", "--flows"
    with daemon(*flags, "-e", "signal/*"), background(WORKLOAD, "burn", 60000) as runner:
        [forgotten] = workload("burn", 20)
        with background(WORKLOAD, "stuck", 4500, stdout=subprocess.PIPE) as blocked:
            [stuck] = parse_threads(blocked.communicate()[0])
        [gone] = workload("burn", 100)
        snapshot()
    of = "FROM {} JOIN thread USING (utid) WHERE tid = {}".format
    trace = checked_query(
        TRACE,
        length="SELECT trace_dur()",
        forgotten=f"SELECT utid FROM thread WHERE tid = {forgotten.tid}",
        gone=f"SELECT thread.name, sum(dur > 0) {of('sched', gone.tid)}",
        runner=f"SELECT thread.name, count(*) {of('perf_sample', runner.pid)}",
        block=f"SELECT count(*) {of('perf_sample', stuck.tid)}",
    )
    assert 1500 * MS <= trace.length[0][0] <= 2500 * MS and not trace.forgotten
    assert trace.gone[0][0] == trace.runner[0][0] == "burner" and trace.runner[0][1] > 50 and trace.block[0][0]
    summary = report("summary", "--tid", runner.pid)
    assert summary["threads"][0]["running_ns"] > 0.6 * summary["duration_ns"] and not summary["truncated"]
    folded = output_of(SANITIZED, "export", TRACE, "--stacks", "offcpu", "--format", "folded", "-o", "-")
    blocked_us = max(int(line.split()[-1]) for line in folded.splitlines() if line.startswith("stuck;"))
    assert 1e6 < blocked_us < summary["duration_ns"] / 1000
    output_of(SANITIZED, "export", TRACE, "-o", "all.csv")
    assert "signal_generate" in Path("all.csv").read_text()


def test_snapshots_lose_no_live_event_and_reach_the_moment_of_the_request():
    with daemon(program=SCHEDSCOPE) as process:
        with background(WORKLOAD, "bounce", 1500, stdout=subprocess.PIPE) as bouncing:
            while bouncing.poll() is None:
                snapshot("-o", "meanwhile")
            threads = parse_threads(bouncing.stdout.read())
        snapshot()
        process.send_signal(signal.SIGUSR2)
        [signalled] = await_files("snapshot")
        assert status()["lost_events"] == 0 and status()["snapshots_sent"] > 3
    until = (
        "SELECT count(*) FROM sched JOIN thread USING (utid) WHERE tid = {0.tid} AND dur >= 0 AND ts + dur < {0.time}"
    )
    for path in TRACE, signalled:
        trace = checked_query(path, first=until.format(threads[0]), second=until.format(threads[1]))
        for thread, [(switches,)] in zip(threads, (trace.first, trace.second), strict=True):
            assert switches == thread.switches or 0 < thread.switches - switches <= gaps_beside([thread], path).count


def test_last_cuts_exactly_and_memory_bounds_the_window():
    with daemon("--memory", "1M", "--window", "1h", program=SCHEDSCOPE):
        wait_until(lambda: status()["held_ns"] > 500 * MS)
        snapshot("--last", "500ms")
        assert report("summary")["duration_ns"] == 500 * MS
        # At 2 bytes an event, this is about three times what fits.
        began = time.monotonic_ns()
        wait_until(lambda: workload("bounce", 1000) and status()["events"] > 1_500_000)
        busy_ns = time.monotonic_ns() - began
        state = status()
        snapshot()
        assert "holds only" in run(SANITIZED, "snapshot", "--socket", SOCKET, "--last", "1m", "-o", "short").stderr
    assert 500_000 < state["held_bytes"] <= 1 << 20 and state["held_ns"] < busy_ns
    assert state["switches_per_second"] > 10_000 and os.path.getsize(TRACE) < 1.1 * 2**20
    assert checked_query(TRACE, switches="SELECT count(*) FROM sched").switches[0][0] > 10_000


@pytest.mark.parametrize("limit", ["700ms", "32K"])
def test_rotated_files_hold_every_event_once(limit):
    with recording("-o", "whole"), daemon("--rotate", limit, "--window", "200ms"):
        threads = workload("mixed") + workload("bounce", 150) + workload("wakeups", 200) + workload("bounce", 150)
        assert all(not report("summary", path)["truncated"] for path in files("trace"))
    paths = files("trace")
    summaries = [report("summary", path) for path in paths]
    assert len(paths) >= 3 and sorted(FILES.iterdir()) == paths
    for earlier, later in zip(summaries, summaries[1:]):
        assert earlier["trace_start_ns"] + earlier["duration_ns"] == later["trace_start_ns"]
    if limit == "700ms":
        assert {round(summary["duration_ns"], -3) for summary in summaries[:-1]} == {700 * MS}

    turns = TURNS.format(tids(threads))
    output_of(SANITIZED, "export", *paths, "-o", "merged.pftrace")
    parts = [row for path in paths for row in checked_query(path, rows=turns).rows]
    assert parts == checked_query("merged.pftrace", rows=turns).rows
    whole = checked_query("whole", rows=turns).rows
    assert sorted((tid, cpu) for tid, _, cpu in parts) == sorted((tid, cpu) for tid, _, cpu in whole)


@pytest.mark.quiet
def test_keep_prunes_only_our_own_files():
    FILES.mkdir()
    ours = "trace-000007-20260101T000000Z.pftrace"
    theirs = [ours + ".bak", "trace-1.pftrace", "my-" + ours, "snapshot-000001-20260101T000000Z.pftrace", ".notes.part"]
    for name in [ours, *theirs]:
        (FILES / name).write_text("x")
    (FILES / ours.replace("7", "3")).symlink_to("trace-1.pftrace")
    with daemon("--rotate", "200ms", "--keep", 2):
        wait_until(lambda: status()["traces_written"] >= 4)
    left = {path.name for path in FILES.iterdir()} - {ours.replace("7", "3")}
    assert left >= set(theirs) and len(left) == len(theirs) + 2 and ours not in left
    assert (FILES / ours.replace("7", "3")).is_symlink()
    with daemon("--rotate", "200ms", "--keep", "30K"):
        workload("wakeups", 600)
    assert sum(path.stat().st_size for path in files("trace") if not path.is_symlink()) <= 30 * 1024 + 10
    assert all((FILES / name).exists() for name in theirs)


def test_the_socket_is_for_root_and_the_group(tmp_path):
    def ask(gid):
        with open(SCHEDSCOPE, "rb") as program:
            command = f"/proc/self/fd/{program.fileno()}", "status", "--socket", SOCKET
            return run(*command, user=54321, group=gid, extra_groups=[], pass_fds=[program.fileno()])

    tmp_path.chmod(0o755)
    with daemon(umask=0):
        assert stat.S_IMODE(os.stat(SOCKET).st_mode) == 0o600
        assert_one_message(ask(54322), 1, "permission denied", "--group")
    with daemon("--group", 54322, umask=0) as process:
        assert "held of 30.0 s" in ask(54322).stdout and ask(54323).returncode == 1
        process.send_signal(signal.SIGUSR2)
        [path] = await_files("snapshot")
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) == (0o640, 54322)
    assert_one_message(run(SANITIZED, "status", "--socket", SOCKET), 1, "no daemon is running")


def test_slow_silent_and_wrong_clients_do_not_stall_it():
    with daemon("--no-compress"):
        workload("bounce", 500)
        silent = [connect() for _ in range(40)]
        slow = connect()
        slow.sendall(b"snapshot 99999999999\n")
        for request in b"snapshot-to planted\n", b"\xff" * 5000, b"\n":
            with connect() as client:
                client.sendall(request)
                assert client.recv(100).startswith(b"error ")
        with connect() as leaver:
            leaver.sendall(b"snapshot 99999999999\n")
        threads = workload("wakeups", 20)
        snapshot()
        assert all(client.recv(1) == b"" for client in silent)
        with slow.makefile("rb") as reply:
            size = int(reply.readline().split()[1])
            assert len(reply.read()) == size > 300_000
        assert status()["lost_events"] == 0
    assert report("summary", "--tid", threads[0].tid)["threads"][0]["wakeups"] >= 10 and not os.path.exists("planted")


def test_a_second_daemon_is_refused_and_one_after_sigkill_keeps_what_was_written():
    with daemon("--rotate", "1h", stop=signal.SIGKILL):
        assert_one_message(run(SANITIZED, "daemon", "--socket", SOCKET), 1, "already running", SOCKET)
        assert_one_message(run(SANITIZED, "daemon", "--socket", "other", "--dir", FILES), 1, "another daemon", "--dir")
        [burner] = workload("burn", 20)
        uptime = status()["uptime_ns"]
        wait_until(lambda: status()["uptime_ns"] > uptime + 2500 * MS)
        assert not files("trace")
    with daemon("--rotate", "1h"):
        [kept] = await_files("trace")
    assert "Kept 1 unfinished trace" in log() and kept.name.endswith("-cut.pftrace") and files("trace")[0] == kept
    assert_burnt(kept, burner)
    assert checked_query(kept, name=f"SELECT name FROM thread WHERE tid = {burner.tid}").name == [("burner",)]

    Path(SOCKET).write_text("precious")
    assert_one_message(run(SANITIZED, "daemon", "--socket", SOCKET), 1, "not a socket")
    assert Path(SOCKET).read_text() == "precious"


@pytest.mark.quiet
def test_it_records_through_a_full_disk_and_recovers():
    FILES.mkdir()
    mount = "unshare", "-m", "sh", "-c", 'mount -t tmpfs -o size=1m none files && exec "$@"', "-"
    with daemon("--rotate", "300ms", "--window", "5s", *LISTEN, prefix=mount) as process:
        inside = Path(f"/proc/{process.pid}/cwd") / FILES
        with pytest.raises(OSError):
            (inside / "filler").write_bytes(bytes(2 << 20))
        wait_until(lambda: metrics(process)["schedscope_write_failing"] and status()["write_errors"] > 2)
        process.send_signal(signal.SIGUSR2)
        [burner] = workload("burn", 20)
        snapshot()
        wait_until(lambda: "a snapshot is lost" in log())
        assert "disk is full" in status()["write_error"]
        assert "Failing" in output_of(SANITIZED, "status", "--socket", SOCKET)

        (inside / "filler").unlink()
        written = status()["traces_written"]
        wait_until(lambda: status()["traces_written"] > written + 1)
        assert not metrics(process)["schedscope_write_failing"] and status()["lost_events"] == 0
        assert all(report("summary", path)["duration_ns"] for path in inside.glob("trace-*"))
    assert "files will be written again" in log() and "works again" in log()
    assert_burnt(TRACE, burner)


@pytest.mark.parametrize(
    "flags, phrases",
    [
        (["--rotate", "10"], ["--rotate", "10m", "100M"]),
        (["--keep", "0"], ["--keep"]),
        (["--memory", "1K"], ["--memory", "at least"]),
        (["--listen", "9464"], ["--listen", "127.0.0.1:9464"]),
        (["--listen", "127.0.0.1:99999"], ["--listen"]),
        (["--group", "no such group"], ["no group"]),
        (["--settings", "absent"], ["absent", "No such file"]),
        (["--settings", "/dev/zero"], ["limit"]),
        (["daemon.conf"], ["--settings"]),
    ],
)
def test_wrong_usage_is_refused_before_anything_is_made(flags, phrases):
    assert_one_message(run(SANITIZED, "daemon", "--socket", SOCKET, "--dir", FILES, *flags), 2, *phrases)
    assert not os.listdir()


@pytest.mark.parametrize(
    "line, phrase",
    [
        ("windw = 3s", "did you mean 'window'"),
        ("window = 3", "unit"),
        ("window", "needs a value"),
        ("trigger = latency>2ms,name=x", "name=x"),
        ("flows = perhaps", "true or false"),
        ("settings = self", "command line"),
    ],
)
def test_a_bad_setting_is_named_by_its_line(line, phrase):
    Path("conf").write_text(f"# first\n\n{line}\n")
    assert_one_message(run(SANITIZED, "daemon", "--settings", "conf"), 2, "conf:3: ", phrase)


@pytest.mark.parametrize("encoding, newline", [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_settings_work_as_people_save_them(encoding, newline):
    lines = [
        "Window=7s  # why",
        '\ttrigger = "latency>9s,comm=a #b" ',
        "--memory 2M" if encoding == "utf-16" else "memory\xa0=\xa02M",
        "no_interrupts",
        "flows: false",
    ]
    Path("conf").write_bytes(newline.join(lines).encode(encoding))
    with daemon("--settings", "conf", "--memory", "3M"):
        state = status()
    assert (state["window_ns"], state["memory_bytes"]) == (7000 * MS, 3 << 20)
    assert [trigger["spec"] for trigger in state["triggers"]] == ["latency>9s,comm=a #b", "app"]
