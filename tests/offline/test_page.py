"""The HTML page, in Chromium, against the reports that it shows and on made traces with known answers."""

import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest
from browser import chromium
from handmade import BLOCKED, bundle, lost, ns, our_trace, sample
from protobuf import message, varint
from support import FIXTURE, FULL_FIXTURE, MS, ROOT, SANITIZED, assert_one_message, output_of, report, run
from test_diff import CPU_STACKS, OFF_CPU_STACKS, serve
from test_path import Family
from test_why import FEATURES, PREEMPTED, started

STACKS = CPU_STACKS | OFF_CPU_STACKS
HOSTILE = ["</script><b id=x", "<img src=x id=x>", "<!--<script>", "\u202e\x1b[2J'\"&amp;"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as tab:
        yield tab


@pytest.fixture
def page(browser):
    yield browser
    assert browser.errors() == []
    assert [url for url in browser.requests() if not url.startswith("data:")] == [Path("page.html").resolve().as_uri()]


def write(story, end, features=0):
    Path("t").write_bytes(our_trace(end, story.names, *story.parts, features=FEATURES | features))


def export(trace="t", *flags):
    output_of(SANITIZED, "export", trace, "-o", "page.html", *flags)
    return data_of("page.html")


def data_of(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', Path(path).read_text(), re.S)[1])


def inversion(names=("waiter", "holder", "hog"), function="take_lock", file=b"/data/log"):
    """The waiter sleeps from 10 to 70 on a lock. Its holder syncs for 20 ms, and is kept from CPU 1 for 30 ms."""
    story = started(*names[:2])
    story.names[102] = names[2].encode()
    story.sleep(10, 0)
    story.sleep(12, 1, BLOCKED)
    story.wake(32, 1, "file", file, device=b"vda")
    story.switch(35, 1, PREEMPTED, 102)
    story.parts += [sample(time, 102, [("crunch",), ("main",)], cpu=1) for time in (40, 50)]
    story.parts.append(sample(60, 102, [("shuffle",), ("main",)], cpu=1))
    story.switch(65, 1, 1, 101)
    story.wake(70, 0, "lock", address=64, by=1)
    story.parts.append(sample(10, 100, [(function, "/bin/app", 0, "app.c", 7), ("main",)], 60, "offcpu"))
    return story


def lanes_of(data, finding):
    """Leaves out the spans of under a millisecond."""
    return {
        lane.get("thread", lane.get("cpu")): [
            (data["names"][span[2]], round(span[1] / MS)) for span in lane["spans"] if span[1] > MS
        ]
        for lane in finding["timeline"]["lanes"]
    }


@pytest.mark.parametrize("flags", [(), ("--comm", "s*"), ("--from", "50ms", "--to", "150ms")], ids=str)
@pytest.mark.parametrize("trace", [FULL_FIXTURE, FIXTURE.with_name("format-2.pftrace")], ids=lambda t: t.stem)
def test_the_page_has_the_figures_of_the_reports(trace, flags):
    data, why = export(trace, *flags), report("why", trace, *flags)
    causes = sum((Counter(process["causes"]) for process in data["processes"]), Counter())
    idle = sum(process["idle_ns"] for process in data["processes"])
    assert causes.total() + idle == sum(why["budget"].values())
    assert causes["running"] == why["budget"]["running"]
    assert idle >= sum(finding["ns"] for finding in why["findings"] if finding["idle"])

    busy = [finding for finding in why["findings"] if not finding["idle"]][:12]
    assert not busy or data["verdict"] == busy[0]["text"]
    for ours, theirs in zip(data["findings"], busy):
        assert (ours["cause"], ours["ns"]) == (theirs["cause"], theirs["ns"])
        assert ours["timeline"]["wait_from"] == theirs["worst"]["start_ns"]
        assert ours["timeline"]["lanes"][0]["thread"].endswith(f" {theirs['worst']['tid']}")
        for lane in ours["timeline"]["lanes"]:
            edges = [edge for start, length, *_ in lane["spans"] for edge in (start, start + length)]
            assert edges == sorted(edges)
    # Unlike `why`, `latency` chooses a thread by its last name, and leaves out the waits that end after the window.
    if not flags:
        waits = sum(thread["waits"] for thread in report("latency", trace, *flags)["threads"])
        assert sum(sum(column["counts"]) for column in data["heat_map"]["columns"]) == waits


def test_the_first_screen_has_the_verdict_and_the_bars_and_a_finding_opens_to_the_rest(page):
    write(inversion(), 80, STACKS)
    export()
    page.load("page.html")
    assert page.texts("h1") == [report("why", "t")["findings"][0]["text"]]
    assert page.texts("#time .budget-name b") == ["waiter 100", "holder 101", "hog 102"]
    assert page.texts("#time .legend")[0] == "lock 75%running 25%"
    assert page.evaluate("document.querySelector('#time').getBoundingClientRect().bottom < innerHeight")

    first = ".finding[open] "
    assert page.texts(first + ".culprits > li > b") == ["50%", "33%", "17%"]
    assert page.texts(first + ".what")[0].startswith("holder 101 waited for a CPU behind hog 102")
    assert "critical section" in page.texts(first + ".advice")[0]
    assert page.texts(first + ".command") == ["schedscope open t --at 0.010s --tid 100"]
    page.click(first + ".stack summary", "take_lock")
    assert page.texts(first + ".stack li") == ["take_lock app.c:7", "main app"]
    assert page.texts(first + ".lane-names > *") == ["waiter 100", "holder 101", "CPU 1"]
    assert {"waited for a lock", "waited for CPU 1", "hog 102"} <= set(page.texts(first + ".span"))
    assert len(page.texts(first + ".arrows .bold")) == 1


def test_a_timeline_has_the_waiter_those_that_it_waited_for_and_who_held_their_cpu():
    write(inversion(), 80)
    data = export()
    disk = "waited for the disk (/data/log on vda)"
    assert lanes_of(data, data["findings"][0]) == {
        "waiter 100": [("ran on CPU 0", 8), ("waited for a lock", 60), ("ran on CPU 0", 7)],
        "holder 101": [
            ("ran on CPU 1", 10),
            (disk, 20),
            ("ran on CPU 1", 3),
            ("waited for CPU 1", 30),
            ("ran on CPU 1", 12),
        ],
        1: [("holder 101", 10), ("idle", 20), ("holder 101", 3), ("hog 102", 30), ("holder 101", 12)],
    }


def churn(start, cpu, tids, turns):
    """Two threads preempt each other every microsecond."""
    columns = {2: varint(PREEMPTED) * 2, 3: b"".join(map(varint, tids)), 4: varint(120) * 2, 6: b"\0\1"}
    times = varint(ns(start)) + varint(1000) * (turns - 1)
    rows = ((field, pair * (turns // 2)) for field, pair in columns.items())
    return bundle(cpu, more=[(4, message((5, b"ping"), (5, b"pong"), (1, times), *rows))])


def test_an_early_worst_case_keeps_its_timeline_when_its_spans_have_long_been_overwritten():
    story = inversion()
    write(story, 80)
    short = export("t", "--comm", "waiter")
    story.parts += [churn(100 + 20 * part, 2, (200, 201), 20_000) for part in range(16)]
    write(story, 500)
    long = export("t", "--comm", "waiter")
    assert lanes_of(long, long["findings"][0]) == lanes_of(short, short["findings"][0])


def test_spans_that_are_too_many_to_see_are_joined_and_keep_their_sums():
    story = started("waiter")
    story.sleep(1, 0)
    story.parts.append(churn(2, 1, (200, 201), 20_000))
    story.wake(22, 0, "lock", address=64, by=1)
    write(story, 30)
    waker = export("t", "--comm", "waiter")["findings"][0]["timeline"]["lanes"][1]
    joined = [span for span in waker["spans"] if len(span) == 4]
    assert len(waker["spans"]) <= 600 and sum(span[2] for span in joined) == pytest.approx(20_000, rel=0.01)
    assert sum(span[3] for span in joined) == pytest.approx(10 * MS, rel=0.01)


def focus_by_tab(page, selector):
    for _ in range(60):
        page.press("Tab")
        if page.evaluate(f"document.activeElement.matches({json.dumps(selector)})"):
            return
    pytest.fail(f"Tab does not reach {selector}")


def test_every_drawing_works_by_keyboard_alone(page):
    write(inversion(), 80, STACKS)
    export()
    page.load("page.html")
    focus_by_tab(page, ".lanes")
    page.press("ArrowDown")
    assert page.texts(".timeline .readout") == [
        "waiter 100: waited for a lock. 60.0 ms from +0.010000s. holder 101 ended that."
    ]
    page.press("ArrowDown", "ArrowLeft", "ArrowRight", "Enter")
    assert page.texts(".timeline .readout") == ["holder 101: waited for CPU 1. 30.0 ms from +0.035000s."]
    assert page.texts(".timeline .extent") == ["45.0 ms in view"]
    page.press("+", "+")
    assert page.texts(".span") == ["waited for a lock", "waited for CPU 1", "hog 102"]
    page.press("Escape")
    assert page.texts(".timeline .extent") == ["75.0 ms in view"]

    focus_by_tab(page, ".finding > summary")
    page.press("Enter")
    assert len(page.texts(".finding[open] .timeline")) == 2

    focus_by_tab(page, ".cells")
    page.press("ArrowUp")
    [said] = page.texts(".heat-map .readout")
    assert said.startswith("1 wait of 16.4 ms to 32.8 ms") and said.endswith("holder 101, 30.0 ms at +0.035s.")

    focus_by_tab(page, ".frames")
    page.press("ArrowDown", "ArrowDown", "ArrowDown")
    assert page.texts(".flame-graph .readout") == ["take_lock: 60.0 ms, 100% of all"]


def test_flame_graphs_and_timelines_zoom_by_mouse_and_flame_graphs_are_searched(page):
    write(inversion(), 80, STACKS)
    export()
    page.load("page.html")
    page.click(".timeline button", "+")
    assert page.texts(".timeline .extent") == ["37.5 ms in view"]

    page.click(".tabs button", "On CPU")
    width = dict(page.each(".frame", "[e.textContent, e.offsetWidth]"))
    assert (width["crunch"], width["shuffle"]) == pytest.approx((width["all"] * 2 / 3, width["all"] / 3), abs=2)
    for query, answer in ("^shuf", "10.0 ms, 33%"), ("main|crunch", "30.0 ms, 100%"), ("op(", "No match"):
        page.evaluate("document.querySelector('input').select()")
        page.press(*query)
        assert answer in page.texts(".flame-graph .extent")[0]
    page.click(".frame", "shuffle")
    assert dict(page.each(".frame", "[e.textContent, e.offsetWidth]")) == dict.fromkeys(
        ["all", "hog", "main", "shuffle"], width["all"]
    )


def test_the_flame_graphs_agree_with_the_folded_stacks_and_leave_idleness_to_one_of_them():
    story = inversion()
    story.sleep(71, 1)
    story.wake(79, 1, "timer")
    story.parts.append(sample(71, 101, [("nap",), ("main",)], 8, "offcpu", 1))
    write(story, 80, STACKS)
    totals = {key: graph["nodes"][0][3] / MS for key, graph in export()["flame_graphs"].items()}
    assert totals == {"on_cpu": 30, "not_idle": 60, "off_cpu": 68}

    folded = output_of(SANITIZED, "export", FULL_FIXTURE, "--format", "folded", "--stacks", "offcpu", "-o", "-")
    microseconds = [int(line.rpartition(" ")[2]) for line in folded.splitlines()]
    whole = export(FULL_FIXTURE)["flame_graphs"]["off_cpu"]["nodes"][0][3]
    assert whole / 1000 == pytest.approx(sum(microseconds), abs=2 * len(microseconds))


def open_everything(page):
    for _ in range(2):
        page.each("details", "e.open = true")
        page.press()


@pytest.mark.parametrize("name", HOSTILE, ids=range(len(HOSTILE)))
def test_names_stay_text(page, name):
    write(inversion([name[:15]] * 3, name, name.encode() + b"\xff"), 80, STACKS)
    Path("t").rename(trace := name.replace("/", "_"))
    export(trace)
    page.load("page.html")
    open_everything(page)
    shown = name.replace("\u202e\x1b", r"\xe2\x80\xae\x1b")
    assert shown in page.texts(".frame") and f"{shown} app.c:7" in page.texts(".stack li")
    assert any(f"({shown}\\xff on vda)" in text for text in page.texts(".what"))
    assert page.each("[id^=x], img, script", "e.tagName") == ["SCRIPT", "SCRIPT"]
    assert not re.search("[\u202e\x1b]", page.evaluate("document.title + document.querySelector('main').textContent"))


def luminance(colour):
    channels = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
    linear = [each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in channels]
    return sum(weight * each for weight, each in zip((0.2126, 0.7152, 0.0722), linear))


@pytest.mark.parametrize("dark", [False, True], ids=["light", "dark"])
def test_it_fits_a_phone_and_its_text_stands_out_in_both_schemes(page, dark):
    write(inversion(function="x" * 300, file=b"/long" * 40), 80, STACKS)
    export()
    page.load("page.html", width=360, dark=dark)
    open_everything(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert min(page.each(".lanes, .cells, .frames, .bar", "e.offsetWidth")) > 200

    behind = """{ let at = e;
        while (getComputedStyle(at).backgroundColor === 'rgba(0, 0, 0, 0)') at = at.parentElement;
        return [getComputedStyle(e).color, getComputedStyle(at).backgroundColor]; }"""
    for pair in set(map(tuple, page.each("h1, h3, p, a, small, button, .frame, .axis span", f"(() => {behind})()"))):
        text, background = map(luminance, pair)
        assert (text > background) == dark
        assert (max(text, background) + 0.05) / (min(text, background) + 0.05) >= 4.5, pair
    patterns = dict(page.each(".bar > *", "[e.className, getComputedStyle(e).backgroundImage]"))
    assert len(set(patterns.values())) == len(patterns) >= 4


def test_losses_are_stated_at_the_top_and_in_full(page):
    story = inversion()
    story.add(0, lost(75, 1234))
    story.run(76, 0)
    write(story, 80)
    export()
    page.load("page.html")
    text = " ".join(output_of(SANITIZED, "report", "why", "t").split())
    notes = page.texts("#notes li")
    assert "missing" in page.texts("header .warning")[0] and "1,234 events were lost" in notes[0]
    assert " ".join(notes) in text and all(note.endswith(".") for note in notes)

    Path("t").write_bytes(FIXTURE.read_bytes()[:-200])
    export()
    page.load("page.html")
    assert page.texts("header .warning") and "cut short" in page.texts("#notes li")[0]


def test_a_quiet_trace_says_so(page):
    write(started("calm"), 10)
    export()
    page.load("page.html")
    assert page.texts("h1")[0].startswith("Nothing needs attention")
    assert page.texts("header .warning, .finding, .cell, .frame, #path") == []


def test_times_are_times_of_day_where_the_text_has_them(page):
    write(inversion(), 80)
    export("t", "--at", "2023-11-14T22:13:20.010Z")
    page.load("page.html")
    [clock] = re.findall(r"Once, at ([\d:]+\.010)", page.texts(".finding[open]")[0])
    page.click(".span", "waited for a lock")
    assert f"from {clock}000." in page.texts(".timeline .readout")[0]
    assert page.texts("header p")[1].startswith(f"Around {clock}")


def test_the_critical_path_of_a_recorded_command(page):
    story = Family()
    make = story.fork(1, 0, "make")
    story.sleep(2, 0)
    step = story.fork(10, make, "codegen")
    story.sleep(10.5, make)
    story.exit(90, step, make)
    story.exit(100, make, 0)
    Path("t").write_bytes(our_trace(101, story.first_names, *story.parts, features=FEATURES))
    export()
    page.load("page.html")
    assert page.texts("#path p")[0] == report("path", "t")["text"]
    assert page.texts("#path .lane-names > *") == page.texts("#path .budget-name b") == ["codegen 102", "make 101"]
    page.click("#path .span", "codegen")
    assert page.texts("#path .readout") == ["codegen 102: codegen 102, running. 80.0 ms from +0.010001s."]


def test_the_page_of_a_comparison_marks_what_changed_and_no_more(page):
    serve("before", caller="audit", length=300)
    serve("after", sync=lambda turn: 21, caller="audit", length=900)
    output_of(SANITIZED, "report", "diff", "before", "after", "-o", "page.html")
    page.load("page.html")
    changes = report("diff", "before", "after")["changes"]
    assert page.texts("h1") == [changes[0]["text"] + "."]
    assert len(page.texts(".finding")) == len(changes)
    assert {"\u25b2 audit", "\u25b2 fsync", "\u25bc parse"} <= set(page.texts(".frame"))
    page.click(".frame", "fsync")
    assert page.texts(".readout") == ["fsync: 0 a second before, 699 ms after (+699 ms)"]

    output_of(SANITIZED, "report", "diff", "after", "after", "-o", "page.html")
    page.load("page.html", width=360)
    assert page.texts("h1") == ["Nothing changed beyond noise."]
    assert "fsync" in page.texts(".frame") and page.texts(".frame:not(.same)") == []
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_few_samples_are_no_change_in_a_thread_that_has_changed(page):
    for name, ms, functions in ("before", 100, ["old", "same"]), ("after", 900, ["same", "same", "new"]):
        story = started("app")
        for turn in range(10):
            story.parts += [sample(100 * turn + 1, 100, [(each,)]) for each in functions if turn == 0]
            story.sleep(100 * turn + ms / 10, 0)
            story.wake(100 * turn + 100, 0, "timer")
        write(story, 1001, STACKS)
        Path("t").rename(name)
    output_of(SANITIZED, "report", "diff", "before", "after", "-o", "page.html")
    page.load("page.html")
    assert page.texts(".frame:not(.same)") == ["\u25b2 all", "\u25b2 app", "\u25b2 [running]"]


def test_a_page_of_countless_long_names_keeps_to_its_size_and_says_what_it_leaves_out(page):
    chance, story = random.Random(1), inversion()
    for index in range(1500):
        frames = [(f"{chance.random()}<{'<' * 200}",) for _ in range(4)]
        story.parts.append(sample(71 + index / 1000, 100, frames, 1 + index / 1000))
    write(story, 80, STACKS)
    graph = export()["flame_graphs"]["on_cpu"]
    assert 1_000_000 < Path("page.html").stat().st_size <= 3_000_000
    assert len(graph["nodes"]) + graph["hidden"] == 1 + 4 + 1 + 1500 * 4
    page.load("page.html")
    page.click(".tabs button", "On CPU")
    assert f"{graph['hidden']:,} frames of" in page.texts(".flame-graph .hint")[0]
    assert page.texts(".lane-names > *")


def test_every_cause_has_advice_and_a_look():
    causes = set(re.findall(r'\] = "([\w-]+)"', (ROOT / "src/analysis/cause.c").read_text()))
    families, advice = (ROOT / "src/render/html/causes.js").read_text().split("const ADVICE")
    assert len(causes) > 20 and causes <= set(re.findall(r"^  '([\w-]+)':", advice, re.M))
    assert causes - set(re.findall(r"'([\w-]+)'", families)) == {"unknown"}


def test_bad_requests_are_refused_and_leave_no_page():
    write(inversion(), 80)
    Path("own").write_bytes(our_trace(10, {7: b"worker"}))
    for arguments, status, phrase in [
        (("export", "t", "--comm", "nobody"), 1, "no thread matches"),
        (("export", "own"), 1, "no scheduler events"),
        (("export", "absent"), 1, "absent"),
        (("export", "t", "--stacks", "cpu"), 2, "--stacks goes with"),
        (("report", "why", "t"), 2, "schedscope export -o report.html"),
        (("report", "diff", "t", "t", "--json"), 2, "not with --json"),
    ]:
        assert_one_message(run(SANITIZED, *arguments, "-o", "page.html"), status, phrase)
    assert_one_message(run(SANITIZED, "report", "diff", "t", "t", "-o", "t.pftrace"), 2, "ends in .html")
    assert_one_message(run(SANITIZED, "export", "t", "-o", "t.csv", "--machine", 0), 2, "format html")
    assert sorted(path.name for path in Path().iterdir()) == ["own", "t"]


def test_a_page_is_private_and_can_be_made_from_a_pipe():
    write(inversion(), 80)
    with open("t") as trace:
        output_of(SANITIZED, "export", "-", "-o", "page.html", stdin=trace)
    assert Path("page.html").stat().st_mode & 0o777 == 0o600
    assert [(finding["cause"], finding["open"]) for finding in data_of("page.html")["findings"]][0] == ("lock", "")
