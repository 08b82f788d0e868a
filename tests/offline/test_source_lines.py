"""Source lines, inlined frames, the cutting of stacks and the choices of `export`, on made traces."""

import re
from pathlib import Path

import pytest
from handmade import CPU_STACKS, our_trace, sample
from oracle import checked_query
from support import MS, SANITIZED, assert_one_message, output_of, report, run
from test_why import FEATURES, started

OFF_CPU_STACKS = 2 * CPU_STACKS
LIBC = "/lib/libc.so.6"
MAIN = ("main", "/bin/app", 0x1000, "/src/main.c", 7)


def work(line):
    return ("work", "/bin/app", 0x2000, "/src/work.c", line)


def step(line, inlined=True):
    return ("step", "/bin/app", 0 if inlined else 0x3000, "/src/step.h", line, inlined)


def python(name, source, line):
    return (name, "[python]", 0, source, line)


def write(*stacks):
    story = started("app")
    samples = [sample(1 + 10 * index, 100, frames) for index, frames in enumerate(stacks)]
    Path("t").write_bytes(our_trace(1000, story.names, *story.parts, *samples, features=FEATURES | CPU_STACKS))


def export(*flags, format="folded"):
    return output_of(SANITIZED, "export", "t", "-o", "-", "--format", format, *flags)


@pytest.fixture
def lines():
    write(
        *[[work(20), MAIN]] * 3,
        [work(21), MAIN],
        *[[step(3), work(22), MAIN]] * 2,
        [step(3, inlined=False), MAIN],
    )


def test_a_function_is_one_row_with_its_lines_and_its_inlined_copies(lines):
    cpu = report("stacks", "t")["cpu"]
    rows = [
        (row["name"], row["source"], row["total_ns"] / MS, [(at["line"], at["self_ns"] / MS) for at in row["lines"]])
        for row in cpu["functions"]
    ]
    assert rows == [
        ("work", "/src/work.c", 60, [(20, 30), (21, 10)]),
        ("step", "/src/step.h", 30, [(3, 30)]),
        ("main", "/src/main.c", 70, []),
    ]
    assert [(each["samples"], [(at["line"], at["inlined"]) for at in each["sources"]]) for each in cpu["stacks"]] == [
        (4, [(None, False), (7, False)]),
        (2, [(3, True), (22, False), (7, False)]),
        (1, [(3, False), (7, False)]),
    ]
    text = output_of(SANITIZED, "report", "stacks", "t")
    assert re.search(r"work +work.c:20 \(75%\)\n", text) and re.search(r"step +step.h:3\n", text)
    assert "    work < main (main.c:7)\n" in text and "    step (step.h:3) < work < main\n" in text


def test_flame_graphs_split_by_line_only_when_asked(lines):
    assert export().splitlines() == ["app;main;step 1", "app;main;work 4", "app;main;work;step 2"]
    assert "app;main (main.c:7);work (work.c:21) 1" in export("--lines").splitlines()
    titles = re.findall(r"<title>(\w+)\n.*?%(.*)</title>", export(format="svg"))
    assert sorted(titles)[2:] == [
        ("main", ", in /src/main.c:7"),
        ("step", ", in /src/step.h:3"),
        ("step", ", inlined, in /src/step.h:3"),
        ("work", ", in /src/work.c"),
    ]


def test_pprof_has_lines_and_inlined_frames(lines):
    output_of(SANITIZED, "export", "t", "-o", "t.pprof")

    def top(*flags):
        table = output_of("go", "tool", "pprof", "-top", "-sample_index=samples", *flags, "t.pprof")
        return {name: int(flat) for flat, name in re.findall(r"^ +([1-9]\d*) +(?:\S+ +){4}(.+)$", table, re.M)}

    assert top() == {"work": 4, "step (partial-inline)": 3}
    assert top("-noinlines") == {"work": 6, "step": 1}
    assert top("-lines")["work /src/work.c:20"] == 3


def test_the_trace_processor_keeps_lines_and_files_apart():
    """It knows a frame by its name and address, and here those are all the same."""
    places = [("/app/a.py", 1), ("/app/a.py", 2), ("/app/b.py", 1)]
    write(*([python("run", *place)] for place in places))
    output_of(SANITIZED, "export", "t", "-o", "again.pftrace")
    rows = checked_query(
        "again.pftrace",
        places="""SELECT source_file, line_number FROM perf_sample
            JOIN stack_profile_callsite site ON site.id = callsite_id
            JOIN stack_profile_frame frame ON frame.id = frame_id JOIN stack_profile_symbol USING (symbol_set_id)
            ORDER BY ts""",
        flame_graph="""INCLUDE PERFETTO MODULE linux.perf.samples;
            SELECT source_file, line_number FROM linux_perf_samples_summary_tree ORDER BY 1, 2""",
    )
    assert rows.places == rows.flame_graph == places
    functions = report("stacks", "again.pftrace")["cpu"]["functions"]
    assert [each["source"] for each in functions] == ["/app/a.py", "/app/b.py"]


def test_a_cut_keeps_what_a_report_shows(lines):
    output_of(SANITIZED, "export", "t", "-o", "again.pftrace")
    assert report("stacks", "again.pftrace")["cpu"] == report("stacks", "t")["cpu"]


@pytest.mark.parametrize(
    "inner, outer",
    [
        (python("Queue.get", "/usr/lib/python3.11/queue.py", 171), ("_PyObject_Call", "/usr/bin/python3.11")),
        (("java.util.concurrent.locks.ReentrantLock.lock", "[java]"), ("JavaCalls::call", "/jdk/libjvm.so")),
        (("runtime.mallocgc", "/bin/app"), ("runtime.main", "/bin/app")),
    ],
)
def test_text_cuts_the_frames_of_runtimes_first(inner, outer):
    handler = python("handle", "/venv/lib/python3.11/site-packages/shop/views.py", 42)
    write([("futex", LIBC), *[outer] * 20, inner, handler, *[outer] * 20, ("serve",), outer])
    text = " ".join(output_of(SANITIZED, "report", "stacks", "t").split())
    assert f"futex < ... < {inner[0]} < handle (views.py:42) < ... < serve < ..." in text


@pytest.fixture
def waits():
    """The worker waits for a lock on two lines, and then for work. The holder runs meanwhile."""
    story = started("worker", "holder")
    for start, ms, kind, frames in (
        (1, 100, "lock", [("pthread_mutex_lock", LIBC), work(20), MAIN]),
        (200, 50, "lock", [("pthread_mutex_lock", LIBC), work(30), MAIN]),
        (300, 600, "timer", [("nanosleep", LIBC), MAIN]),
    ):
        story.sleep(start, 0)
        story.wake(start + ms, 0, kind, by=1 if kind == "lock" else None, address=64)
        story.parts.append(sample(start, 100, frames, ms, "offcpu"))
    story.sleep(910, 1)
    story.wake(930, 1, "timer")
    story.parts.append(sample(910, 101, [("nanosleep", LIBC), MAIN], 20, "offcpu", cpu=1))
    Path("t").write_bytes(our_trace(1000, story.names, *story.parts, features=FEATURES | OFF_CPU_STACKS))


def test_lines_do_not_split_a_finding(waits):
    (finding,) = (each for each in report("why", "t")["findings"] if not each["idle"])
    assert (finding["ns"], finding["stack"]) == (150 * MS, ["pthread_mutex_lock", "work", "main"])
    assert [(at["source"], at["line"]) for at in finding["sources"]] == [
        (None, None),
        ("/src/work.c", None),
        ("/src/main.c", 7),
    ]


def test_an_export_can_leave_out_idle_time(waits):
    assert len(export().splitlines()) == 3
    done = run(SANITIZED, "export", "t", "-o", "-", "--format", "folded", "--no-idle")
    assert done.stdout == "worker;main;work;pthread_mutex_lock 150000\n"
    assert "Left out as idle: 620 ms." in done.stderr


@pytest.mark.parametrize("flags", [("--tid", 101), ("-p", 101), ("--comm", "hold*")])
def test_an_export_takes_the_filters_of_reports(waits, flags):
    assert export(*flags) == "holder;main;nanosleep 20000\n"
    assert {row.split(",")[6] for row in export(*flags, format="csv").splitlines()[1:]} == {'"holder"'}
    assert set(re.findall(r'"args": ?{"tid": ?(\d+)', export(*flags, format="json"))) == {"101"}


@pytest.mark.parametrize(
    "arguments, status, phrase",
    [
        ("-o t.svg --comm nobody", 1, "no thread matches"),
        ("-o t.svg --cgroup /none", 1, "no thread matches"),
        ("-o t.pftrace --tid 100", 2, "holds all threads"),
        ("-o t.csv --no-idle", 2, "--no-idle goes with the formats"),
        ("-o t.svg --no-idle --stacks cpu", 2, "--no-idle goes with --stacks offcpu"),
    ],
)
def test_choices_that_cannot_be_met_are_refused(waits, arguments, status, phrase):
    assert_one_message(run(SANITIZED, "export", "t", *arguments.split()), status, phrase)
    assert not list(Path().glob("t.*"))
