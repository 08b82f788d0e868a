"""`schedscope top`: in a pipe, and on the screen of a tmux of our own."""

import contextlib
import fcntl
import json
import os
import re
import select
import shlex
import signal
import tempfile
from pathlib import Path
from subprocess import PIPE
from types import SimpleNamespace

import pytest

from answers import await_sleep_in, pid_flags
from privacy import confined
from services import children_of
from support import BUILD, MS, PATIENCE, SANITIZED, assert_one_message, background, output_of, report, run, wait_until

QUICK = "--interval", "100ms"


@pytest.fixture
def stuck():
    """A process that waits for a file's lock, which we hold."""
    with open("lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with background("flock", "lock", "true") as process:
            await_sleep_in(process.pid, "lock")
            yield process


@contextlib.contextmanager
def spinners():
    """Two processes that share one CPU."""
    command = "taskset", "-c", max(os.sched_getaffinity(0)), "timeout", PATIENCE, "sh", "-c", "while :; do :; done"
    with background(*command) as first, background(*command) as second:
        wait_until(lambda: children_of(first.pid) and children_of(second.pid))
        yield children_of(first.pid) + children_of(second.pid)


def test_a_hang_is_in_every_interval_and_the_intervals_tile_the_time(stuck):
    text = output_of(SANITIZED, "top", "--json", "--count", 4, *QUICK, "-p", stuck.pid)
    intervals, end = [json.loads(line) for line in text.splitlines()], 0
    assert len(intervals) == 4
    for interval in intervals:
        assert interval["start_ns"] == end and interval["duration_ns"] >= 100 * MS
        end += interval["duration_ns"]
        assert interval["budget"] == {"lock": interval["duration_ns"]}
        [finding] = interval["findings"]
        assert (finding["pid"], finding["object"]) == (stuck.pid, str(Path("lock").resolve()))


@pytest.mark.parametrize("grouping", ["thread", "process"])
def test_a_wait_for_a_cpu_names_the_other_process(grouping):
    with spinners() as (victim, rival):
        text = output_of(SANITIZED, "top", "--json", "--count", 3, "-d", "200ms", "--by", grouping, "-p", victim)
    intervals = [json.loads(line) for line in text.splitlines()]
    assert all(sum(each["budget"].values()) == each["duration_ns"] for each in intervals)
    findings = [finding for each in intervals for finding in each["findings"] if finding["cause"] == "contention"]
    assert {finding["pid"] for finding in findings} == {victim}
    assert rival in [culprit["pid"] for finding in findings for culprit in finding["culprits"]]


def test_a_pipe_gets_plain_text_and_a_signal_saves_a_trace_and_closing_it_ends_top(stuck):
    with background(SANITIZED, "top", *QUICK, "-p", stuck.pid, "-o", "saved", stdout=PIPE, stderr=PIPE) as top:
        lines = [top.stdout.readline() for _ in range(4)]
        assert lines[1] == "Delays: lock 100%.\n" and "\x1b" not in "".join(lines)
        assert re.match(rf"flock {stuck.pid} +100% .* lock ", lines[3])
        top.send_signal(signal.SIGUSR2)
        assert top.stderr.readline().startswith("Wrote saved: ")
        top.stdout.close()
        assert (top.wait(PATIENCE), top.stderr.read()) == (0, "")
    assert report("why", "saved", "-p", stuck.pid)["findings"][0]["cause"] == "lock"


def test_it_ends_with_the_chosen_process(stuck):
    with background(SANITIZED, "top", *QUICK, "-p", stuck.pid, stdout=PIPE, stderr=PIPE) as top:
        top.stdout.readline()
        stuck.kill()
        stuck.wait()
        assert "have ended" in top.communicate(timeout=PATIENCE)[1] and top.returncode == 0


def test_the_whole_machine_is_shown_without_objects(stuck):
    assert "--no-objects" in confined([SANITIZED, "top"])
    interval = json.loads(output_of(SANITIZED, "top", "--json", "--count", 1, "--top", 10_000, *QUICK))
    [finding] = [finding for finding in interval["findings"] if finding["pid"] == stuck.pid]
    assert (finding["cause"], finding["object"]) == ("lock", None)


@pytest.mark.parametrize(
    "flags, phrase",
    [(("--interval", "1ms"), "100 ms"), (("--by", "comm"), "cgroup"), (("-o", "-"), "takes a file")],
)
def test_bad_flags_are_refused(flags, phrase):
    assert_one_message(run(SANITIZED, "top", "--count", 1, *flags), 2, phrase)


@contextlib.contextmanager
def terminal(*pids, program=SANITIZED):
    """Runs top in a shell that notes the terminal's modes around it. A path of a socket must be short."""
    top = shlex.join(map(str, (program, "top", *QUICK, *pid_flags(*pids))))
    script = f"ulimit -c 0; stty -g >before; {top}; echo status $?; stty -g >after; echo ended; read line"
    with tempfile.TemporaryDirectory() as home:

        def tmux(*words):
            return output_of("tmux", "-S", f"{home}/socket", "-f", "/dev/null", *words)

        def shows(pattern):
            wait_until(lambda: re.search(pattern, tmux("capture-pane", "-p"), re.M))

        def assert_restored(status):
            shows(rf"^status {status}\nended")
            assert Path("before").read_text() == Path("after").read_text()
            assert tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}") == "0 1 0\n"

        tmux("new-session", "-d", "-x", 80, "-y", 24, "sh", "-c", script)
        try:
            shows(r"^PROCESS +DELAYED\*")
            [pid] = children_of(int(tmux("display", "-p", "#{pane_pid}")))
            yield SimpleNamespace(tmux=tmux, shows=shows, assert_restored=assert_restored, pid=pid)
        finally:
            tmux("kill-server")


def hold(screen, pattern):
    """Pauses on a picture that has the pattern, so that the keys which follow meet those rows."""

    def holds():
        screen.tmux("send-keys", "Space")
        screen.shows("PAUSED")
        if re.search(pattern, screen.tmux("capture-pane", "-p"), re.M):
            return True
        screen.tmux("send-keys", "Space")
        screen.shows("Space: pause")
        return False

    wait_until(holds)


def test_the_screen_opens_sorts_groups_resizes_and_saves(stuck):
    with spinners() as (victim, _), terminal(stuck.pid, victim) as screen:
        hold(screen, rf"^flock {stuck.pid} +100% .* lock .*\nsh {victim} +\d\d% .*\d%  contention .*\d%$")
        screen.tmux("send-keys", "Enter")
        screen.shows(rf"^flock .*\n  1\. flock {stuck.pid} waited [^\0]*has been waiting[^\0]*^sh {victim}")
        screen.tmux("send-keys", "Down", "Enter")
        screen.shows(rf"^flock .*\nsh {victim} .*\n  1\. sh {victim} waited [^\0]*held the CPU")
        screen.tmux("send-keys", "Enter", "s", "s")
        screen.shows(rf"RUNNING\*.*\nsh {victim} .*\nflock ")
        screen.tmux("send-keys", "g")
        screen.shows(rf"^THREAD .*\nsh {victim} ")
        screen.tmux("send-keys", "g")
        screen.shows(r"^CGROUP .*\n\S.* \d+% ")
        screen.tmux("send-keys", "g")
        for width, height in (1, 1), (7, 3), (200, 50), (120, 9):
            screen.tmux("resize-window", "-x", width, "-y", height)
            screen.tmux("send-keys", "End", "Enter")
        screen.shows(r"^PROCESS {23}.*\n(.*\n)+Enter: .*quit\n\Z")
        screen.tmux("send-keys", "w")
        screen.shows("^Wrote top.pftrace: ")
        screen.tmux("send-keys", "q")
        screen.assert_restored(0)
    assert report("why", "top.pftrace", "-p", stuck.pid)["findings"][0]["cause"] == "lock"


@pytest.mark.parametrize(
    "number, status", [(signal.SIGINT, 0), (signal.SIGTERM, 0), (signal.SIGQUIT, 131), (signal.SIGABRT, 134)]
)
def test_a_signal_leaves_the_terminal_as_it_was(stuck, number, status):
    with terminal(stuck.pid) as screen:
        assert screen.tmux("display", "-p", "#{alternate_on} #{cursor_flag}") == "1 0\n"
        os.kill(screen.pid, number)
        screen.assert_restored(status)


def test_the_static_program_has_the_screen_and_ends_with_its_terminal(stuck):
    with terminal(stuck.pid, program=BUILD / "schedscope-static") as screen:
        screen.shows(rf"^flock {stuck.pid} +100% ")
        watcher = os.pidfd_open(screen.pid)
    assert select.select([watcher], [], [], PATIENCE)[0]
    os.close(watcher)


def test_a_name_stays_text_on_the_screen():
    with open("\x1b[31m", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.symlink("/usr/bin/flock", "\x1b[2J\n%s")
        with background("./\x1b[2J\n%s", lock.name, "true") as process:
            await_sleep_in(process.pid, "lock")
            with terminal(process.pid) as screen:
                screen.shows(re.escape(rf"\x1b[2J\x0a%s {process.pid}") + " +100% ")
