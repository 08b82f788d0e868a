"""The application library, under a collector and alone."""

import contextlib
import csv
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from daemons import await_files, daemon, files, log, snapshot, status
from gaps import assert_time_on_cpu
from oracle import checked_query
from support import (
    BUILD,
    FIXTURE,
    MS,
    ROOT,
    SANITIZED,
    SCHEDSCOPE,
    TRACE,
    assert_one_message,
    background,
    output_of,
    parse_threads,
    recording,
    report,
    run,
    wait_until,
)

PROGRAM = BUILD / "tests/instrumented"
SLICES = """SELECT thread.name, tid, slice.name, depth, dur FROM slice JOIN thread_track ON track_id = thread_track.id
            JOIN thread USING (utid) ORDER BY ts"""
FLOWS = """SELECT a.name, b.name FROM flow JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in"""
NAP = "=nap;\033\xff"


def alone(*command, output=TRACE, **environment):
    done = run(*command, env=os.environ | {"SCHEDSCOPE_OUTPUT": output} | environment)
    assert (done.returncode, done.stderr) == (0, "")
    return parse_threads(done.stdout)


def sections(*arguments):
    return {section["name"]: section for section in report("sections", *arguments)["sections"]}


@contextlib.contextmanager
def obeying(*prefix):
    with background(*prefix, PROGRAM, "obey", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()

        def tell(line):
            print(line, file=process.stdin, flush=True)
            return int(process.stdout.readline() or -1)

        process.tell = tell
        yield process


def test_sections_join_the_trace_and_split_their_time():
    threads = parse_threads(
        output_of(SANITIZED, "record", "-e", "syscalls", "--only-cmd", "--", PROGRAM, "requests", 2)
    )
    output_of(SANITIZED, "export", TRACE, "-o", "copy.pftrace")
    for path in TRACE, "copy.pftrace":
        trace = checked_query(
            path,
            slices=SLICES,
            asleep="""SELECT sum(state.dur) FROM slice JOIN thread_track t ON t.id = track_id
                      JOIN thread_state state USING (utid) WHERE slice.name GLOB '=nap*' AND state = 'S'
                      AND state.ts BETWEEN slice.ts AND slice.ts + slice.dur""",
            miss="""SELECT extract_arg(arg_set_id, 'debug.size'), extract_arg(arg_set_id, 'debug.key')
                    FROM slice WHERE name = 'miss' """,
            depth="""SELECT pid, value FROM counter JOIN process_counter_track t ON t.id = track_id
                     JOIN process USING (upid) WHERE t.name = 'depth'""",
        )
        for thread in threads:
            own = [(name, depth) for _, tid, name, depth, _ in trace.slices if tid == thread.tid and name[:4] != "sys_"]
            assert [depth for _, depth in own] == [0, 1, 2, 1] and own[:3] == [
                ("request", 0),
                ("compute", 1),
                ("miss", 2),
            ]
        assert [(float(size), key) for size, key in trace.miss] == [(42.5, 'a"b')] * 2
        assert [(pid, float(value)) for pid, value in trace.depth] == [(threads[0].pid, 3)] * 2

    compute, nap, whole = (sections()[name] for name in ("compute", NAP.replace("\xff", "\ufffd"), "request"))
    assert compute["total_ns"] == sum(dur for _, _, name, _, dur in trace.slices if name == "compute")
    assert_time_on_cpu(compute["running_ns"], threads)
    assert compute["runnable_ns"] + compute["unknown_ns"] > 80 * MS and not report("sections")["lost_events"]
    assert 76 * MS - nap["unknown_ns"] < nap["sleeping_ns"] <= trace.asleep[0][0] and nap["count"] == 2
    assert whole["self_ns"] == whole["total_ns"] - compute["total_ns"] - nap["total_ns"]
    assert "compute" in [wait.get("section") for wait in report("why", "--tid", threads[0].tid)["waits"]]
    assert "in section compute" in output_of(SANITIZED, "report", "why", "--tid", threads[0].tid)
    assert "=nap;\\x1b\\xff" in output_of(SANITIZED, "report", "sections")


@pytest.mark.parametrize("prefix", [[], ["unshare", "--pid", "--fork", "--net", "--time", "--boottime", "9999"]])
def test_a_running_program_is_found_and_what_it_wrote_survives_its_crash(prefix):
    with obeying(*prefix) as program:
        assert program.tell(3) == 0
        with recording(program=SANITIZED), recording("-o", "second"):
            program.tell(5)
            start = time.monotonic_ns()
            program.tell("b")
            time.sleep(0.2)
            program.tell("k")
            program.wait()
            lifetime = time.monotonic_ns() - start
    for path in TRACE, "second":
        found = sections(path)
        assert {name: section["count"] for name, section in found.items()} == {"outer": 5, "#7": 5, "held": 1}
        held = found["held"]
        assert held["partial"] == 1 and 190 * MS < held["total_ns"] < lifetime
        assert held["sleeping_ns"] + held["unknown_ns"] + held["runnable_ns"] > 190 * MS
    assert {row[0] for row in checked_query(TRACE, slices=SLICES).slices} == {"instrumented"}


def test_threads_are_right_when_the_collector_and_the_program_are_in_namespaces():
    inner = "unshare", "--pid", "--fork", PROGRAM, "requests", 2
    outer = "unshare", "--pid", "--fork", "--mount-proc", "--time", "--boottime", 500
    threads = parse_threads(output_of(*outer, SCHEDSCOPE, "record", "--", *inner))
    rows = [row for row in checked_query(TRACE, slices=SLICES).slices if row[2] == "compute"]
    assert [row[0] for row in rows] == ["handler"] * 2 and rows[0][1] != rows[1][1]
    for thread, row in zip(threads, rows, strict=True):
        thread.tid = row[1]
    assert_time_on_cpu(sections()["compute"]["running_ns"], threads)


def test_a_program_in_another_network_namespace_is_found_soon():
    with recording(), obeying("unshare", "--net") as program:
        wait_until(lambda: program.tell(0))
        program.tell(4)
    assert sections()["outer"]["count"] == 4


def test_recording_ends_with_the_collector_even_if_that_is_killed():
    with obeying() as program:
        with recording("--no-apps"):
            assert not program.tell(1)
        with recording():
            assert program.tell("b")
        assert not program.tell("e")
        with recording(stop=signal.SIGKILL, status=-signal.SIGKILL):
            assert program.tell(1)
        assert not program.tell(100_000)
        with recording():
            program.tell(2)
    assert [row[2:4] for row in checked_query(TRACE, slices=SLICES).slices] == [("outer", 0), ("#7", 1)] * 2


@pytest.mark.parametrize("collected", [True, False])
def test_it_survives_forks_thread_exits_recursion_and_signals(collected):
    if collected:
        parent, child = parse_threads(output_of(SANITIZED, "record", "--", PROGRAM, "hardships"))
    else:
        parent, child = alone(PROGRAM, "hardships")
    ours = sections("-p", parent.pid)
    theirs = sections(TRACE if collected else f"trace-{child.pid}.pftrace", "-p", child.pid)
    assert ours["outer"]["count"] == ours["#7"]["count"] == 31_000 and set(theirs) == {"outer", "#7"}
    assert (ours["abandoned"]["partial"], ours["deep"]["count"], theirs["outer"]["count"]) == (100, 128, 5)
    assert not any(ours[name]["partial"] for name in ours if name != "abandoned") and parent.flow != child.flow
    assert checked_query(TRACE, open="SELECT count(*) FROM slice WHERE dur < 0").open == [(0,)]


def test_a_full_ring_drops_counts_and_stays_balanced():
    done = run(SANITIZED, "record", "--", PROGRAM, "flood", 500_000)
    result = report("sections")
    found = {section["name"]: section for section in result["sections"]}
    assert "instrumented programs dropped" in done.stderr and not any(section["partial"] for section in found.values())
    assert 2 * (found["outer"]["count"] + found["#7"]["count"]) + result["lost_app_events"] == 2_000_000
    depths = checked_query(TRACE, rows="SELECT DISTINCT name, depth FROM slice WHERE dur > 0 ORDER BY depth").rows
    assert depths == [("flood", 0), ("outer", 1), ("#7", 2)]


def test_the_hot_path_makes_no_system_call():
    output_of(SCHEDSCOPE, "record", "-e", "raw_syscalls/sys_enter", "--only-cmd", "--", PROGRAM, "quiet", 20_000)
    output_of(SANITIZED, "export", TRACE, "-o", "all.csv")
    rows = [row for row in csv.DictReader(open("all.csv")) if row["comm"] == "instrumented"]
    kinds = [
        row["event"] if row["state"] == "event" else "app"
        for row in rows
        if row["state"] in ("event", "section", "flow-step")
    ]
    assert re.fullmatch("s+a+s+a{40001}s+", "".join(kind[0] for kind in kinds))


def test_a_hostile_program_harms_nobody():
    with recording(program=SANITIZED), obeying() as victim:
        output_of(PROGRAM, "hostile", victim.pid)
        victim.tell(3)
    assert report("summary")["lost_events"] == 0
    own = [name for _, tid, name, _, _ in checked_query(TRACE, slices=SLICES).slices if tid == victim.pid]
    assert own == ["start"] + ["outer", "#7"] * 3


@pytest.mark.parametrize(
    "example, flows",
    [("thread_pool", [("submit", "run")] * 12), ("client_server", [("handle", "receive"), ("send", "handle")] * 5)],
)
def test_the_examples_flows_link_their_sections(example, flows):
    output_of(SANITIZED, "record", "--", BUILD / "examples" / example)
    for path in "copy.pftrace", "chrome.json":
        output_of(SANITIZED, "export", TRACE, "-o", path)
    for path in TRACE, "copy.pftrace", "chrome.json":
        assert sorted(checked_query(path, rows=FLOWS).rows) == sorted(flows), path


def test_programs_fire_the_daemons_triggers_and_snapshots_hold_open_sections():
    with obeying() as program, daemon("--trigger", "section:he*>1500ms", "--window", "500ms", "--after", 0):
        program.tell("t")
        await_files("snapshot")
        program.tell("b")
        await_files("snapshot", 2)
        program.tell("e")
        snapshot()
        assert [trigger["fired"] for trigger in status()["triggers"]] == [1, 1]
    assert "asked for a snapshot: by hand" in log() and re.search(r"has spent .* so far in section held", log())
    [(_, tid, _, _, dur)] = checked_query(TRACE, slices=SLICES).slices
    assert tid == program.pid and dur > 200 * MS
    assert sections()["held"]["partial"] == sections(files("snapshot")[1])["held"]["partial"] == 1


def test_alone_it_needs_no_privileges_and_only_libc(tmp_path):
    tmp_path.chmod(0o777)
    shutil.copy(PROGRAM, "program")
    done = run("./program", "requests", 2, user=54321, env={"SCHEDSCOPE_OUTPUT": TRACE})
    assert done.returncode == 0 and os.stat(TRACE).st_mode & 0o777 == 0o600
    rows = checked_query(TRACE, slices=SLICES).slices
    assert {row[:2] for row in rows} == {("handler", thread.tid) for thread in parse_threads(done.stdout)}
    assert sections()["compute"]["unknown_ns"] == sections()["compute"]["total_ns"] > 120 * MS
    assert_one_message(run(SANITIZED, "report", "why"), 1, "report sections")
    needed = re.findall(r"NEEDED +(\S+)", output_of("objdump", "-p", BUILD / "libschedscope.so"))
    assert [name for name in needed if not name.startswith("ld-")] == ["libc.so.6"]
    done = run(PROGRAM, "requests", 1, env={"SCHEDSCOPE_OUTPUT": "absent/file"})
    assert_one_message(done, 0, "absent/file")


@pytest.mark.parametrize("name, setup", [("x.pprof", ""), ("x.pb.gz", ""), ("x.PROF", "/dev/null")])
def test_a_format_that_only_export_writes_is_refused_once(name, setup):
    done = run(PROGRAM, "requests", 1, env={"SCHEDSCOPE_OUTPUT": name, "SCHEDSCOPE_SETUP": setup})
    assert_one_message(done, 0, name, "schedscope export")
    assert not os.listdir()


def test_the_logger_and_export_write_every_format():
    output_of(PROGRAM, "logged")
    total = sections("first.pftrace")["compute"]["total_ns"]
    assert sections("flushed")["compute"]["total_ns"] == total
    assert [row["event"] for row in csv.DictReader(open("second.csv"))] == ["#7", "outer"] * 2
    for extension in "json", "csv", "folded", "svg", "gprof":
        output_of(SANITIZED, "export", "first.pftrace", "-o", f"exported.{extension}")
    for root in "first", "exported":
        events = {event["name"]: event for event in json.load(open(f"{root}.json"))["traceEvents"]}
        assert round(events["compute"]["dur"] * 1000) == total and events["miss"]["args"] == {
            "size": 42.5,
            "key": 'a"b',
        }
        rows = {row["event"]: row for row in csv.DictReader(open(f"{root}.csv"))}
        assert int(rows["compute"]["duration_ns"]) == total and "'=nap;\\x1b\\xff" in rows
        assert f"handler;request;compute {round(total / 1000)}\n" in Path(f"{root}.folded").read_text()
        assert "Sections: " in Path(f"{root}.svg").read_text() and "compute" in Path(f"{root}.svg").read_text()
        assert re.search(rf"{total / 1e9:.3f} +0.000 +1/1 +compute \[2\]", Path(f"{root}.gprof").read_text())


def test_each_thread_is_charged_for_its_own_work():
    results = alone(PROGRAM, "counted")
    assert len(results) == 6
    for result in results:
        (clock, _), (faults, _), missing = result.values.values()
        assert clock == pytest.approx(22 * MS, abs=6 * MS) and missing == [-1, 2]
        assert 200 <= faults < 230 if result.role == "outer" else faults < 10
    counters = {counter["name"]: counter for counter in sections()["touch"]["counters"]}
    assert 600 <= counters["page-faults"]["total"] < 630
    assert (counters["1:0x3e7"]["total"], counters["1:0x3e7"]["missing"]) == (None, 3)
    assert "missing in 3" in output_of(SANITIZED, "report", "sections")


def test_modes_periodic_readings_and_the_policy_for_passes():
    first, second, timed_out, left = (result.values for result in alone(PROGRAM, "modes"))
    assert 200 <= first["minor-faults"][0] < 260 and 400 <= second["minor-faults"][0] < 470
    assert second["task-clock"][0] == pytest.approx(0.1e9, rel=0.4)
    assert [[state for _, state in result.values()] for result in (timed_out, left)] == [[0, 0, 3], [0, 3, 3]]
    plotted = """SELECT count(*), max(value) FROM counter JOIN counter_track t ON t.id = track_id
                 WHERE name GLOB 'minor-faults of*' """
    [(count, most)] = checked_query(TRACE, rows=plotted).rows
    assert count > 15 and float(most) >= 380
    lines = dict(
        line.split(None, 1)
        for line in output_of(BUILD / "examples/multipass", "task-clock,faults,cs,1:99").splitlines()
    )
    assert 256 <= int(lines["page-faults"]) < 270 and lines["1:0x63"].split() == ["nan", "missing"]


def test_all_counters_another_default_teardown_and_periodic_flushes():
    Path("setup").write_text("output = out.pftrace\ncounters = cs\n")
    everything, torn_down = (result.values for result in parse_threads(output_of(PROGRAM, "lifetimes")))
    assert {"task-clock", "page-faults", "cpu-migrations"} <= set(everything) and torn_down == {}
    assert [counter["name"] for counter in sections("out.pftrace")["set up"]["counters"]] == ["context-switches"]
    assert not report("sections", "out.pftrace")["truncated"] and "flushed" in Path("periodic.csv").read_text()


def test_setup_from_a_file_names_bad_lines_and_runs_on():
    Path("list").write_text("# counters\ncs\n")
    lines = (
        "output = out",
        "formats = perfetto, csv",
        "countrs = cs",
        "counters = faults,cycels",
        "counters-file list",
        "mode = rate cs",
        "buffer = 1",
    )
    Path("setup").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    done = run(PROGRAM, "requests", 1, env={"SCHEDSCOPE_SETUP": "setup"})
    assert done.returncode == 0 and re.findall(r"^schedscope: setup:(\d+): ", done.stderr, re.M) == ["3", "4", "7"]
    assert "did you mean 'cycles'" in done.stderr and "page-faults=" in Path("out.csv").read_text()
    assert [counter["name"] for counter in sections("out.pftrace")["compute"]["counters"]] == [
        "page-faults",
        "context-switches/s",
    ]


@pytest.mark.parametrize("scene", [["requests", 3], ["counted"], ["modes"], ["logged"], ["flood", 50_000]])
def test_it_is_clean_under_thread_sanitizer(scene):
    alone("setarch", "-R", BUILD / "tests/instrumented-tsan", *scene, output="" if scene == ["logged"] else TRACE)
    assert sections("first.pftrace" if scene == ["logged"] else TRACE)


def test_macros_compile_calls_out_and_guards_work_in_cpp():
    source = """
        #include <schedscope/instrument.h>
        int work(int n) {
            SCHEDSCOPE_FUNCTION(); schedscope_marker("m"); schedscope_counter("c", n);
            schedscope_flow_step(schedscope_flow_from_pointer(&n)); schedscope_counters_add(NULL, "cs", NULL);
            SCHEDSCOPE_MULTIPASS(NULL, "p") { n++; }
            return n;
        }"""

    def assembly(text, *flags):
        strict = "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"
        return output_of("gcc", "-O2", "-S", "-o-", "-xc", "-", f"-I{ROOT}/include", *strict, *flags, input=text)

    def instructions(text):
        return [line for line in text.splitlines() if re.match(r"\t[a-z]", line)]

    assert instructions(assembly(source, "-DSCHEDSCOPE_DISABLE")) == instructions(
        assembly("int work(int n) { return n + 1; }")
    )
    for flag, gone, kept in ("NO_COUNTERS", "counters_add", "marker_"), ("NO_MARKERS", "marker_", "counters_add"):
        assert gone not in assembly(source, f"-DSCHEDSCOPE_{flag}") and kept in assembly(source, f"-DSCHEDSCOPE_{flag}")
    main = """
        struct A { A() { SCHEDSCOPE_FUNCTION(); } const char *go(int) const { SCHEDSCOPE_FUNCTION(); return 0; } };
        namespace n { template <class T, class U> struct B { static void go() { SCHEDSCOPE_FUNCTION(); } }; }
        int main() {
            try { SCHEDSCOPE_SCOPE("throws"); throw work(1); } catch (int) { work(2); }
            A().go(1); n::B<int, char>::go();
        }"""
    output_of(
        "g++",
        "-std=c++11",
        "-Wall",
        "-Werror",
        "-xc++",
        "-",
        "-xnone",
        BUILD / "libschedscope.a",
        f"-I{ROOT}/include",
        input=source + main,
    )
    alone("./a.out")
    outermost = [row[2] for row in checked_query(TRACE, slices=SLICES).slices if not row[3]]
    assert outermost == ["throws", "work", "A::A", "A::go", "n::B<T, U>::go"]


def test_a_stored_snapshot_with_sections_and_a_trigger_still_opens():
    path = FIXTURE.with_name("format-1-snapshot.pftrace")
    assert {name: section["count"] for name, section in sections(path).items()} == {"run": 12, "submit": 12}
    assert report("summary", path)["triggers"][0]["text"].endswith("in section run")
    output_of(SANITIZED, "export", path, "-o", TRACE)
    assert checked_query(TRACE, rows=FLOWS).rows == checked_query(path, rows=FLOWS).rows == [("submit", "run")] * 12
