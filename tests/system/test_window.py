"""Who gets how much of a window, of a snapshot and of the daemon's directory."""

import contextlib
import os
import re
import signal
import subprocess

import pytest

from daemons import LISTEN, await_files, daemon, files, log, metrics, snapshot, status
from gaps import assert_burnt
from oracle import checked_query
from support import (
    BUILD,
    SANITIZED,
    SCHEDSCOPE,
    TRACE,
    WORKLOAD,
    background,
    output_of,
    report,
    stall_until,
    wait_until,
    workload,
)

PROGRAM = BUILD / "tests/instrumented"
STRANGER, GROUP = 54321, 54322


@contextlib.contextmanager
def obedient(**options):
    """Yields a function that has an instrumented program carry out orders, once a collector reads it."""
    with open(PROGRAM, "rb") as file, background(
        f"/proc/self/fd/{file.fileno()}",
        "obey",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pass_fds=[file.fileno()],
        **options,
    ) as process:

        def order(*lines):
            print(*lines, sep="\n", file=process.stdin, flush=True)
            return [int(process.stdout.readline()) for _ in lines][-1]

        process.stdout.readline()
        wait_until(lambda: order(0))
        yield order


def test_a_busy_aftermath_does_not_push_out_its_stall():
    flags = "--trigger", "latency>50ms,comm=ticker", "--memory", "512K", "--after", "1h"
    with background(WORKLOAD, "ticker", 100_000, stdout=subprocess.DEVNULL) as ticker:
        with daemon(*flags, program=SCHEDSCOPE):
            workload("wakeups", 20)
            stall_until(lambda: "Trigger:" in log())
            wait_until(lambda: workload("bounce", 200) and files("snapshot"))
    [path] = files("snapshot")
    why = report("why", path, "--tid", ticker.pid)
    [mark, *_] = why["triggers"]
    assert mark["start_ns"] > 0 and any(abs(wait["start_ns"] - mark["start_ns"]) < 100 for wait in why["waits"])
    assert "Lost: none" not in log() and "aftermath of snapshots" in log()
    assert why["left_out"]["short_snapshots"] == 1
    checked_query(path)


def test_a_short_window_is_logged():
    with daemon("--memory", "256K", program=SCHEDSCOPE):
        wait_until(lambda: workload("bounce", 200) and "raise --memory" in log())
    assert re.search(r"the window holds only .* of the 30.0 s asked for", log())


@pytest.mark.quiet
def test_programs_events_do_not_evict_the_schedulers_nor_go_missing_from_rotated_files():
    flags = "--memory", "4M", "--window", "1h", "--rotate", "1h", "--no-compress"
    with daemon(*flags, program=SCHEDSCOPE), obedient() as order:
        [burner] = workload("burn", 5)
        order("b")
        while status()["left_out"].get("evicted_app_events", 0) < 200_000:
            heard = status()["app_events"]
            order(10_000)
            wait_until(lambda: status()["app_events"] >= heard + 20_000)
        order("e")
        snapshot()
        state = status()
    summary = report("summary", "--tid", burner.tid)
    sections = {section["name"]: section["count"] for section in report("sections")["sections"]}
    slices = "SELECT count(*), sum(dur < 0), sum(name = 'held') FROM slice WHERE dur != 0"
    [(kept, unended, held)] = checked_query(TRACE, slices=slices).slices
    [(everything, _, _)] = checked_query(files("trace")[0], slices=slices).slices
    assert_burnt(TRACE, burner)
    assert (unended, held, state["lost_app_events"]) == (0, 1, 0) and 10_000 < kept < everything and sections
    assert abs(2 * (everything - kept) - summary["left_out"]["evicted_app_events"]) < 10
    assert os.path.getsize(TRACE) < 6 << 20 and "evicted_app_events" not in report(files("trace")[0])["left_out"]


def test_only_root_and_the_group_make_the_daemon_write_snapshots():
    with daemon("--group", GROUP, "--after", 0, "--cooldown", 0, *LISTEN) as process:
        with obedient(user=STRANGER, group=STRANGER, extra_groups=[]) as order:
            order("t", "t")
            wait_until(lambda: metrics(process)['schedscope_left_out_total{what="refused_triggers"}'] == 2)
        assert status()["triggers"][0]["fired"] == 0 and "calls of schedscope_trigger()" in log()
        assert "other than root and --group: 2" in output_of(SANITIZED, "status", "--socket", "control")
        for count, options in enumerate([{}, {"user": STRANGER, "group": STRANGER, "extra_groups": [GROUP]}]):
            with obedient(**options) as order:
                order("t")
                await_files("snapshot", count + 1)


def test_a_noisy_trigger_takes_neither_anothers_place_in_a_snapshot_nor_its_files():
    rare = f"event:signal_deliver,pid={os.getpid()}"
    previous = signal.signal(39, lambda *_: None)
    with daemon("--trigger", "app", "--trigger", rare, "--after", "1h"), obedient() as order:
        order(*"t" * 40)
        wait_until(lambda: status()["triggers"][0]["suppressed"] == 24)
        signal.raise_signal(39)
        wait_until(lambda: status()["triggers"][1]["fired"])
    [shared] = files("snapshot")
    with daemon("--trigger", "app", "--after", 0, "--cooldown", 0, "--keep", 3), obedient() as order:
        for count in range(5):
            order("t")
            wait_until(lambda: status()["snapshots_written"] > count)
    signal.signal(39, previous)
    assert len(files("snapshot")) == 3 and files("snapshot")[0] == shared and log().count("beyond --keep 3") == 3
    assert any("signal_deliver" in mark["text"] for mark in report("summary", shared)["triggers"])
