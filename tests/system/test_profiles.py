"""Stacks in other formats, read by the real pprof and a real browser."""

import html
import json
import os
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from oracle import checked_query
from profiling import build, profile, samples, stacks, through
from support import FIXTURE, FULL_FIXTURE, MS, SANITIZED, TRACE, assert_one_message, output_of, report, run

HOSTILE = "</title><script>document.title='run'</script>]]>&amp;\"; 7"
PROBE = """<iframe src="flames.svg" width="1200" height="600" onload="probe(this.contentDocument)"></iframe>
<pre id="result"></pre>
<script>
function probe(svg) {
  const frames = [...svg.getElementById('frames').children];
  const named = (name) => frames.find((frame) => frame.firstChild.textContent.startsWith(name + '\\n'));
  const width = (name) => named(name).getBoundingClientRect().width / svg.documentElement.clientWidth;
  const seen = {before: width('thirty'), scripts: svg.querySelectorAll('script').length};
  named('thirty').dispatchEvent(new Event('click'));
  Object.assign(seen, {zoomed: width('thirty'), sibling: width('sixty')});
  svg.getElementById('reset').dispatchEvent(new Event('click'));
  svg.getElementById('search').value = '^sixty$';
  svg.getElementById('search').dispatchEvent(new Event('input'));
  Object.assign(seen, {reset: width('thirty'), matched: svg.getElementById('matched').textContent});
  seen.names = frames.map((frame) => frame.firstChild.textContent.split('\\n')[0]);
  result.textContent = JSON.stringify(seen);
}
</script>"""


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("profile"))
        build("subject")
        script = "./subject split 600; ./subject jit 200; ./subject block 200 </dev/null"
        profile("sh", "-c", script, kinds="cpu,offcpu,waker", env={**os.environ, "GENERATED_NAME": HOSTILE})
        return Path(TRACE).resolve()


def export(trace, output, *flags):
    output_of(SANITIZED, "export", trace, "-o", output, *flags)
    return Path(output)


@pytest.mark.parametrize("kind, function", [("cpu", "sixty"), ("offcpu", "nap"), ("waker", "send_byte")])
def test_pprof(trace, kind, function):
    path = export(trace, "profile.pb.gz", "--stacks", kind)
    top = output_of("go", "tool", "pprof", "-top", "-unit=ns", "-nodefraction=0", "-symbolize=none", path)
    expected = sum(stack.ns for stack in through(stacks(kind, trace=trace), function))
    assert int(re.search(rf"(\d+)ns +[\d.]+%  {function}$", top, re.MULTILINE)[1]) == expected > 0
    assert kind != "cpu" or HOSTILE in output_of("go", "tool", "pprof", "-raw", "-symbolize=none", path)


@pytest.mark.parametrize("kind", ["cpu", "waker"])
def test_pprof_is_headed_by_the_main_program(trace, kind):
    path = export(trace, "profile.pb.gz", "--stacks", kind)
    assert output_of("go", "tool", "pprof", "-top", "-symbolize=none", path).startswith("File: subject\n")


def test_folded(trace):
    lines = [line.rpartition(" ") for line in export(trace, "x", "--format", "folded").read_text().splitlines()]
    found = stacks(trace=trace)
    assert sum(int(weight) for _, _, weight in lines) == samples(found)
    in_sixty = sum(int(weight) for stack, _, weight in lines if ";main;split;sixty;spin" in stack)
    assert in_sixty == samples(through(found, "spin", "sixty")) > 0
    assert any(re.search(";call_generated;</title>[^;]* 7;spin$", stack) for stack, _, _ in lines)


def test_the_flame_graph_zooms_and_searches_in_a_browser(trace):
    ElementTree.parse(export(trace, "flames.svg"))
    Path("probe.html").write_text(PROBE)
    flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --allow-file-access-from-files"
    page = output_of(
        "chromium", *flags.split(), "--user-data-dir=browser", "--dump-dom", Path("probe.html").resolve().as_uri()
    )
    seen = json.loads(html.unescape(re.search('<pre id="result">(.*?)</pre>', page)[1]))
    found = stacks(trace=trace)
    assert seen["before"] == seen["reset"] == pytest.approx(samples(through(found, "thirty")) / samples(found), 0.05)
    assert seen["zoomed"] > 0.95 and seen["sibling"] == 0
    assert seen["matched"] == f"{100 * samples(through(found, 'sixty')) / samples(found):.1f}% matches"
    assert HOSTILE in seen["names"] and seen["scripts"] == 1


def test_a_trace_keeps_its_stacks_through_export(trace):
    copy = export(trace, "copy.pftrace")
    for kind in "cpu", "offcpu", "waker":
        assert report("stacks", copy)[kind] == report("stacks", trace)[kind]
    count = "SELECT count(*) FROM perf_sample WHERE callsite_id IS NOT NULL"
    assert checked_query(copy, count=count).count == [(report("summary", trace)["stacks"],)]


def test_a_block_is_clipped_at_both_ends_of_a_window(trace):
    sleeps = report("why", "--sleeps", "--all", trace, "--comm", "subject")["waits"]
    [start] = [sleep["start_ns"] for sleep in sleeps if "nap" in sleep["stacks"].get("waiter", [])]
    window = "--from", f"{start + 50 * MS}ns", "--to", f"{start + 80 * MS}ns"
    assert [stack.ns for stack in through(stacks("offcpu", *window, trace=trace), "nap")] == [30 * MS]
    folded = export(trace, "x.folded", "--stacks", "offcpu", *window).read_text()
    assert re.findall(r";nap;.* (\d+)", folded) == ["30000"]


def test_the_first_format_keeps_its_stacks_tracepoints_and_flows():
    counts = """SELECT (SELECT count(*) FROM perf_sample), (SELECT count(*) FROM flow),
        (SELECT count(*) FROM ftrace_event WHERE name IN ('signal_generate', 'sys_enter_write'))"""
    for path in FULL_FIXTURE, export(FULL_FIXTURE, "copy.pftrace"):
        assert checked_query(path, counts=counts).counts == [(107, 170, 9)]
    assert samples(through(stacks("waker", trace=FULL_FIXTURE), "send_byte", "main")) == 1


def test_a_trace_without_stacks_says_how_to_get_them():
    assert_one_message(run(SANITIZED, "export", FIXTURE, "-o", "flames.svg"), 1, "--stacks")
    assert not Path("flames.svg").exists()
