"""What the recorder and the daemon must never do to the machine, to a command, or to a file."""

import contextlib
import fcntl
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from daemons import FILES, SOCKET, await_files, daemon, files, log, status
from oracle import checked_query
from support import (
    PATIENCE,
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
    wait_until,
    workload,
)

# It saves its state on SIGINT, once the recorder has written its closing line and has waited for a while.
SAVER = """
import sys, time
try:
    print("serving", flush=True)
    time.sleep(100)
except KeyboardInterrupt:
    sys.stdin.readline()
    open("saved", "w")
"""


def read_until(terminal, phrase):
    text = ""
    while phrase not in text:
        text += os.read(terminal, 4096).decode()
    return text


@pytest.mark.parametrize("flags", [[], ["--window", "5s"]])
def test_ctrl_c_at_a_terminal_lets_the_command_finish(flags):
    pid, terminal = pty.fork()
    if not pid:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execv(SANITIZED, [SANITIZED, "record", "--no-objects", *flags, "--", sys.executable, "-c", SAVER])
    with contextlib.closing(open(terminal)):
        read_until(terminal, "serving")
        os.write(terminal, b"\x03")
        shown = read_until(terminal, "got the Ctrl-C too")
        os.write(terminal, b"\n")
        assert os.waitpid(pid, 0)[1] == 0
    assert "Wrote" in shown and "SIGTERM" not in shown and os.path.exists("saved")


def test_a_log_that_nobody_reads_does_not_stop_the_daemon():
    """Pruning names each file, which is more than a pipe and the queue hold."""
    directory = Path("d" * 200, "e" * 200)
    directory.mkdir(parents=True)
    for number in range(4000):
        (directory / f"trace-{number:06}-20260101T000000Z.pftrace").touch()
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    with background(SANITIZED, "daemon", "--socket", SOCKET, "--dir", directory, "--keep", 1, stderr=writer) as process:
        os.close(writer)
        wait_until(lambda: os.path.exists(SOCKET) and status()["left_out"].get("log_lines"))
        state = status()
        wait_until(lambda: status()["uptime_ns"] > state["uptime_ns"])
        dropped = state["left_out"]["log_lines"]
        assert read_until(reader, f"left out {dropped:,} messages").count("Removed") == 3999 - dropped
        process.terminate()
        assert process.wait(PATIENCE) == 0
    os.close(reader)


def test_the_daemon_leaves_a_floor_of_free_space_and_resumes():
    FILES.mkdir()
    mount = "unshare", "-m", "sh", "-c", 'mount -t tmpfs -o size=4m none files && exec "$@"', "-"
    with daemon("--rotate", "200ms", "--no-compress", prefix=mount, program=SCHEDSCOPE) as process:
        inside = Path(f"/proc/{process.pid}/cwd") / FILES
        (inside / "filler").write_bytes(bytes(3 << 20))
        wait_until(lambda: workload("bounce", 100) and status()["write_errors"] > 3)
        disk, state = os.statvfs(inside), status()
        assert disk.f_bavail >= disk.f_blocks // 20 and "--min-free" in state["write_error"]
        assert state["left_out"]["writes"] == state["write_errors"]
        (inside / "filler").unlink()
        wait_until(lambda: status()["traces_written"] > state["traces_written"] + 1)
    assert "the disk is full" in log() and "works again" in log()


def plant_traces(count):
    FILES.mkdir()
    paths = [FILES / f"trace-00000{number}-20260101T000000Z.pftrace" for number in range(count)]
    for path in paths:
        path.write_text("x")
    return paths


@pytest.mark.parametrize(
    "flags, phrase",
    [
        (["--keep", 1, "-e", "nosuch/event"], "nosuch"),
        (["--keep", "60m"], "--keep-for 60m"),
        (["--keep", "7d"], "--keep-for 7d"),
        (["--keep-for", "6M"], "--keep 6M"),
    ],
)
def test_a_daemon_that_does_not_start_removes_nothing(flags, phrase):
    planted = [*plant_traces(4), FILES / ".cpu-000009-20260101T000000Z.pprof.part"]
    planted[-1].touch()
    assert_one_message(run(SANITIZED, "daemon", "--socket", SOCKET, "--dir", FILES, *flags), 2, phrase)
    assert set(FILES.iterdir()) == set(planted)


def test_keep_for_removes_old_files_as_they_age_and_says_so():
    old, young, newest = plant_traces(3)
    os.utime(old, (0, 0))
    os.utime(newest, (0, 0))
    os.utime(young, (2**32, 2**32))
    with daemon("--keep-for", "1s"):
        wait_until(lambda: not old.exists())
        assert young.exists()
        young.touch()
        wait_until(lambda: not young.exists())
    assert files("trace") == [newest]
    assert re.findall(r"Removed (\S+) \(1 B\): beyond --keep-for", log()) == [str(old), str(young)]


def test_a_file_that_is_moved_or_removed_during_the_recording_is_not_lost():
    with contextlib.ExitStack() as stack:
        first, second, third = (stack.enter_context(recording(program=SANITIZED)) for _ in range(3))
        removed = stack.enter_context(recording("-o", "removed", program=SANITIZED))
        os.remove("removed")
        [burner] = workload("burn", 5)
    written = [re.search(r"^Wrote (\S+):", each.messages, re.M)[1] for each in (first, second, third, removed)]
    assert [Path(path).name for path in written] == [TRACE + ".1", TRACE + ".old", TRACE, "removed"]
    assert "was removed" in first.messages and "was moved" in second.messages
    for path in written:
        assert not report("summary", path, "--tid", burner.tid)["truncated"]


@pytest.mark.parametrize("size", [0, 100])
def test_a_file_that_is_cut_during_the_recording_is_not_called_written(size):
    with recording(program=SANITIZED, status=1) as recorder:
        os.truncate(TRACE, size)
    assert "is damaged" in recorder.messages and "Wrote" not in recorder.messages


@pytest.mark.parametrize("plant", [os.mkfifo, lambda path: os.symlink("../precious", path)])
def test_what_another_user_planted_at_the_output_is_refused(plant):
    Path("precious").write_text("precious")
    os.mkdir("shared")
    os.chmod("shared", 0o1777)
    plant("shared/out")
    os.lchown("shared/out", 54321, 54321)
    for flags in ["-t", "10ms"], ["-t", "10ms", "--window", "1s"]:
        assert_one_message(run(SANITIZED, "record", "-o", "shared/out", *flags), 1, "another user")
    assert Path("precious").read_text() == "precious"


def test_the_daemon_refuses_a_directory_behind_another_users_link():
    [kept, _] = plant_traces(2)
    os.mkdir("shared")
    os.chmod("shared", 0o1777)
    os.symlink("../files", "shared/out")
    os.lchown("shared/out", 54321, 54321)
    assert_one_message(run(SANITIZED, "daemon", "--socket", SOCKET, "--dir", "shared/out", "--keep", 1), 1, "--dir")
    assert kept.exists()


def test_a_window_is_saved_on_sigusr2_and_goes_on():
    with recording("--window", "5s", program=SANITIZED) as windowed, recording("-o", "plain") as plain:
        [early] = workload("burn", 5)
        for recorder in windowed, plain:
            recorder.send_signal(signal.SIGUSR2)
        wait_until(lambda: os.path.exists(TRACE))
        [late] = workload("burn", 5)
    threads = [{t["tid"] for t in report("summary", path)["threads"]} for path in (TRACE, "trace-2.pftrace", "plain")]
    assert [(early.tid in each, late.tid in each) for each in threads] == [(True, False), (True, True), (True, True)]


def test_a_window_has_the_warnings_and_loss_counts_of_a_recording():
    with recording("--window", "1m", "-b", "128K", "--comm", "no such name") as recorder:
        recorder.send_signal(signal.SIGSTOP)
        workload("bounce", 300)
        recorder.send_signal(signal.SIGCONT)
    lost = report("summary")["lost_events"]
    assert lost and recorder.messages.count(f"Lost: {lost:,} events") == 2
    assert "record again with -b" in recorder.messages and "no task was chosen" in recorder.messages


@pytest.mark.parametrize("flags", [["-p"], ["--window", "5s", "--tid"]])
def test_a_recording_ends_once_its_tasks_and_their_children_have_gone(flags):
    script = f"read go; exec 3<&0; (read go <&3; exec {WORKLOAD} burn 5) &"
    with background("sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        with recording(*flags, shell.pid, program=SANITIZED, stop=None) as recorder:
            print(file=shell.stdin, flush=True)
            shell.wait()
            output_of(SCHEDSCOPE, "record", "-t", "600ms", "-o", "meanwhile")
            assert recorder.poll() is None
            [child] = parse_threads(shell.communicate("\n")[0])
    assert "have ended" in recorder.messages
    assert checked_query(TRACE, name=f"SELECT name FROM thread WHERE tid = {child.tid}").name == [("burner",)]


def test_a_daemon_says_when_its_tasks_have_gone_and_goes_on():
    with background("sleep", 100) as sleeper, daemon("-p", sleeper.pid) as process:
        sleeper.kill()
        wait_until(lambda: "have ended" in log())
        process.send_signal(signal.SIGUSR2)
        await_files("snapshot")
