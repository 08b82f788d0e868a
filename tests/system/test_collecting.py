"""Which programs are recorded, what that costs them in memory, and that no section is lost in silence."""

import contextlib
import os
import re
import signal
from pathlib import Path

import pytest

from support import SANITIZED, SCHEDSCOPE, TRACE, output_of, parse_threads, recording, report, run, wait_until
from test_instrument import PROGRAM, alone, obeying, sections

MIB = 1024  # In KiB, as the kernel reports memory.


def accounted(path=TRACE, all_whole=True):
    """Returns the sections that were read, and the events that were counted as lost."""
    result = report("sections", path, program=SCHEDSCOPE)
    assert not all_whole or not any(section["partial"] for section in result["sections"])
    return sum(section["count"] for section in result["sections"]), result["lost_app_events"]


def is_counted(key, path):
    return key.encode() in Path(path).read_bytes()


def shared_kib(pid):
    return int(re.search(r"RssShmem:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@contextlib.contextmanager
def stopped(process):
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    yield
    process.send_signal(signal.SIGCONT)


def ours(*flags, **options):
    return recording("-p", os.getpid(), *flags, **options)


@pytest.mark.parametrize("seed", range(6))
def test_sections_written_equal_those_read_and_those_counted_as_lost(seed):
    with ours(program=SANITIZED if seed % 2 else SCHEDSCOPE) as recorder:
        with stopped(recorder) if seed >= 4 else contextlib.nullcontext():
            [program] = alone(PROGRAM, "random", seed, output="own")
    output_of(SCHEDSCOPE, "export", TRACE, "own", "-o", "both")
    # A collector that is seconds behind makes the sections partial that are open when it gives up.
    collected, logged, merged = (accounted(path, all_whole=path == "own") for path in (TRACE, "own", "both"))
    for read, lost in collected, logged:
        assert read and 2 * read + lost == 2 * program.written
    assert max(collected[0], logged[0]) <= merged[0] <= program.written


def test_a_burst_keeps_its_times_though_its_process_ends_while_the_collector_is_stopped():
    with ours() as recorder, stopped(recorder):
        output_of(PROGRAM, "burst", 8)
    assert accounted() == (640_000, 0) and report("sections", program=SCHEDSCOPE)["sections"][0]["p50_ns"] > 0


def test_every_worker_is_recorded_or_counted():
    output_of(SCHEDSCOPE, "record", "--only-cmd", "--", PROGRAM, "workers", 1200)
    assert accounted() == (1200, 0)
    with contextlib.ExitStack() as stack:
        programs = [stack.enter_context(obeying()) for _ in range(64)]
        output_of("prlimit", "--nofile=160", SCHEDSCOPE, "record", "-p", os.getpid(), "--no-compress", "-t", "100ms")
    assert len(programs) > 160 * 3 // 8 and is_counted("apps_beyond_limit", TRACE)


@pytest.mark.parametrize("flags", [[], ["--only-cmd"]])
def test_a_program_built_against_the_release_is_recorded(flags):
    output_of(SANITIZED, "record", *flags, "--", PROGRAM, "released", 1000)
    assert sections("--comm", "instrumented")[""]["count"] == 1000


def test_rings_hold_what_a_period_needs_and_their_total_is_bounded():
    [idle] = parse_threads(output_of(PROGRAM, "steady-crowd", 1))
    with ours() as recorder:
        [steady] = parse_threads(output_of(PROGRAM, "steady-crowd", 100))
        with stopped(recorder):
            [loud] = parse_threads(output_of(PROGRAM, "loud-crowd"))
    assert steady.peak_kib - idle.peak_kib < 24 * MIB and loud.peak_kib - idle.peak_kib < 40 * MIB
    read, lost = accounted()
    assert 2 * read + lost == 2 * 40 * (100 * 500 + 100_000) and read > 40 * 100 * 500


def test_the_logger_drains_within_a_budget():
    [loud] = alone(PROGRAM, "loud-crowd")
    read, lost = accounted()
    assert loud.peak_kib < 80 * MIB and 2 * read + lost == 2 * 40 * 100_000


def test_memory_goes_back_after_a_burst_and_when_the_readers_leave():
    with obeying() as program:
        with ours() as recorder:
            for is_last in False, True:
                with stopped(recorder):
                    program.tell(60_000)
                    assert shared_kib(program.pid) > 1.5 * MIB
                if not is_last:
                    wait_until(lambda: shared_kib(program.pid) < MIB / 4)
        wait_until(lambda: shared_kib(program.pid) < MIB / 4)
    assert accounted() == (240_000, 0)


def test_a_program_stops_recording_for_a_collector_that_died_before_it_answered():
    with contextlib.ExitStack() as stack:
        with ours(stop=signal.SIGKILL, status=-signal.SIGKILL) as recorder:
            recorder.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
            program = stack.enter_context(obeying())
            assert program.tell(1)
        wait_until(lambda: not program.tell(100_000))
        assert shared_kib(program.pid) < MIB / 4


def test_running_programs_that_a_filter_chooses_record_as_soon_as_the_collector_is_ready():
    with contextlib.ExitStack() as stack:
        programs = [stack.enter_context(obeying()) for _ in range(64)]
        with ours() as recorder, stopped(recorder):
            answers = [program.tell(1) for program in programs]
    assert all(answers) and accounted() == (2 * len(programs), 0)


def test_a_program_that_has_closed_its_descriptors_is_still_found():
    with obeying() as program:
        program.tell("c")
        with ours():
            program.tell(3)
    assert accounted() == (6, 0)


def test_a_task_filter_limits_the_programs_that_are_opened():
    with obeying() as chosen, obeying() as other:
        with recording("--tid", chosen.pid, program=SANITIZED), obeying() as newcomer:
            assert chosen.tell(1) and not other.tell(2)
            wait_until(lambda: not newcomer.tell(4))
        assert accounted() == (2, 0)
        with recording("--comm", "renamed", program=SANITIZED):
            assert not chosen.tell(0)
            chosen.tell("n")
            wait_until(lambda: chosen.tell(0))
            assert chosen.tell(3) and not other.tell(4)
        assert accounted() == (6, 0)


@pytest.mark.parametrize("prefix", [[], ["unshare", "--pid", "--fork", "--mount-proc"]])
def test_a_program_is_chosen_by_any_of_its_threads(prefix):
    script = """mkfifo ready; "$0" record --comm handler --ready-fd 1 >ready & read line <ready
                "$1" burst 1; "$1" requests 1; kill $!; wait $!"""
    output_of(*prefix, "sh", "-ec", script, SANITIZED, PROGRAM)
    assert [section["count"] for section in sections().values()] == [1, 1, 1]


def test_the_logger_resumes_after_a_disk_was_full():
    os.mkdir("disk")
    script = 'mount -t tmpfs -o size=32M none disk; SCHEDSCOPE_OUTPUT=disk/log "$@"; cp disk/log .'
    with obeying("unshare", "--mount", "sh", "-ec", script, "-") as program:
        filler = Path(f"/proc/{program.pid}/cwd/disk/filler")
        assert run("cp", "/dev/zero", filler).returncode
        program.tell(1000)
        assert program.tell("f") == -28
        program.tell(1000)
        filler.unlink()
        assert program.tell("f") == 0
        program.tell(1000)
        program.stdin.close()
        assert program.wait() == 0
    assert accounted("log") == (6000, 0)


def test_what_the_limits_cut_is_counted():
    output_of(SANITIZED, "record", "--no-compress", "--only-cmd", "--", PROGRAM, "requests", 1)
    assert b"app_" not in Path(TRACE).read_bytes()
    with ours("--no-compress"):
        alone(PROGRAM, "limits", output="own")
    for path in TRACE, "own":
        assert b"app_long_names\x10\x02" in Path(path).read_bytes()
        assert b"app_variables\x10\x03" in Path(path).read_bytes()
