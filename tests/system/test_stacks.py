"""Stacks of programs whose calls we know, built without frame pointers."""

import math
import os
import random
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from gaps import record_every_wakeup, record_without_gaps
from oracle import checked_query
from profiling import AWAIT_FOUND, AWAIT_IDLE, AWAIT_UNWOUND, SUBJECTS, WHOLE, assert_blocks, assert_mostly, build
from profiling import profile, samples, stacks, through
from support import MS, SANITIZED, SCHEDSCOPE, TRACE, WORKLOAD, assert_one_message, background
from support import output_of, recording, report, run, wait_until

NOBODY = 65534


def test_time_per_function_is_within_sampling_error():
    """Even independent samples would be six standard errors off only once in 100 million runs."""
    profile(build("subject"), "split", 2000, frequency=4001)
    found = stacks()
    count = samples(through(found, *WHOLE))
    assert count > 0.95 * samples(found)
    assert sum(stack.ns for stack in found) == pytest.approx(2000 * MS, rel=0.15)
    for name, share in ("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1):
        error = math.sqrt(share * (1 - share) / count)
        assert samples(through(found, "spin", name)) / count == pytest.approx(share, abs=6 * error)

    rows = checked_query(
        TRACE,
        leaves="""SELECT count(*) FROM perf_sample JOIN thread USING (utid)
            JOIN stack_profile_callsite site ON site.id = callsite_id
            JOIN stack_profile_frame frame ON frame.id = frame_id
            WHERE thread.name = 'subject' AND frame.name = 'spin'""",
    )
    assert rows.leaves == [(samples(stack for stack in found if stack.frames[0] == "spin"),)]


@pytest.mark.parametrize(
    "flags", ["-static", "-no-pie", "-static-pie", "-Wl,--build-id=none", "-g -fno-asynchronous-unwind-tables"]
)
def test_kinds_of_program(flags):
    profile(build("subject", *flags.split()), "split", 200)
    assert_mostly(stacks(), *WHOLE)


@pytest.mark.parametrize(
    "mode, frames",
    [
        ("signal", ("spin", "handler", "interrupted", "main", "_start")),
        ("plugin", ("in_plugin", "call_plugin", "main", "_start")),
    ],
)
def test_through_foreign_frames(mode, frames):
    build("plugin.so", "-shared", "-fPIC", "-DLEAF=in_plugin")
    profile(build("subject"), mode, 200)
    assert_mostly(stacks(), *frames)


@pytest.mark.parametrize(
    "mode, caller, leaf", [("clock", "read_clock", "clock_gettime"), ("stub", "call_stub", "[plt]")]
)
def test_out_of_code_that_has_no_ordinary_frame(mode, caller, leaf):
    profile(build("subject"), mode, 200)
    inside = [stack for stack in stacks() if leaf in stack.frames[0]]
    assert samples(inside) > 50
    assert_mostly(inside, caller, "main", "_start")
    assert mode == "stub" or report("stacks", TRACE)["cpu"]["functions"][0]["file"] == "[vdso]"


def test_deep_stacks_are_whole_and_deeper_ones_say_that_they_are_not():
    subject = build("subject")
    profile(subject, "descend", 200, 500)
    assert_mostly(stacks(), "spin", *["descend"] * 500, "main", "_start")
    assert "too deep" in profile(subject, "descend", 200, 5000)
    assert_mostly(stacks(), "spin", *["descend"] * 127, "[incomplete: too deep]")
    assert report("summary", TRACE)["whole_stacks"] < 0.2 * report("summary", TRACE)["stacks"]


def test_a_program_with_no_section_headers():
    subject = Path(build("subject"))
    image = bytearray(subject.read_bytes())
    image[40:48], image[60:64] = bytes(8), bytes(4)
    subject.write_bytes(image)
    profile(subject.resolve(), "split", 200)
    assert_mostly(stacks(), "__libc_start_main")


def test_code_without_tables_is_not_guessed_at():
    profile(build("subject", "-fno-asynchronous-unwind-tables"), "split", 200)
    assert_mostly(stacks(), "spin", "[incomplete: no unwind data]")


def test_frame_pointers_stand_in_for_tables():
    profile(build("subject", "-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer"), "split", 200)
    assert_mostly(stacks(), *WHOLE)


@pytest.mark.parametrize("flags", [(), ("-ldflags=-w",)])
def test_go(flags):
    output_of("go", "build", *flags, "-o", "spin", SUBJECTS / "spin.go", env={"HOME": "/root", **os.environ})
    profile("./spin")
    found = stacks()
    assert_mostly(found, "main.inner", "main.main", "runtime.main")
    assert not any("incomplete" in stack.frames[-1] for stack in through(found, "main.inner"))


def test_generated_code():
    profile(build("subject"), "jit", 300, env={**os.environ, "GENERATED_NAME": "JS:*parse /app.js:3"})
    assert_mostly(stacks(), "spin", "JS:*parse /app.js:3", "call_generated", "main", "_start")


@pytest.mark.parametrize("owner, user, is_named", [(NOBODY, NOBODY, True), (0, NOBODY, True), (NOBODY, 0, False)])
def test_a_perf_map_must_belong_to_the_processs_user_or_to_root(owner, user, is_named):
    settings = {"GENERATED_NAME": "generated", "MAP_OWNER": str(owner), "RUN_AS": str(user)}
    profile(build("subject"), "jit", 100, env={**os.environ, **settings})
    assert_mostly(through(stacks(), "spin"), "generated" if is_named else "[jit]", "call_generated", "main")


def test_a_library_that_replaces_another_after_many_mappings():
    build("old.so", "-shared", "-fPIC", "-DLEAF=in_older_")
    build("plugin.so", "-shared", "-fPIC", "-DLEAF=in_plugin")
    said = profile(build("subject"), "swap", 200, env={**os.environ, "AWAIT_RECORDER": AWAIT_IDLE})
    # A recorder that has lost reports of mappings reads them anew, which would prove nothing.
    assert "reports of mappings" not in said
    assert samples(through(stacks(), "in_plugin", "swap_plugins", "main")) > 150
    assert not through(stacks(), "in_older_")


@pytest.mark.parametrize(
    "symbol, name",
    [
        ("_ZN6engine5QueueIiE3popEx", "engine::Queue<int>::pop"),
        ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
        ("_RNvNtCs1234_7mycrate6parser4next", "mycrate::parser::next"),
    ],
)
def test_demangling(symbol, name):
    profile(build("subject", f"-DLEAF={symbol}"), "split", 100)
    assert_mostly(stacks(), name, "main")


def build_id(path):
    return re.search(r"Build ID: (\w+)", output_of("readelf", "-n", path))[1]


def test_stripped_code_is_grouped_by_function():
    subject = build("subject")
    start = re.search(r"0*(\w+) T spin", output_of("nm", subject))[1]
    output_of("strip", subject)
    profile(subject, "split", 200)
    top = report("stacks", TRACE)["cpu"]["functions"][0]
    assert (top["name"], top["build_id"]) == (f"subject+0x{start}", build_id(subject))
    assert top["self_ns"] > 150 * MS


@pytest.mark.parametrize("by", ["debuglink", "build id"])
def test_separate_debug_files(by):
    subject = build("subject", "-g", "-fno-asynchronous-unwind-tables")
    identity = build_id(subject)
    debug = Path("subject.debug" if by == "debuglink" else f"lib/.build-id/{identity[:2]}/{identity[2:]}.debug")
    debug.parent.mkdir(parents=True, exist_ok=True)
    output_of("objcopy", "--only-keep-debug", subject, debug)
    output_of("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug}"] * (by == "debuglink"), subject)
    mount = "mount --bind lib /usr/lib/debug;" * (by == "build id")
    wait = AWAIT_UNWOUND.format("subject") * (by == "build id")
    profile("unshare", "--mount", "sh", "-ec", f"{mount} {subject} split 300; {wait}")
    assert_mostly(stacks("cpu", "--comm", "subject"), *WHOLE)


def test_a_copied_build_id_lends_no_names():
    genuine = build("genuine")
    os.chown(build("forged", "-DLEAF=forged", f"-Wl,--build-id=0x{build_id(genuine)}"), NOBODY, NOBODY)
    profile("sh", "-c", "./forged split 100; ./genuine split 100")
    assert_mostly(stacks("cpu", "--comm", "forged"), "forged", "main")
    assert_mostly(stacks("cpu", "--comm", "genuine"), *WHOLE)


@pytest.mark.parametrize(
    "owner, debug_owner, mode, is_named",
    [(NOBODY, NOBODY, 0o644, True), (0, NOBODY, 0o644, False), (0, 0, 0o666, False)],
)
def test_a_debug_file_must_belong_to_the_programs_owner_or_to_root(owner, debug_owner, mode, is_named):
    subject = build("subject")
    output_of("objcopy", "--only-keep-debug", subject, "subject.debug")
    output_of("objcopy", "--strip-all", "--add-gnu-debuglink=subject.debug", subject)
    os.chown(subject, owner, 0)
    os.chown("subject.debug", debug_owner, 0)
    os.chmod("subject.debug", mode)
    profile(subject, "split", 100)
    assert_mostly(stacks(), "__libc_start_main")
    assert bool(through(stacks(), "spin")) == is_named


@pytest.mark.parametrize("change", ["true", "chmod 700 merged/subject"])
def test_a_program_in_an_overlay_of_two_file_systems(change):
    """Its mapping and stat() then disagree about the file."""
    build("subject")
    script = f"""mkdir lower top merged; cp subject lower; mount -t tmpfs none top; mkdir top/upper top/work
        mount -t overlay -o lowerdir=lower,upperdir=top/upper,workdir=top/work,xino=on none merged; {change}
        merged/subject split 200; {AWAIT_FOUND.format("subject")}"""
    profile("unshare", "--mount", "sh", "-ec", script)
    assert_mostly(stacks("cpu", "--comm", "subject"), *WHOLE)


@pytest.mark.parametrize("namespace", [(), ("unshare", "--pid", "--fork", "--mount-proc")])
def test_the_files_of_tasks_that_are_not_chosen_stay_closed(namespace):
    build("other")
    build("onlyone")
    script = f"""RECORDER=$PPID; ./other split 50; ./onlyone split 100; {AWAIT_FOUND.format("onlyone")}
        ls -l /proc/$RECORDER/fd; true"""
    held = output_of(*namespace, SANITIZED, "record", "--comm", "onlyone", "-F", 997, "--", "sh", "-c", script)
    assert "/onlyone\n" in held and "/other\n" not in held
    assert_mostly(stacks(), *WHOLE)


def forbidding(call):
    """The start of a command line, under which a system call fails as it does with systemd's filters."""
    output_of("gcc", f"-DCALL=SYS_{call}", "-o", "forbid", SUBJECTS / "forbid.c")
    return "./forbid"


def test_a_running_program_needs_no_openat2():
    with background(build("subject"), "split", 60000) as subject:
        output_of(forbidding("openat2"), SCHEDSCOPE, "record", "-p", subject.pid, "-F", 997, "-t", "300ms")
    assert_mostly(stacks(), *WHOLE)


@pytest.mark.parametrize("call, verdict", [("openat2", "ok"), ("process_vm_readv", "LOST")])
def test_doctor_unwinds_a_stack(call, verdict):
    assert re.search(rf"^{verdict} +stacks ", output_of(forbidding(call), SCHEDSCOPE, "doctor"), re.MULTILINE)


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)])
def test_a_short_life_and_then_deleted(flags):
    build("brief", *flags)
    profile("sh", "-c", f"./brief split 20; {AWAIT_FOUND.format('brief')}; rm brief")
    assert_mostly(stacks("cpu", "--comm", "brief"), "spin", "main")


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)])
@pytest.mark.parametrize("replace", ["mv", "cp"])
def test_a_replaced_program_never_takes_the_new_names(flags, replace):
    build("subject", "-DLEAF=old", *flags)
    build("next", "-DLEAF=new", *flags)
    wait = (AWAIT_UNWOUND if replace == "cp" else AWAIT_FOUND).format("subject")
    profile("sh", "-c", f"./subject split 300; {wait}; {replace} next subject; ./subject descend 300")
    found = stacks()
    assert samples(through(found, "old", "split")) > 200 and samples(through(found, "new", "descend")) > 200
    assert not through(found, "new", "split") and not through(found, "old", "descend")


def test_a_running_program_that_was_replaced_before_the_capture():
    with background(build("subject", "-DLEAF=old"), "split", 60000) as subject:
        os.rename(build("next", "-DLEAF=new"), "subject")
        output_of(SANITIZED, "record", "-p", subject.pid, "-g", "-t", "500ms", "-o", TRACE)
    assert_mostly(stacks(), "old", "main", "_start")


def test_a_running_program_whose_threads_are_brief():
    with background(build("subject"), "threads", 2) as subject:
        output_of(SANITIZED, "record", "-p", subject.pid, "-g", "-t", "1s", "-o", TRACE)
    assert_mostly(stacks(), "spin", "serve")


@pytest.mark.parametrize("milliseconds", [20, 300])
def test_another_mount_namespace(milliseconds):
    Path("inside").mkdir()
    build("inside/subject", "-DLEAF=impostor")
    build("real")
    script = f"mount -t tmpfs none inside; cp real inside/subject; inside/subject split {milliseconds}"
    profile("unshare", "--mount", "--pid", "--fork", "sh", "-ec", f"{script}; {AWAIT_FOUND.format('subject')}")
    assert_mostly(stacks("cpu", "--comm", "subject"), "spin", "main")


def test_malformed_files_and_fifos_do_not_stop_the_capture():
    subject = build("subject", "-g")
    image = Path(subject).read_bytes()
    tables = int(re.search(r"\.eh_frame_hdr\s+\w+\s+\w+\s+(\w+)", output_of("readelf", "-SW", subject))[1], 16)
    sections = int.from_bytes(image[40:48], "little")
    generator = random.Random(1)
    for number in range(20):
        damaged = bytearray(Path(build(f"bad{number}", "-g", f"-Wl,--build-id=0x{number:040x}")).read_bytes())
        low, high = (tables, tables + 600) if number % 2 else (sections, len(damaged))
        for _ in range(60):
            damaged[generator.randrange(low, high)] = generator.randrange(256)
        Path(f"bad{number}").write_bytes(damaged)
    Path("pipe.debug").touch()
    output_of("objcopy", "--strip-all", "--add-gnu-debuglink=pipe.debug", build("badlink", "-DLEAF=x"))
    os.remove("pipe.debug")
    os.mkfifo("pipe.debug")
    profile("sh", "-c", "for program in bad*; do ./$program split 30; done; ./subject split 200")
    assert_mostly(stacks("cpu", "--comm", "subject"), *WHOLE)
    assert samples(stacks("cpu", "--comm", "bad*")) > 400


@pytest.mark.parametrize("shortest, dozes", [("500us", 20), ("100ms", 0)])
def test_blocks_and_their_wakers(shortest, dozes):
    shell = f"read go; exec {build('subject')} block 400"
    with background("sh", "-c", shell, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as subject:
        flags = "-p", subject.pid, "--stacks", "offcpu,waker", "--min-block", shortest, "-o", TRACE
        with recording(*flags, program=SANITIZED):
            print(file=subject.stdin, flush=True)
            subject.stdout.readline()
            wait_until(lambda: ") S " in Path(f"/proc/{subject.pid}/stat").read_text())
    assert samples(through(assert_blocks(TRACE), "doze")) == pytest.approx(dozes, abs=dozes / 10)

    [sleep] = [
        sleep
        for sleep in report("why", "--sleeps", TRACE, "--comm", "subject")["waits"]
        if "wait_for_byte" in sleep["stacks"].get("waiter", [])
    ]
    assert "send_byte" in sleep["stacks"]["waker"]
    text = output_of(SANITIZED, "report", "why", "--sleeps", TRACE, "--comm", "subject")
    assert re.search("wait_for_byte(?s:.*)send_byte", text)
    checked_query(TRACE)


def test_the_thread_state_has_the_facts_and_io_wait():
    write = "dd", "if=/dev/zero", "of=file", "bs=1M", "count=20", "oflag=direct,sync"
    profile(*write, kinds="offcpu", flags=("--min-block", "50us"))
    rows = checked_query(
        TRACE,
        states="""SELECT blocked_function FROM thread_state JOIN thread USING (utid)
            WHERE name = 'dd' AND state = 'D' AND io_wait = 1 AND blocked_function != 'io_schedule'""",
    )
    # Loading dd and looking its files up can wait for the disk too.
    assert all(facts.startswith(("file", "page-fault")) for (facts,) in rows.states)
    assert sum(bool(re.fullmatch(r"file /.*/file on \w+ in write", facts)) for (facts,) in rows.states) >= 20


def test_why_shows_the_stacks_of_waiter_waker_and_holder():
    build("first")
    build("second", "-DLEAF=in_second")
    # The shell has real-time priority too, so other load cannot make it miss the nap.
    script = """chrt -o 0 ./first block 300 </dev/null &
        until grep -q nanosleep /proc/$!/wchan; do sleep .01; done; ./second split 500; wait"""

    def scene():
        profile("taskset", "-c", "1", "chrt", "-f", 1, "sh", "-c", script, kinds="cpu,offcpu,waker")
        return SimpleNamespace(tid=report("summary", "--comm", "first")["threads"][0]["tid"])

    record_every_wakeup(scene)
    found = report("why", TRACE, "--comm", "first")["waits"][0]["stacks"]
    assert "nap" in found["waiter"]
    assert "hrtimer_wakeup" in found["waker"]
    assert "in_second" in found["holder"]
    assert re.search("nap(?s:.*)in_second", output_of(SANITIZED, "report", "why", TRACE, "--comm", "first"))


def test_a_convoy_shows_where_the_locks_holder_slept():
    def scene():
        profile(WORKLOAD, "convoy", kinds="offcpu")
        return [SimpleNamespace(tid=report("summary", "--comm", "queuer")["threads"][0]["pid"])]

    record_without_gaps(scene, "--pid")
    worst = report("why", "--sleeps", TRACE, "--comm", "queuer")["waits"][0]
    assert {"clock_nanosleep", "convoy"} <= set(worst["stacks"]["late"]) and "queue_up" in worst["stacks"]["waiter"]
    shown = output_of(SANITIZED, "report", "why", "--sleeps", "--comm", "queuer")
    assert re.search(r"was late, and slept longest in\n.*nanosleep", shown)


@pytest.mark.parametrize(
    "flags, phrase",
    [
        ("--stacks heap", "offcpu"),
        ("-F 0", "--frequency"),
        ("-F 1000000", "10000"),
        ("--stacks offcpu --min-block x", "x"),
    ],
)
def test_bad_flags(flags, phrase):
    assert_one_message(run(SCHEDSCOPE, "record", "--only-cmd", *flags.split(), "--", "true"), 2, phrase)
