"""Source lines, debug files, and code that hinders unwinding."""

import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from gaps import record_without_gaps
from oracle import checked_query
from profiling import SUBJECTS, assert_mostly, profile, samples, stacks, through
from support import SANITIZED, TRACE, background, output_of, recording, report, report_so_far, run, wait_until

SOURCE = SUBJECTS / "native.c"
CALLS = "spin", "inner", "outer"


def build(*flags, compiler="gcc"):
    output_of(compiler, "-O2", "-fomit-frame-pointer", "-fno-ipa-icf", *flags, "-o", "native", SOURCE)
    return "./native"


def line_of(comment):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if comment in line)


def whole(found):
    return [stack for stack in found if "incomplete" not in stack.frames[-1]]


def assert_lines():
    found = stacks()
    assert_mostly(found, "count_down", *CALLS, "main")
    places = {name: (at["source"], at["line"], at["inlined"]) for name, at in zip(found[0].frames, found[0].sources)}
    assert places["count_down"] == (str(SOURCE), line_of("The hot line"), True)
    assert places["spin"] == (str(SOURCE), line_of("The inlined call"), False)
    assert places["outer"] == (str(SOURCE), line_of("The outer call"), False)


def test_lines_and_inlined_functions_reach_the_trace_processor():
    profile(build("-g"), "spin")
    assert_lines()
    rows = checked_query(
        TRACE, lines="SELECT DISTINCT source_file, line_number FROM stack_profile_symbol WHERE name = 'outer'"
    )
    assert (str(SOURCE), line_of("The outer call")) in rows.lines


def test_a_debug_file_with_zstd_sections_gives_lines_and_the_only_unwind_table():
    program = build("-g", "-fno-asynchronous-unwind-tables")
    output_of("objcopy", "--only-keep-debug", "--compress-debug-sections=zstd", program, "native.debug")
    output_of("objcopy", "--strip-debug", "--add-gnu-debuglink=native.debug", program)
    profile(program, "spin")
    assert_lines()
    assert_mostly(whole(stacks()), *CALLS, "main", "_start")


def test_lines_beyond_the_limit_are_counted_and_names_stay():
    program = build("-g")
    with open("padding", "wb") as file:
        file.truncate(41 << 20)
    output_of("objcopy", "--add-section", ".debug_addr=padding", program)
    assert "the source lines of files" in profile(program, "spin")
    assert_mostly(stacks(), *CALLS, "main")
    assert not through(stacks(), "count_down")


def test_minidebuginfo():
    program = build()
    output_of("objcopy", "--only-keep-debug", program, "mini")
    output_of("xz", "mini")
    output_of("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", program)
    profile(program, "spin")
    assert_mostly(stacks(), *CALLS, "main", "_start")


def test_symbols_of_no_size():
    profile(build(), "labels")
    found = stacks()
    assert through(found, "bare", "main") and through(found, "sized", "main") and not through(found, "inside")


@pytest.mark.parametrize("flags", ["-static", "-pie", pytest.param("-static -s", marks=pytest.mark.slow)])
def test_musl(flags):
    flags = flags.split()
    profile(build(*flags, compiler="musl-gcc"), "nap", kinds="offcpu")
    found = [stack for stack in stacks("offcpu") if stack.ns > 50_000_000]
    assert whole(found) == found and samples(found) >= 3
    if "-s" not in flags:
        assert samples(through(found, "usleep", "nap")) == 2 and samples(through(found, "usleep", "nap", "main")) == 1
        assert through(found, "nap_in_thread", "main")


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_a_handler_on_a_signal_stack_keeps_its_callers(compiler):
    profile(build("-static", compiler=compiler), "signal")
    found = stacks()
    assert_mostly(found, *CALLS, "handler", "__restore_rt", "raise_on_own_stack", "main")
    assert whole(found[:1])


@contextmanager
def ready(*command):
    with background(*command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == "ready"
        yield process


def test_a_handler_that_hangs_on_a_signal_stack_keeps_its_callers():
    with ready(build(), "hang") as process:
        wait_until(lambda: Path(f"/proc/{process.pid}/stat").read_text().split()[2] == "S")
        output_of(SANITIZED, "record", "-p", process.pid, "--stacks", "offcpu", "-t", "100ms")
    assert_mostly(stacks("offcpu"), "hang", "raise_on_own_stack", "main", "_start")


@pytest.mark.parametrize("flags", [[], pytest.param(["-static"], marks=pytest.mark.slow)], ids=["dynamic", "static"])
def test_a_coroutine_ends_at_its_entry(flags):
    profile(build(*flags), "coroutine")
    assert stacks()[0].frames[-4:] == [*CALLS, "__start_context"]


def test_a_static_lock_is_named_by_its_variable():
    def scene():
        profile(build(), "locks", kinds="offcpu")
        return [SimpleNamespace(**thread) for thread in report("summary", "--comm", "native")["threads"]]

    record_without_gaps(scene)
    findings = report("why", TRACE, "--comm", "native")["findings"]
    locks = [each for each in findings if "take" in (each["stack"] or [])]
    assert {(each["cause"], each["object"]) for each in locks} == {("lock", "shop"), ("lock", None)}
    assert "for a lock (shop)" in output_of(SANITIZED, "report", "why", TRACE, "--comm", "native", "--all")


def has_samples(*names):
    found = (report_so_far("stacks", TRACE) or {}).get("cpu", {}).get("stacks", [])
    return sum(each["samples"] for each in found if set(names) <= set(each["frames"])) > 20


@pytest.mark.parametrize("is_before", [True, False], ids=["before the capture", "during it"])
def test_text_that_was_moved(is_before):
    if is_before:
        with ready(build(), "move", "stop") as process, recording("-p", process.pid, "-F", 997, program=SANITIZED):
            wait_until(lambda: has_samples("spin") or has_samples("[jit]"))
    else:
        with recording("--comm", "native", "-F", 997, program=SANITIZED), ready(build(), "move", "stop"):
            wait_until(lambda: has_samples("spin") or has_samples("[jit]"))
    assert_mostly(stacks(), *CALLS, "main", "_start")


@pytest.fixture
def stripped(monkeypatch):
    """A program whose debug file is only in the folder `served`."""
    program = build("-g")
    os.mkdir("served")
    output_of("objcopy", "--only-keep-debug", program, "served/native.debug")
    output_of("strip", program)
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", os.path.abspath("cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return program


def test_debuginfod(stripped, monkeypatch):
    """The server cannot be told where to listen, so it and its clients get a network that has only loopback."""
    url = "http://127.0.0.1:8002"
    script = "ip link set lo up && echo ready && exec debuginfod -F -c 1 -d :memory: served 2>log"
    with ready("unshare", "--net", "sh", "-c", script) as server, ready(stripped, "spin", "stop") as process:
        inside = "nsenter", f"--net=/proc/{server.pid}/ns/net"
        wait_until(lambda: run(*inside, "curl", "-fso", "/dev/null", url + path_of_debug_file()).returncode == 0)
        Path("recorder").write_text(f'#!/bin/sh\nexec {" ".join(inside)} {SANITIZED} "$@"\n')
        Path("recorder").chmod(0o755)
        monkeypatch.setenv("DEBUGINFOD_URLS", url)
        with recording("-p", process.pid, "-F", 997, program="./recorder"):
            wait_until(lambda: has_samples("count_down", *CALLS, "main"))


def path_of_debug_file():
    return f"/buildid/{output_of('readelf', '-n', 'native').split('Build ID: ')[1].split()[0]}/debuginfo"


@contextmanager
def slow_server(monkeypatch, may_answer):
    """Serves the one debug file on loopback, once `may_answer` is set. Yields the paths that were asked for."""
    path, contents, asked = path_of_debug_file(), Path("served/native.debug").read_bytes(), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            may_answer.wait()
            is_ours = self.path == path
            self.send_response(200 if is_ours else 404)
            self.end_headers()
            self.wfile.write(contents if is_ours else b"")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.05]).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{http.server_port}")
        try:
            yield asked
        finally:
            may_answer.set()
            http.shutdown()


def test_a_late_answer_of_debuginfod_names_the_stacks_that_follow(stripped, monkeypatch):
    may_answer = threading.Event()
    with slow_server(monkeypatch, may_answer) as asked, ready(stripped, "spin", "stop") as process:
        with recording("-p", process.pid, "-F", 997, program=SANITIZED):
            wait_until(lambda: asked and has_samples())
            assert not has_samples("spin")
            may_answer.set()
            wait_until(lambda: has_samples("count_down", *CALLS))
    assert report("summary", TRACE)["left_out"]["late_debug_files"] >= 1


def test_a_debuginfod_that_never_answers_holds_nothing_up(stripped, monkeypatch):
    with slow_server(monkeypatch, threading.Event()):
        assert "answers of debuginfod" in profile(stripped, "spin")
    assert_mostly(stacks(), "__libc_start_main")
