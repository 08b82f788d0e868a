"""Generated code: perf maps and jitdump files, of a compiler whose every step we choose, and of Node."""

from pathlib import Path

import pytest
from oracle import checked_query
from profiling import SUBJECTS, assert_mostly, profile, samples, stacks, through
from support import SANITIZED, TRACE, output_of, report

# The recorder holds the process's /tmp from when it has unwound the first generated frame.
AWAIT_SOUGHT = "until ls -l /proc/$RECORDER/fd 2>/dev/null | grep -q ' /tmp$'; do sleep .01; done"
NODE_OPTIONS = "--perf-basic-prof", "--interpreted-frames-native-stack"


@pytest.fixture(scope="module")
def compiler(tmp_path_factory):
    program = tmp_path_factory.mktemp("jit") / "compiler"
    output_of("gcc", "-O2", "-fno-ipa-icf", "-o", program, SUBJECTS / "compiler.c")
    return program


def names_below(caller, kind="cpu", trace=TRACE):
    """The samples of each name that the generated function has."""
    found = {}
    for stack in through(stacks(kind, trace=trace), "spin" if kind == "cpu" else "nap", caller, "main", "_start"):
        name = stack.frames[stack.frames.index(caller) - 1]
        found[name] = found.get(name, 0) + stack.samples
    return found


def left_out():
    return report("summary", TRACE)["left_out"]


def test_a_perf_map_that_reuses_an_address(compiler):
    """How long the doubt lasts depends on how far the recorder is behind, but it never gives the other name."""
    first = "line=first", "flush", "early", AWAIT_SOUGHT, "early"
    profile(compiler, "map", *first, "line=second", "flush", "late")
    assert set(names_below("early")) - {"[jit]"} == {"first"}
    assert set(names_below("late")) - {"[jit]"} == {"second"}


def test_a_perf_map_that_is_written_at_the_exit(compiler):
    profile(compiler, "early", AWAIT_SOUGHT, "map", "line=first", kinds="cpu,offcpu")
    assert list(names_below("early")) == list(names_below("early", "offcpu")) == ["first"]
    assert "jit_names" not in left_out()
    named = """SELECT count(*) FROM perf_sample JOIN stack_profile_callsite leaf ON leaf.id = callsite_id
        JOIN stack_profile_callsite caller ON caller.id = leaf.parent_id
        JOIN stack_profile_frame frame ON frame.id = caller.frame_id
        JOIN stack_profile_symbol symbol USING (symbol_set_id) WHERE symbol.name = 'first'"""
    assert checked_query(TRACE, named=named).named[0][0] > 0.8 * names_below("early")["first"]


def test_a_late_map_with_two_names_for_an_address_gives_neither(compiler):
    profile(compiler, "map", "line=first", "early", "line=second", "late")
    assert list(names_below("early")) == ["[jit]"] and "first" not in names_below("late")
    assert left_out()["jit_addresses"]


@pytest.mark.parametrize("flush", [("flush",), pytest.param((), marks=pytest.mark.slow)], ids=["half", "at the exit"])
def test_a_jitdump_file_that_reuses_an_address(compiler, flush):
    profile(compiler, "dump", "load=first", *flush, "early", "load=second", "late", kinds="cpu,offcpu")
    output_of(SANITIZED, "export", TRACE, "-o", "again.pftrace")
    for kind, trace in ("cpu", TRACE), ("offcpu", TRACE), ("cpu", "again.pftrace"):
        assert list(names_below("early", kind, trace)) == ["first"]
        assert list(names_below("late", kind, trace)) == ["second"]
    checked_query(TRACE)


def test_a_container_that_is_gone_once_its_map_is_written(compiler):
    Path("compiler").write_bytes(compiler.read_bytes())
    Path("compiler").chmod(0o755)
    script = "mount -t tmpfs none /tmp; exec ./compiler early \"$0\" map line=inside 'rm perf.map'"
    profile("unshare", "--mount", "--pid", "--fork", "sh", "-ec", script, AWAIT_SOUGHT)
    assert list(names_below("early")) == ["inside"]


def test_the_map_of_an_earlier_process_is_ignored(compiler):
    said = profile(compiler, "map", "line=stale", "flush", "touch -d '1 hour ago' perf.map", "early")
    assert list(names_below("early")) == ["[jit]"]
    assert "wrote no /tmp/perf-PID.map" in said


def profile_node(*options):
    """Node leaves its map behind."""
    script = f'ln -s /tmp/perf-$$.map perf.map; exec node "$@" {SUBJECTS / "long_turn.js"}'
    return profile("sh", "-c", script, "sh", *options, frequency=499)


@pytest.mark.parametrize("option", ["--perf-basic-prof", pytest.param("--perf-prof", marks=pytest.mark.slow)])
def test_node(option):
    assert "--perf-basic-prof" not in profile_node(option, NODE_OPTIONS[1])
    inside = through(stacks(), "onTimer")
    assert_mostly(inside, "buildReport", "onTimer", "uv_run")
    assert samples(stack for stack in inside if "[jit]" in stack.frames) < 0.1 * samples(inside)
    turn = next(each for each in report("why", TRACE, "--comm", "node*")["findings"] if each["cause"] == "running")
    place = turn["sources"][turn["stack"].index("buildReport")]
    assert "event loop" in turn["text"] and (Path(place["source"]).name, place["line"]) == ("long_turn.js", 9)


def test_node_without_a_map_is_told_how_to_make_one():
    assert " ".join(NODE_OPTIONS) in profile("node", SUBJECTS / "long_turn.js", frequency=199)
    assert through(stacks(), "[jit]", "uv_run")
