"""CPython's frames, against what the interpreter itself says."""

import shutil
from pathlib import Path
from subprocess import PIPE

import pytest

from answers import await_sleep_in, why
from profiling import SUBJECTS, profile, samples, stacks, through
from pythons import NAPS, PYTHONS, command_for, folded, missed_naps, python_frames
from services import PYTHON
from support import SANITIZED, background, output_of, recording, report

KINDS = "--stacks", "cpu,offcpu,waker"
# On a busy machine, a short program can end before the recorder has read its interpreter. So it gets longer.
LENGTHS = 3, 20, 200


def record(*command):
    return output_of(SANITIZED, "record", "--only-cmd", *KINDS, "-b", "128M", "--", *command)


@pytest.mark.parametrize("python", PYTHONS)
def test_functions_files_and_lines_are_pythons_own(python):
    def has_all(rounds):
        missed = missed_naps(record(*command_for(python), NAPS, rounds))
        return not missed and any("in_a_thread " in "".join(python_frames(stack)[-1:]) for stack in folded("waker"))

    assert any(map(has_all, LENGTHS))


@pytest.mark.parametrize("python", PYTHONS)
def test_a_sleeper_from_before_the_recording_has_native_frames_between_its_own(python):
    with background(*command_for(python), SUBJECTS / "python_callback.py", stdin=PIPE, stdout=PIPE) as subject:
        subject.stdout.readline()
        await_sleep_in(subject.pid, "poll", "select")
        output_of(SANITIZED, "record", "-p", subject.pid, *KINDS, "-t", "50ms")
    [stack] = stacks("offcpu")
    sort = next(name for name in stack.frames if "qsort" in name)
    assert through([stack], "wait", "bsearch", "search", sort, "sort", "<module>")
    assert "[incomplete" not in stack.frames[-1] and "_PyEval_EvalFrameDefault" not in stack.frames


def test_an_interpreter_under_another_name_in_a_container():
    Path("inside").mkdir()
    script = f"mount -t tmpfs none inside; cp {PYTHON[0]} inside/server; PYTHONHOME=/usr inside/server -s {NAPS} $0"
    container = "unshare", "--mount", "--pid", "--fork", "sh", "-ec", script
    assert any(not missed_naps(record(*container, rounds)) for rounds in LENGTHS)


def test_a_recorder_in_a_pid_namespace():
    inside = "unshare", "--pid", "--fork", "--mount-proc", SANITIZED, "record", "--only-cmd", *KINDS, "--"
    assert any(not missed_naps(output_of(*inside, *PYTHON, NAPS, rounds)) for rounds in LENGTHS)


def test_samples_of_a_process_that_was_running_already():
    program = "def count():\n for _ in range(10**7): pass\nprint(flush=True)\nwhile input(): count(); print()"

    def is_mostly_named(length):
        with recording("-p", subject.pid, "-F", "997", "-b", "128M", program=SANITIZED):
            for _ in range(length):
                print("more", file=subject.stdin, flush=True)
                subject.stdout.readline()
        return samples(through(stacks(), "count", "<module>", "_start")) > 0.8 * samples(stacks()) > 0

    with background(*PYTHON, "-uc", program, stdin=PIPE, stdout=PIPE) as subject:
        subject.stdout.readline()
        assert any(map(is_mostly_named, LENGTHS))


def test_an_interpreter_that_execs_another_version():
    first = *PYTHON, "-c", "import os, sys, time; time.sleep(0.1); os.execvp(sys.argv[1], sys.argv[1:])"
    assert any(not missed_naps(record(*first, *command_for("3.13"), NAPS, rounds)) for rounds in LENGTHS)


def test_a_recursion_past_the_limit_keeps_its_innermost_frames():
    program = "import time\ndef down(n): down(n - 1) if n else [time.sleep(0.002) for _ in range({})]\ndown(900)"

    def deep_stacks(length):
        record(*PYTHON, "-c", program.format(30 * length))
        return [stack for stack in stacks("offcpu") if "down" in stack.frames and "clock_nanosleep" in stack.frames]

    stack = next(filter(None, map(deep_stacks, LENGTHS)))[0]
    assert stack.frames.count("down") == 511 and stack.frames[-1] == "[incomplete: too deep]"


def test_an_unknown_version_keeps_its_native_frames_and_says_so():
    image = bytearray(Path(PYTHON[0]).read_bytes())
    symbols = [line.split() for line in output_of("readelf", "-W", "--dyn-syms", PYTHON[0]).splitlines()]
    address = next(int(words[1], 16) for words in symbols if words[-1:] == ["Py_Version"])
    segments = [line.split() for line in output_of("readelf", "-Wl", PYTHON[0]).splitlines() if " LOAD " in line]
    start, offset = max((int(row[2], 16), int(row[1], 16)) for row in segments if int(row[2], 16) <= address)
    image[address - start + offset + 2] = 40
    shutil.copy(PYTHON[0], "python3.40")
    Path("python3.40").write_bytes(image)
    said = profile("env", "PYTHONHOME=/usr", "./python3.40", NAPS, 2, kinds="offcpu")
    assert said.count("another version than CPython 3.8 to 3.14") == 1
    assert through(stacks("offcpu"), "_PyEval_EvalFrameDefault", "_start") and not through(stacks("offcpu"), "nap")
    assert "python_stacks" not in report("summary")["left_out"]


@pytest.mark.parametrize("python", PYTHONS)
def test_waits_for_the_gil_are_one_lock_with_the_holders_function(python):
    pid, worker = map(int, record(*command_for(python), SUBJECTS / "gil_holder.py").split())
    [gil] = [finding for finding in why("--tid", pid, "--all").findings if finding.object == "the GIL"]
    holder = next(each for each in gil.culprits if (each.cause, vars(each).get("tid")) == ("running", worker))
    assert (gil.cause, gil.idle) == ("lock", False) and "render" in holder.stack


def test_a_blocked_event_loop_shows_the_python_caller():
    pid = record(*PYTHON, SUBJECTS / "blocked_loop.py").split()[0]
    timers = (finding for finding in why("-p", pid, "--all").findings if finding.cause == "timer")
    [finding] = [finding for finding in timers if "main" in (finding.stack or ())]
    assert "blocked its event loop" in finding.text
    source = finding.sources[finding.stack.index("main")]
    assert "time.sleep(0.25)" in Path(source.source).read_text().splitlines()[source.line - 1]
