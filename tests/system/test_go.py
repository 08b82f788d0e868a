"""Stacks of a Go program whose calls we know. Its C code is named only if it is not stripped."""

import os
import subprocess
from pathlib import Path

import pytest
from profiling import SUBJECTS, assert_mostly, profile, samples, stacks, through
from support import SANITIZED, TRACE, background, output_of, recording, report

SOURCE = SUBJECTS / "scenes.go"
MAIN = "main.main", "runtime.main", "runtime.goexit"
SCENES = "inlined", "system", "clock", "grow", "c", "callback", "generic", "deep"


def build_go(program, *flags, source=SOURCE):
    output_of("go", "build", *flags, "-o", program, source, env={"HOME": "/root", **os.environ}, timeout=None)
    return program


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return build_go(tmp_path_factory.mktemp("go") / "scenes", "-ldflags=-s -w")


def line_of(mark):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if line.endswith(f"@{mark}"))


def assert_scenes(program):
    profile(program, *SCENES, 100, frequency=1999)
    found = stacks("cpu", "--comm", "scenes")
    assert samples(stack for stack in found if "incomplete" in stack.frames[-1]) < 0.05 * samples(found)
    for inner, callers in {
        "main.outer": MAIN,
        "runtime.callers.func1": ("runtime.systemstack", "runtime.Callers", "main.onSystemStack", *MAIN),
        "time.now": ("time.Now", "main.readClock", *MAIN),
        "runtime.copystack": ("runtime.morestack", "runtime.goexit"),
        "runtime.asmcgocall": ("runtime.cgocall", *MAIN),
        "main.calledBack": ("[C code]", "main.callThroughC", *MAIN),
        "main.generic[...]": MAIN,
    }.items():
        assert_mostly(through(found, inner), inner, *callers)
    assert through(found, "main.spin", *["main.descend"] * 501, *MAIN)
    assert samples(through(found, "runtime.asmcgocall", "main.callC")) > 100
    # The system stack keeps the return addresses of earlier calls, such as this one.
    assert not through(found, "runtime.callers.func1", "runtime.newproc")

    [inlined] = [stack for stack in through(found, "main.outer") if stack.frames[0] == "main.spin"]
    assert inlined.frames == ["main.spin", "main.inlined", "main.outer", *MAIN]
    assert [place["inlined"] for place in inlined.sources[:3]] == [False, True, False]
    places = [(Path(place["source"]).name, place["line"]) for place in inlined.sources[1:3]]
    assert places == [("scenes.go", line_of("inlined")), ("scenes.go", line_of("outer"))]


def test_a_stripped_program(scenes):
    assert_scenes(scenes)


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["-buildmode=pie", "-ldflags=-extldflags=-static"])
def test_other_kinds_of_program(flags):
    assert_scenes(build_go("./scenes", flags))


def test_blocks_and_wakers_in_go_and_in_c(scenes):
    shell = f"read go; exec {scenes} block 1"
    with background("sh", "-c", shell, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as subject:
        with recording("-p", subject.pid, "--stacks", "offcpu,waker", "-o", TRACE, program=SANITIZED):
            print(file=subject.stdin, flush=True)
            subject.stdout.readline()
    blocked = stacks("offcpu")
    assert through(blocked, "syscall.Read", "main.readByte", "main.block", *MAIN)
    assert through(blocked, "usleep", "runtime.asmcgocall", "main._Cfunc_nap_in_c", "runtime.goexit")
    assert through(blocked, "syscall", "runtime.asmcgocall", "main._Cfunc_hang_in_c", "main.block", *MAIN)
    assert through(stacks("waker"), "syscall.Write", "main.writeByte", "runtime.goexit")
    parked = [each for each in report("why", TRACE, "--all")["findings"] if "runtime.stopm" in (each["stack"] or [])]
    assert max(parked, key=lambda each: each["ns"])["idle"]


def test_why_tells_of_the_collector(scenes):
    profile(scenes, "garbage", 400)
    go = report("why", TRACE)["go"]
    assert 0.05 * go["cpu_ns"] < go["gc_ns"] < go["cpu_ns"]


def test_a_program_whose_table_is_not_found_keeps_its_symbols():
    """The runtime checks its table's version, so this hides the description that leads to the table."""
    build_go("spin", source=SUBJECTS / "spin.go")
    Path("spin").write_bytes(Path("spin").read_bytes().replace(b".noptrdata\0", b".elsewhere\0"))
    assert "Left out: the Go names and lines" in profile("./spin")
    assert_mostly(stacks(), "main.inner", "main.main", "runtime.main", "runtime.goexit.abi0")
    assert report("summary", TRACE)["left_out"]["go_programs"] == 1
