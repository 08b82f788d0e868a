"""`schedscope open`, and the line that leads to it from each report. Nothing here reaches beyond loopback."""

import contextlib
import functools
import gzip
import http.client
import http.server
import json
import os
import re
import shlex
import socket
import threading
from pathlib import Path
from subprocess import PIPE
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from browser import chromium
from handmade import BEGIN, END, app, ns, our_trace
from oracle import TOOLS, checked_query, query
from recordings import FIXTURES
from support import FIXTURE, FULL_FIXTURE, MS, PATIENCE, SANITIZED, assert_one_message, background, output_of, run
from support import report, wait_until
from test_diff import serve
from test_directories import write as write_daemons_file
from test_page import STACKS, inversion, write
from test_why import PREEMPTED, started

HOST, UI_PORT = "127.0.0.1", 9001
SESSION = "DISPLAY", "WAYLAND_DISPLAY", "SSH_CONNECTION", "SUDO_USER"
# Tests that listen on the UI's own port must not run side by side.
on_the_uis_port = pytest.mark.xdist_group("port 9001")


@pytest.fixture(autouse=True)
def own_desktop(tmp_path, monkeypatch):
    """There is no display. If a test gives one, its browser only notes the link."""
    for name in SESSION:
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/xdg-open").write_text('#!/bin/sh\nprintf %s "$1" >link.tmp && mv link.tmp link\n')
    (tmp_path / "bin/xdg-open").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")


@contextlib.contextmanager
def opening(*arguments, port=("--port", 0)):
    with background(SANITIZED, "open", *arguments, *port, stdout=PIPE, stderr=PIPE) as process:
        link, said = process.stdout.readline().strip(), ""
        while "Waiting for the browser" not in said:
            assert (line := process.stderr.readline()), said
            said += line
        given = dict(parse_qsl(link.partition("#!/?")[2]))
        forward = re.search(rf"-L {UI_PORT}:{HOST}:(\d+)", said)
        opened = SimpleNamespace(process=process, link=link, said=said, path=urlsplit(given["url"]).path, **given)
        opened.port = int(forward[1]) if forward else UI_PORT
        yield opened


def ask(opened, method="GET", path=None):
    with contextlib.closing(http.client.HTTPConnection(HOST, opened.port, timeout=PATIENCE)) as connection:
        connection.request(method, path or opened.path)
        response = connection.getresponse()
        return SimpleNamespace(status=response.status, headers=response.headers, body=response.read())


def shown(*arguments):
    """Fetches the trace to the file `served`, and tells what the link shows of it."""
    with opening(*arguments) as opened:
        Path("served").write_bytes(ask(opened).body)
        assert opened.process.wait(PATIENCE) == 0, opened.process.stderr.read()
    opened.view = [int(getattr(opened, edge, 0)) for edge in ("visStart", "visEnd")]
    opened.view_ms = [round((edge - ns(0)) / MS, 1) for edge in opened.view]
    return opened


def pinned(opened, *tracks):
    [command] = json.loads(opened.startupCommands)
    assert (command["id"], command["args"][1]) == ("dev.perfetto.PinTracksByRegex", "path")
    return [track for track in tracks if re.search(command["args"][0], track)]


def test_it_serves_that_one_file_once_to_the_ui_and_ends():
    write(inversion(), 80)
    Path("my trace?.gz").write_bytes(gzip.compress(Path("t").read_bytes()))
    with opening("my trace?.gz") as opened:
        assert opened.link.startswith(f"https://ui.perfetto.dev/#!/?url=http://127.0.0.1:9001{opened.path}&")
        assert re.fullmatch(r"/\w{32}/my_trace_\.gz", opened.path)
        assert f"{HOST}:{opened.port} " in output_of("ss", "-Hltn", f"sport = :{opened.port}")
        folder = opened.path.rpartition("/")[0]
        for method, path in ("GET", "/"), ("GET", "/my_trace_.gz"), ("GET", f"{folder}/t"), ("POST", opened.path):
            refusal = ask(opened, method, path)
            assert (refusal.status, refusal.body, refusal.headers["Access-Control-Allow-Origin"]) == (404, b"", None)
        for method in "OPTIONS", "HEAD", "GET":
            answer = ask(opened, method)
            assert (answer.status, answer.headers["Access-Control-Allow-Origin"]) == (200, "https://ui.perfetto.dev")
        assert answer.body == Path("my trace?.gz").read_bytes()
        assert opened.process.wait(PATIENCE) == 0
    assert shown("my trace?.gz").path != opened.path


def test_it_zooms_to_the_worst_finding_and_pins_its_threads():
    write(inversion(), 200)
    opened = shown("t")
    assert opened.view_ms == [0, 85] and opened.said.startswith("waiter 100 waited 60.0 ms for a lock")
    wanted = "app 100 > waiter 100", "app 100 > holder 101", "hog 102 > hog 102", "CPU Scheduling > CPU 1 Scheduling"
    others = "app 100", "app 100 > other 1100", *(f"CPU Scheduling > CPU {cpu} Scheduling" for cpu in (0, 10))
    assert pinned(opened, *wanted, *others) == list(wanted)
    assert shown("t", "--comm", "holder").view_ms == [27.5, 72.5]
    assert shown("t", "--at", "150ms").view_ms == [99, 200]


def test_with_no_finding_it_shows_the_whole_trace():
    write(started("calm"), 10)
    opened = shown("t")
    assert "visStart" not in opened.link and "no finding" in opened.said


def closing_line(*arguments):
    last = output_of(SANITIZED, "report", *arguments).splitlines()[-1]
    assert last.startswith("Next: schedscope open ")
    return shlex.split(last)[3:]


def test_every_report_ends_with_the_command_for_its_worst_case():
    story = inversion()
    for start, end in (100, 101), (120, 140):
        story.parts += [app(start, 100, BEGIN, b"step"), app(end, 100, END)]
    story.switch(150.0004, 0, PREEMPTED, 102)
    story.switch(154.0004, 0, 1, 100)
    write(story, 200, STACKS)
    Path("t").rename(trace := "a trace")
    lock, behind_hog = [0, 85], [27.5, 72.5]
    for arguments, view in {
        ("why",): lock,
        ("why", "--sleeps"): lock,
        ("why", "--from", "145ms"): [149, 155],
        ("summary",): lock,
        ("summary", "--comm", "hold*"): behind_hog,
        ("stacks",): lock,
        ("latency",): behind_hog,
        ("sections",): [115, 145],
    }.items():
        assert shown(*closing_line(*arguments, trace)).view_ms == view, arguments
    assert shown(*closing_line("path", trace, "--tid", 100)).startupCommands
    with open(trace) as piped:
        assert "schedscope open" not in output_of(SANITIZED, "report", "why", "-", stdin=piped)

    serve("before", length=200)
    serve("after", sync=lambda turn: 21, length=600)
    assert "for the disk" in shown(*closing_line("diff", "before", "after")).said


def test_a_programs_own_trace_opens_at_its_longest_section():
    sections = app(1, 7, BEGIN, b"step"), app(2, 7, END), app(10, 7, BEGIN, b"step"), app(30, 7, END)
    Path("t").write_bytes(our_trace(50, {7: b"worker"}, *sections))
    assert shown(*closing_line("sections", "t")).view_ms == [5, 30]


@pytest.mark.parametrize("flags", [(), ("--from", "60ms", "--to", "120ms"), ("--at", "0s")], ids=str)
def test_the_view_lies_inside_what_the_trace_processor_sees_or_the_ui_would_ignore_it(flags):
    opened = shown(FULL_FIXTURE, *flags)
    [(start, end)] = checked_query("served", bounds="SELECT start_ts, end_ts FROM trace_bounds").bounds
    assert start <= opened.view[0] < opened.view[1] <= end
    assert (Path("served").read_bytes() == FULL_FIXTURE.read_bytes()) == ("--from" not in flags)


@pytest.mark.parametrize("name", ["sched.perf.data.gz", "sched.dat.gz", "tracefs.txt.gz"])
def test_other_tools_files_are_converted(name):
    opened = shown(FIXTURES / name, "--at", "0s")
    seen = checked_query("served", bounds="SELECT start_ts, end_ts FROM trace_bounds")
    assert seen.bounds[0][0] <= opened.view[0] < opened.view[1] <= seen.bounds[0][1]
    assert report("summary", "served")["trace_start_ns"] == report("summary", FIXTURES / name)["trace_start_ns"]
    assert Path("served").read_bytes()[0] == 0x0A


@pytest.mark.slow
def test_several_files_and_one_machine_of_several_are_served_as_one_trace():
    whole = shown(FIXTURE)
    slices = "SELECT count(*) FROM sched JOIN thread USING (utid) WHERE name != '[lost]'"
    count = query(FIXTURE, slices=slices).slices[0][0]
    output_of(SANITIZED, "export", FIXTURE, "--to", "150ms", "-o", "first")
    output_of(SANITIZED, "export", FIXTURE, "--from", "100ms", "-o", "second")
    assert shown("first", "second").view == whole.view
    assert checked_query("served", slices=slices).slices[0][0] == pytest.approx(count, abs=4)

    output_of(SANITIZED, "export", FIXTURE, FULL_FIXTURE, "-o", "both")
    sizes = set()
    for machine in 0, 1:
        opened = shown("both", "--machine", machine)
        seen = checked_query("served", slices=slices, bounds="SELECT start_ts, end_ts FROM trace_bounds")
        assert seen.bounds[0][0] <= opened.view[0] < opened.view[1] <= seen.bounds[0][1]
        sizes.add(seen.slices[0][0])
    assert sizes == {count, query(FULL_FIXTURE, slices=slices).slices[0][0]}


def test_of_a_directory_it_serves_the_time_around_the_view_on_that_boots_own_clock():
    write_daemons_file("trace", 1, 0, 60)
    write_daemons_file("trace", 2, 100, 160, boot=90)
    write_daemons_file("trace", 3, 160, 220, boot=90, stalls={162: 700})
    wait = """SELECT ts, dur, (SELECT end_ts - start_ts FROM trace_bounds) FROM thread_state JOIN thread USING (utid)
              WHERE tid = 100 AND state = 'R' ORDER BY dur DESC LIMIT 1"""
    for arguments in ["d", "--at", "10:57:42.5Z"], closing_line("why", "d", "--at", "10:57:42Z"):
        opened = shown(*arguments)
        [(start, length, whole)] = checked_query("served", wait=wait).wait
        assert opened.view == [start - length // 4, start + length + length // 4] and length == 700 * MS
        assert whole <= 10_000 * MS
    assert re.match(r"Only 10:5\S+ to 10:5\S+ is opened", shown("d", "--machine", 1).said)
    assert checked_query("served", wait=wait).wait[0][2] < 11_100 * MS


def test_the_stacks_of_sleeps_add_one_counter_track_each_however_many_cpus_there_are():
    output_of(SANITIZED, "export", FULL_FIXTURE, "-o", "t")
    tracks = "SELECT name, count(*) FROM perf_counter_track WHERE name != 'cpu_ns' GROUP BY name"
    assert query(FULL_FIXTURE, tracks=tracks).tracks == [("offcpu_ns", 2), ("waker_ns", 2)]
    assert checked_query("t", tracks=tracks).tracks == [("offcpu_ns", 1), ("waker_ns", 1)]
    assert report("stacks", "t")["offcpu"] == report("stacks", FULL_FIXTURE)["offcpu"]


def test_over_ssh_it_prints_the_forward_and_starts_no_browser(monkeypatch):
    write(inversion(), 80)
    monkeypatch.setenv("SSH_CONNECTION", "192.0.2.1 5000 192.0.2.7 2222")
    monkeypatch.setenv("DISPLAY", ":9")
    monkeypatch.setenv("SUDO_USER", "ops")
    opened = shown("t")
    assert f"  ssh -N -L 9001:127.0.0.1:{opened.port} -p 2222 ops@192.0.2.7\n" in opened.said
    assert not Path("link").exists()


@on_the_uis_port
def test_on_a_desktop_it_starts_the_browser_and_needs_the_uis_port(monkeypatch):
    write(inversion(), 80)
    monkeypatch.setenv("DISPLAY", ":9")
    with opening("t", port=()) as opened:
        wait_until(Path("link").exists)
        assert Path("link").read_text() == opened.link and "ssh" not in opened.said
        assert_one_message(run(SANITIZED, "open", "t"), 1, "port 9001 is in use")
        monkeypatch.delenv("DISPLAY")
        with opening("t", port=()) as remote:
            assert remote.port != UI_PORT
    Path("link").unlink()
    monkeypatch.setenv("DISPLAY", ":9")
    with opening("t", "--no-browser", port=()) as opened:
        assert ask(opened).status == 200 and opened.process.wait(PATIENCE) == 0
    assert not Path("link").exists()


def test_a_download_that_breaks_off_can_be_tried_again():
    write(inversion(), 80)
    padding = b"\x0a\x86\x80\x40\xfa\xff\x03\x80\x80\x40" + bytes(1 << 20)
    Path("t").write_bytes(Path("t").read_bytes() + padding * 32)
    with opening("t") as opened:
        with socket.create_connection((HOST, opened.port)) as impatient:
            impatient.sendall(f"GET {opened.path} HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode())
            assert impatient.recv(12) == b"HTTP/1.1 200"
        assert ask(opened).body == Path("t").read_bytes()
        assert opened.process.wait(PATIENCE) == 0


def test_bad_requests_are_refused_before_anything_is_served():
    write(inversion(), 80)
    Path("junk").write_bytes(b"\xff" * 100)
    os.mkfifo("pipe")
    for arguments, status, phrase in [
        (("absent",), 1, "absent"),
        (("junk",), 1, "junk"),
        (("-",), 1, "save the trace first"),
        (("pipe",), 1, "save the trace first"),
        (("t", "--at", "1h"), 1, "outside the trace"),
        (("t", "--comm", "nobody"), 1, "no thread matches"),
        (("t", "--at", "1s", "--to", "2s"), 2, "--at"),
        (("t", "--ui", "file:///ui"), 2, "--ui takes"),
    ]:
        done = run(SANITIZED, "open", *arguments, "--port", 0)
        assert_one_message(done, status, phrase)
        assert done.stdout == ""


@contextlib.contextmanager
def site(directory):
    """Yields the origin at which a directory is served."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=directory)
    with http.server.ThreadingHTTPServer((HOST, 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://{HOST}:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.slow
def test_a_browser_lets_only_the_uis_origin_read_the_trace():
    write(inversion(), 80)
    with site(".") as ui, site(".") as stranger, chromium() as tab:
        for origin, expected in (ui, Path("t").stat().st_size), (stranger, "refused"):
            with opening("t", "--ui", ui) as opened:
                tab.load(origin)
                fetch = f"fetch('http://{HOST}:{opened.port}{opened.path}')"
                assert tab.evaluate(f"{fetch}.then((r) => r.blob()).then((b) => b.size, () => 'refused')") == expected


@pytest.mark.slow
@on_the_uis_port
def test_the_real_ui_loads_the_link_and_zooms():
    output_of(TOOLS / "install-trace-processor", "--ui", timeout=None)
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    oracle = Path(os.environ.get("PERFETTO_ORACLE", cache / "perfetto-oracle"))
    view = "['start', 'end'].map((edge) => Number(globals.timeline.visibleWindow?.[edge].toTime()))"
    with site(oracle / "ui") as ui, chromium() as tab:
        with opening(FULL_FIXTURE, "--ui", f"{ui}/?testing=1", port=("--port", UI_PORT)) as opened:
            tab.load(opened.link)
            assert opened.process.wait(PATIENCE) == 0
            wanted = pytest.approx([int(opened.visStart), int(opened.visEnd)], abs=1000)
            wait_until(lambda: tab.evaluate(view) == wanted)
