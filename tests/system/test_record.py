"""record's flags, and what it does when things go wrong."""

import os
import pty
import pwd
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from oracle import checked_query
from support import (
    BUILD,
    COUNT_SWITCHES,
    MS,
    ROOT,
    SANITIZED,
    SCHEDSCOPE,
    TRACE,
    WORKLOAD,
    assert_one_message,
    background,
    output_of,
    recording,
    run,
    wait_until,
    workload,
)

DURATION = """SELECT max(int_value) - min(int_value) FROM metadata
              WHERE name IN ('tracing_started_ns', 'tracing_disabled_ns')"""


def record(*arguments, **options):
    return run(SANITIZED, "record", *arguments, **options)


def threads_of(process, name):
    return Path(f"/proc/{process.pid}/task").glob(f"*/{name}")


def in_private_mounts(script):
    return run("unshare", "--mount", "sh", "-ec", script, SCHEDSCOPE)


def test_time_is_exact_and_the_file_is_private():
    done = record("-a", "sched/sched_switch", "-t", "0.25s", env={"SUDO_UID": "1234", "SUDO_GID": "5678"})
    assert re.match(
        r"Wrote trace.pftrace: 250 ms, \d+ CPUs?, [\d,]+ switches, .*B\. Lost: none\. Recorder CPU: [\d.]+%",
        done.stderr,
    )
    status = os.stat(TRACE)
    assert (status.st_mode & 0o777, status.st_uid, status.st_gid) == (0o600, 1234, 5678)
    trace = checked_query(
        TRACE,
        duration=DURATION,
        kernel="SELECT str_value FROM metadata WHERE name = 'system_release'",
        wall_clock="SELECT to_realtime(trace_start()) / 1000000000",
    )
    assert trace.duration == [(250 * MS,)]
    assert trace.kernel == [(os.uname().release,)]
    assert abs(trace.wall_clock[0][0] - status.st_mtime) < 10


@pytest.mark.parametrize("flags", [[], ["--no-compress"]])
def test_size_limit(flags):
    with background(WORKLOAD, "bounce", 60000), recording("-s", "200K", *flags, stop=None) as recorder:
        pass
    assert 190 * 1024 < os.path.getsize(TRACE) <= 200 * 1024
    assert "size limit" in recorder.messages
    assert checked_query(TRACE, n=COUNT_SWITCHES).n == [(recorder.switches,)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_finishes_the_file(number):
    with recording(stop=number):
        [burner] = workload("burn", 10)
    trace = checked_query(TRACE, duration=DURATION, name=f"SELECT name FROM thread WHERE tid = {burner.tid}")
    assert trace.duration[0][0] > 10 * MS and trace.name == [("burner",)]


def test_after_sigkill_at_most_a_second_is_missing():
    with background(WORKLOAD, "wakeups", 100000), recording(stop=signal.SIGKILL, status=-signal.SIGKILL):
        time.sleep(1.95)
        killed = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    assert killed - checked_query(TRACE, end="SELECT trace_end()").end[0][0] < 1000 * MS
    assert os.listdir() == [TRACE]


def test_a_commands_status_output_and_surroundings_are_its_own():
    probe = "nice; ls /proc/self/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status | grep -o '.....$'"
    assert record("--", "sh", "-c", probe).stdout == output_of("sh", "-c", probe)
    assert record("sh", "-c", "exit 7").returncode == 7
    assert record("--", "sh", "-c", "kill -USR1 $$").returncode == 128 + signal.SIGUSR1


def test_a_command_that_outlasts_the_time_is_ended():
    done = record("-t", "300ms", "--", "sh", "-c", "echo $$; exec sleep 100")
    assert done.returncode == 0 and not os.path.exists(f"/proc/{int(done.stdout)}")
    assert f"Sent SIGTERM to sh (pid {int(done.stdout)})" in done.stderr


def test_user():
    nobody = pwd.getpwnam("nobody")
    done = record(
        "-o", Path(TRACE).resolve(), "--user", "nobody", "--", "sh", "-c", "id -u; id -G; echo $HOME", cwd="/"
    )
    assert done.stdout.split() == [str(nobody.pw_uid), str(nobody.pw_gid), nobody.pw_dir]


def test_standard_output_gets_the_trace_alone():
    done = subprocess.run([SANITIZED, "record", "-o", "-", "--", "echo", "hello"], capture_output=True)
    Path(TRACE).write_bytes(done.stdout)
    assert done.stderr.startswith(b"hello\nWrote standard output")
    assert checked_query(TRACE, echo="SELECT count(*) > 0 FROM process WHERE name = 'echo'").echo == [(1,)]


@pytest.mark.parametrize("path", ["-", "/dev/stdout"])
def test_a_window_on_standard_output_is_alone_there_too(path):
    command = SANITIZED, "record", "--window", "5s", "-o", path, "--", "echo", "hello"
    done = subprocess.run(command, capture_output=True)
    assert done.stderr.startswith(b"hello\nWrote standard output") and done.stdout[0] == 0x0A


def test_several_traces_are_refused_a_pipe():
    os.mkfifo("pipe")
    assert_one_message(record("--trigger", "latency>1s", "--count", 2, "-o", "pipe"), 2, "a pipe", "-o FILE")


def test_a_terminal_shows_progress_and_is_refused_a_trace():
    ours, theirs = pty.openpty()
    assert subprocess.run([SANITIZED, "record", "-t", "700ms"], stderr=theirs).returncode == 0
    assert subprocess.run([SANITIZED, "record", "-o", "-"], stdout=theirs, stderr=theirs).returncode == 2
    shown = os.read(ours, 65536).decode()
    assert len(re.findall(r"\r\x1b\[KRecording: [\d.]+ s, [\d,]+ switches", shown)) >= 2
    assert "\r\x1b[KWrote" in shown and "is a terminal" in shown


def test_an_existing_file_becomes_old_only_when_recording_begins():
    Path("real").write_text("precious")
    os.symlink("real", TRACE)
    assert_one_message(record("--", "no-such-program"), 1, "cannot run 'no-such-program'", "full path")
    assert_one_message(record("--", "/etc/passwd"), 1, "permission denied", "executable")
    assert sorted(os.listdir()) == ["real", TRACE] and Path("real").read_text() == "precious"
    assert record("--", "true").returncode == 0
    assert Path("real.old").read_text() == "precious" and Path(TRACE).read_bytes()[0] == 0x0A


def test_a_disk_that_fills_keeps_what_was_written():
    with background(WORKLOAD, "bounce", 60000):
        done = in_private_mounts(
            "mkdir d; mount -t tmpfs -o size=600k none d; $0 record -o d/t || { cp d/t t; exit 1; }"
        )
    assert_one_message(done, 1, "the disk is full", "free some space", "d/t holds")
    assert checked_query("t", n="SELECT count(*) FROM sched").n[0][0] > 10000


def test_a_disk_that_is_full_at_the_start_keeps_the_old_file():
    done = in_private_mounts(
        "mkdir d; mount -t tmpfs -o size=4k none d; echo precious >d/t; "
        "$0 record -o d/t || { ls -A d; cat d/t; exit 1; }"
    )
    assert_one_message(done, 1, "the disk is full")
    assert done.stdout == "t\nprecious\n"


def test_a_closed_pipe():
    done = run("bash", "-o", "pipefail", "-c", "$0 record -o - | head -c 10 >/dev/null", SANITIZED)
    assert_one_message(done, 1, "has closed it", "write to a file")


def test_a_second_interrupt_ends_a_recorder_whose_pipe_is_stuck():
    with background(WORKLOAD, "bounce", 60000), background(
        SCHEDSCOPE, "record", "-o", "-", stdout=subprocess.PIPE
    ) as recorder:
        wait_until(lambda: any("pipe_write" in path.read_text() for path in threads_of(recorder, "wchan")))
        wait_until(lambda: recorder.send_signal(signal.SIGINT) or recorder.poll() is not None)
    assert recorder.returncode == 128 + signal.SIGINT


def test_a_missing_privilege():
    done = run("setpriv", "--bounding-set=-all", "--inh-caps=-all", SCHEDSCOPE, "record")
    assert_one_message(done, 1, "needs root", "sudo")
    assert os.listdir() == []


def test_a_kernel_without_btf():
    assert_one_message(
        in_private_mounts("mount -t tmpfs none /sys/kernel/btf; $0 record"), 1, "no BTF", "CONFIG_DEBUG_INFO_BTF"
    )


def test_unwritable_paths():
    assert_one_message(record("-o", "missing/t"), 1, "missing/t", "does not exist", "-o")
    assert_one_message(record("-o", "."), 1, "is a directory", "-o")
    assert_one_message(
        in_private_mounts("mkdir d; mount -t tmpfs -o ro none d; $0 record -o d/t"), 1, "read-only", "-o"
    )


@pytest.mark.parametrize(
    "arguments, phrase",
    [
        ("recrod", "did you mean 'record'"),
        ("record --no-compres=1", "takes no value"),
        ("record --ouptut x", "did you mean '--output'"),
        ("record -Z", "unknown option '-Z'"),
        ("record -o", "needs a value"),
        ("record -t 1234", "not a thread id"),
        ("record -t soon", "500ms"),
        ("record -b 64", "needs a unit"),
        ("record -b 1K", "at least 128 KiB"),
        ("record -b 1T", "at most 2.00 GiB"),
        ("record -s 1K", "at least 64.0 KiB"),
        ("record --ready-fd 99", "not open"),
        ("record --user root", "add one after --"),
        ("record --user no-such-user -- true", "no user 'no-such-user'"),
    ],
)
def test_wrong_usage(arguments, phrase):
    assert_one_message(run(SANITIZED, *arguments.split()), 2, phrase)
    assert os.listdir() == []


def test_help_and_version():
    assert re.fullmatch(r"schedscope \d+\.\d+\.\d+\n", output_of(SANITIZED, "--version"))
    for arguments in (
        ["--help"],
        ["record", "-h"],
        ["help", "record"],
        ["report", "-h"],
        ["export", "-h"],
        ["daemon", "-h"],
    ):
        text = output_of(SANITIZED, *arguments)
        assert "Examples:" in text and max(map(len, text.splitlines())) <= 100


def test_the_library_runs_two_captures_at_once():
    for path, line in zip("ab", output_of(BUILD / "tests/library_client", "a", "b").splitlines(), strict=True):
        duration, switches, size = map(int, line.split())
        assert (duration, size) == (300 * MS, os.path.getsize(path))
        assert checked_query(path, n=COUNT_SWITCHES).n == [(switches,)]


@pytest.mark.parametrize("compiler, flags", [("cc", ["-xc", "-std=c99"]), ("c++", ["-xc++", "-std=c++11"])])
def test_public_headers_compile_alone(compiler, flags):
    for header in (ROOT / "include/schedscope").iterdir():
        done = run(
            shutil.which(compiler),
            *flags,
            "-pedantic",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-fsyntax-only",
            f"-I{ROOT}/include",
            header,
        )
        assert done.returncode == 0, done.stderr
