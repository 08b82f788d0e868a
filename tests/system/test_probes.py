"""Probes, on programs whose calls end in every way. Each test probes a file of its own."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from oracle import checked_query
from profiling import stacks
from services import SUBJECTS
from support import MS, SANITIZED, TRACE, assert_one_message, background, output_of, recording, report, run, wait_until

LIBC = "/usr/lib/x86_64-linux-gnu/libc.so.6"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    path = tmp_path_factory.mktemp("probed") / "probed"
    output_of("gcc", "-O2", "-g", "-fstack-protector-all", "-o", f"{path}-guarded", SUBJECTS / "probed.c")
    output_of("gcc", "-O2", "-g", "-Wl,-z,noseparate-code", "-o", path, SUBJECTS / "probed.c")
    return path


@pytest.fixture
def probed(built):
    return Path(shutil.copy(built, ".")).resolve()


def flags_for(*specs):
    return [word for spec in specs for word in ("--probe", spec)]


def record(specs, *command, flags=()):
    done = run(SANITIZED, "record", "--only-cmd", *flags_for(*specs), *flags, "--", *command)
    assert done.returncode == 0, done.stderr
    return done


def probe(specs, *command, flags=()):
    """The program must say what it says without probes."""
    done = record(specs, *command, flags=flags)
    assert done.stdout == output_of(*command)
    return done.stderr


def sections():
    return {section["name"]: section for section in report("sections")["sections"]}


def counts():
    """For each name, how many calls there were, and how many of them were not seen whole."""
    return {name: (section["count"], section["partial"]) for name, section in sections().items()}


def is_patched(pid, path):
    """Whether the process's code differs from its file's."""
    start, end, offset = next(
        (*(int(word, 16) for word in line.split()[0].split("-")), int(line.split()[2], 16))
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
        if " r-xp " in line and line.endswith(str(path))
    )
    with open(f"/proc/{pid}/mem", "rb") as memory:
        return os.pread(memory.fileno(), end - start, start) != path.read_bytes()[offset:][: end - start]


@pytest.mark.parametrize("variant", ["", "-guarded"])
def test_each_call_is_a_section_with_its_values(built, variant):
    program = shutil.copy(f"{built}{variant}", "./probed")
    specs = f"{program}:greet,arg1:int,arg2:str,arg3:hex,ret:int", f"{program}:rec*", f"{program}:choose"
    probe(specs, program, "plain", 12)
    assert counts() == {"greet": (12, 0), "recurse": (60, 0), "choose": (12, 0)}
    value = "extract_arg(arg_set_id, 'debug.{}')".format
    trace = checked_query(
        TRACE,
        values=f"SELECT {', '.join(map(value, ['arg1', 'arg2', 'arg3', 'ret']))} FROM slice WHERE name = 'greet'",
        depths="SELECT depth, count(*) FROM slice WHERE name = 'recurse' AND dur > 0 GROUP BY depth",
    )
    assert trace.values == [(turn, "hello", "0xffffffffffffffff", -turn) for turn in range(12)]
    assert trace.depths == [(depth, 12) for depth in range(5)]


def test_a_call_lasts_through_its_tail_call_and_stacks_stay_whole(probed):
    probe([f"{probed}:tail_*,ret", f"{probed}:nap"], probed, "tails", 10, flags=("--stacks", "offcpu"))
    tails = "tail_to_nap", "tail_to_libc", "tail_through_pointer"
    assert counts() == dict.fromkeys(tails, (10, 0)) | {"nap": (20, 0)}
    assert all(section["p50_ns"] > 1.9 * MS for section in sections().values())
    naps = [stack.frames for stack in stacks("offcpu") if "nap" in stack.frames]
    assert naps and all("main" in frames and frames[-1] == "_start" for frames in naps)


def test_a_tail_call_whose_return_cannot_be_seen_is_partial(probed):
    probe([f"{probed}:tail_to_libc"], probed, "unseen-tail", 10)
    assert counts() == {"tail_to_libc": (10, 10)}


def assert_billed_no_sleep(name):
    assert "timer" not in {cause for cause, ns in report("why", "--section", name)["budget"].items() if ns}


def test_a_call_that_longjmp_leaves_ends_before_the_next_sleep(probed):
    probe([f"{probed}:may_escape"], probed, "escapes", 20)
    assert counts() == {"may_escape": (20, 10)}
    assert_billed_no_sleep("may_escape")


def test_exceptions_pass_through_a_probed_frame():
    output_of("g++", "-O2", "-o", "till", SUBJECTS / "probed.cc")
    probe(["./till:shop::Till<int, char>::pay,arg1:int"], "./till")
    assert counts() == {"shop::Till<int, char>::pay": (20, 10)}
    assert_billed_no_sleep("shop::*")


def test_a_call_that_switches_stacks_goes_on_when_it_comes_back(probed):
    probe([f"{probed}:yield_once"], probed, "fibers", 20)
    assert counts() == {"yield_once": (20, 2)} and sections()["yield_once"]["p50_ns"] > 3.9 * MS
    assert_billed_no_sleep("yield_once")


@pytest.fixture(scope="module")
def go_server(tmp_path_factory):
    home = tmp_path_factory.mktemp("go")
    environment = os.environ | {"GOCACHE": str(home / "cache"), "CGO_ENABLED": "0"}
    output_of("go", "build", "-ldflags=-s -w", "-o", home / "server", SUBJECTS / "probed.go", env=environment)
    return home / "server"


def test_a_goroutines_call_returns_on_another_thread_while_the_first_runs_on(go_server):
    record([f"{go_server}:main.hop"], go_server, "hop")
    assert counts() == {"main.hop": (200, 0)}


def test_goroutines_keep_their_calls_through_growth_waits_and_panics(go_server):
    os.link(go_server, "server")
    specs = "./server:main.handle,arg1,arg2:str,ret", "./server:main.grow", "./server:main.fail", "./server:main.block"
    total, handling_ns = map(int, record(specs, "./server").stdout.split())
    assert total == int(output_of("./server").split()[0])
    assert counts() == {"main.handle": (80, 0), "main.grow": (1680, 0), "main.fail": (80, 40), "main.block": (8, 0)}
    assert 80 * 5 * MS < sections()["main.handle"]["total_ns"] <= handling_ns
    calls = report("why", "--section", "main.handle")["calls"]
    values = calls["worst"][0]["values"]
    assert values["arg2"] == "a longer" and values["ret"] == 218 + values["arg1"]
    # Only a sleep in a system call is the goroutine's own.
    awake = {"running", "contention", "unknown", "irq", "steal", "wake-from-idle", "realtime"}
    slept = sum(ns for cause, ns in calls["median"]["budget"].items() if cause not in awake)
    assert calls["median"]["duration_ns"] > 5 * MS > 5 * slept
    budget = report("why", "--section", "main.block")["budget"]
    assert budget["timer"] + budget.get("unknown", 0) > 8 * 19 * MS and budget["timer"] > 19 * MS


def test_usdt_pairs_are_sections_and_lone_sites_markers(probed):
    usdt = f"usdt:{probed}:shop"
    probe([f"{usdt}:order__start,arg1,arg2:str,ret", f"{usdt}:order__done", f"{usdt}:b*,arg1"], probed, "orders", 20)
    assert counts() == {"order": (20, 2)}
    bells = "SELECT count(*), min(extract_arg(arg_set_id, 'debug.arg1')) FROM slice WHERE name = 'bell' AND dur = 0"
    assert checked_query(TRACE, bells=bells).bells == [(18, 5)]
    slept = [call for call in report("why", "--section", "order")["calls"]["worst"] if call["duration_ns"] > 50 * MS]
    assert {"arg1": 4, "arg2": "even", "ret": -4} in [call["values"] for call in slept]


def test_only_chosen_tasks_are_recorded_and_a_slow_call_fires_a_trigger(probed):
    flags = "--comm", "chosen", "--trigger", "section:order>40ms", "--after", "0s", "--count", 1
    os.link(probed, "chosen")
    with recording(*flags, *flags_for(f"usdt:{probed}:shop:order"), program=SANITIZED, stop=None):
        output_of(probed, "orders", 20)
        output_of("./chosen", "orders", 5)
    assert sections()["order"]["count"] == 5


def in_container(layer, *command):
    """Runs the command with an overlay of that folder on ./image."""
    script = f'mount -t overlay none -o lowerdir={layer}:empty image && exec "$@"'
    return "unshare", "--mount", "sh", "-c", script, "sh", *command


def test_programs_in_containers_are_probed_once_whenever_they_start(built):
    for folder in "image", "empty", "old", "new":
        os.mkdir(folder)
    for layer in "old", "new":
        shutil.copy(built, f"{layer}/contained")
    program, pipes = Path("image/contained").resolve(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    shutil.copy("/bin/sh", "chosen-shell")
    waiting = in_container("old", "./chosen-shell", "-c", f"echo; read go; {program} plain 7")

    with background(*waiting, **pipes) as first, background(*waiting, **pipes) as second:
        assert first.stdout.readline() == second.stdout.readline() == "\n"
        flags = "--comm", "chosen-shell", "--probe-budget", 10**9, *flags_for(f"{program}:greet", f"{program}:nap")
        with recording(*flags, program=SANITIZED):
            for container in first, second:
                container.communicate("\n")
            with background(*in_container("new", "./chosen-shell", "-c", f"exec {program} tails -1")) as later:
                wait_until(lambda: '"nap"' in run(SANITIZED, "report", "sections", "--json").stdout)
                assert later.poll() is None
    assert counts()["greet"] == (14, 0) and report("summary")["left_out"]["first_probed_calls"] == 2


def test_a_probe_beyond_its_budget_is_detached(probed):
    with background(probed, "spin", -1) as spinner:
        flags = "-p", spinner.pid, "--probe-budget", 1000, *flags_for(f"{probed}:greet")
        with recording(*flags, program=SANITIZED) as recorder:
            assert "the probe of greet is detached" in recorder.stderr.readline()
            wait_until(lambda: not is_patched(spinner.pid, probed))
    assert report("summary")["left_out"]["detached_probes"] == 1


def test_a_probe_is_detached_when_its_file_is_written_to(built, probed):
    with recording("--comm", "probed", *flags_for(f"{probed}:greet"), program=SANITIZED) as recorder:
        shutil.copyfile(f"{built}-guarded", probed)
        assert "the probe of greet is detached, since its file was written to" in recorder.stderr.readline()


@pytest.mark.parametrize("stop, status", [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 0)])
def test_nothing_stays_attached(probed, stop, status):
    with background(probed, "tails", -1) as target:
        with recording("-p", target.pid, *flags_for(f"{probed}:nap"), stop=stop, status=status):
            wait_until(lambda: is_patched(target.pid, probed))
        wait_until(lambda: not is_patched(target.pid, probed))
        assert target.poll() is None


@pytest.mark.parametrize(
    "spec, phrase",
    [
        ("./probed:gret", "no function 'gret'; nearest: greet"),
        ("./probed:only_inlined", "was inlined into its callers"),
        ("./libc:memcpy_", "nearest: memcpy"),
        ("./libc:strlen", "is an indirect function"),
        ("./probed:greet,arg7", "passed on the stack"),
        ("./probed:greet,arg1:float", "the types are int, uint, long, ulong, hex and str"),
        ("./probed:greet,arg1,arg2,arg3,arg4", "at most 3 arguments"),
        ("usdt:./probed:store:bell", "the provider of bell is shop"),
        ("usdt:./probed:shop:bel", "nearest: bell"),
        ("./probed", "a probe is FILE:FUNCTION"),
        ("./missing:main", "check the path"),
        ("./script:main", "probe its interpreter"),
        ("kernel:vfs_raed", "nearest: vfs_read"),
    ],
)
def test_what_cannot_be_probed_gets_its_reason(probed, spec, phrase):
    shutil.copy(LIBC, "libc")
    Path("script").write_text("#!/bin/sh\n")
    done = run(SANITIZED, "record", "--only-cmd", "--probe", spec, "--", "touch", "ran")
    assert_one_message(done, 2, phrase)
    assert not Path("ran").exists() and not Path(TRACE).exists()


def test_what_is_listed_can_be_probed(probed):
    listed = output_of(SANITIZED, "list", "--probes", probed, "order*", "recurse").splitlines()
    assert listed == [
        f"usdt:{probed}:shop:order__start  (section order, until order__done; 2 arguments)",
        f"{probed}:recurse",
    ]
    probe([line.split()[0] for line in listed], "sh", "-c", f"{probed} orders 1; {probed} plain 1")
    assert counts() == {"order": (1, 0), "recurse": (5, 0)}
