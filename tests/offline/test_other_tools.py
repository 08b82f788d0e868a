"""perf.data, trace.dat and ftrace's text, judged by perf, trace-cmd and the trace processor."""

import collections
import json
import os
import random
import re
import struct
import subprocess
import zlib
from pathlib import Path

import pytest

import recordings
from oracle import checked_query, query
from recordings import FIXTURES, PerfFile, as_version_6, contents, cpu_table, record, unpacked, zstd
from support import BUILD, MS, SANITIZED, assert_one_message, output_of, report, run

NAMES = {path.stem for path in FIXTURES.glob("*.gz")}
CHIEF = ["sched.dat", "sched.perf.data", "tracefs.txt"]
TIMES = "running_ns", "runnable_ns", "sleeping_ns", "blocked_ns"
STATES = {"running_ns": "'Running'", "runnable_ns": "'R', 'R+'", "blocked_ns": "'D'"}
IN_STATES = """SELECT tid, sum(dur) FROM thread_state JOIN thread USING (utid)
               WHERE state IN ({}) AND dur > 0 GROUP BY tid"""
SCENE = "workload", "burner", "hog", "sleep"


def slow(*values):
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


def summary(path):
    return report("summary", "--all", path)


def threads(path):
    return {thread["tid"]: thread for thread in summary(path)["threads"] if thread["running_ns"]}


def scene(path):
    """The threads that began and ended within the recording."""
    found = {tid: thread for tid, thread in threads(path).items() if thread["comm"] in SCENE}
    assert len(found) >= 2
    return found


def times(found):
    return {tid: [thread[key] for key in TIMES] for tid, thread in found.items()}


def text(*arguments):
    return " ".join(output_of(SANITIZED, "report", *arguments).split())


def save(name, data):
    Path(name).write_bytes(data.encode(errors="surrogateescape") if isinstance(data, str) else data)
    return name


def dump_in_seconds(path, *flags):
    """trace-cmd prints the times of the boot clock with no unit."""
    return re.sub(r"(\d+)(\d{9}):", r"\1.\2:", output_of("trace-cmd", "report", *flags, path))


def assert_the_trace_processor_agrees(found, path, slack_ns, ask=query, **options):
    theirs = ask(path, **options, **{key: IN_STATES.format(states) for key, states in STATES.items()})
    for key in STATES:
        for tid, thread in found.items():
            assert abs(thread[key] - dict(getattr(theirs, key)).get(tid, 0)) <= slack_ns, (key, thread)


def test_times_equal_those_of_perf_sched_timehist():
    name = "sched.perf.data"
    listing = output_of("perf", "sched", "timehist", "-f", "--no-call-graph", "-i", unpacked(name))
    rows = collections.defaultdict(list)
    for tid, *ms in re.findall(r"\[(-?\d+)(?:/\d+)?\] +([\d.]+) +([\d.]+) +([\d.]+) *$", listing, re.M):
        rows[int(tid)].append([round(float(value) * MS) for value in ms])
    # perf cannot name a secondary thread at its last switch.
    found = {tid: thread for tid, thread in scene(name).items() if thread["pid"] == tid}
    assert len(found) == len(scene(name)) - 1 >= 8
    for tid, thread in found.items():
        off_cpu, delay, running = map(sum, zip(*rows[tid]))
        rounding = 1000 * len(rows[tid])
        assert 0 <= thread["running_ns"] - running <= rounding
        assert 0 <= sum(thread[key] for key in TIMES[1:]) - off_cpu - rows[tid][0][1] <= 2 * rounding
        # Its delay leaves out waits after a preemption.
        assert thread["preemptions"] or 0 <= thread["runnable_ns"] - delay <= rounding
    assert any(not thread["preemptions"] for thread in found.values())


def test_times_equal_the_trace_processors_on_the_same_text():
    # In text, it starts a new thread's first wait only at a sched_waking.
    path = save("text", contents("tracefs.txt").replace(b"sched_wakeup_new:", b"sched_waking:"))
    assert times(scene(path)) == times(scene(unpacked("tracefs.txt")))
    assert_the_trace_processor_agrees(scene(path), path, 100)


@pytest.mark.parametrize("version", ["6", "7", *slow("7 uncompressed")])
def test_a_trace_dat_equals_the_trace_processors_reading_of_its_dump(version):
    path = unpacked("sched.dat")
    # In text, it starts a new thread's first wait only at a sched_waking.
    births = r"task_newtask: +pid=(\d+) comm=(\S+).*", r"sched_waking: comm=\2 pid=\1 prio=120 target_cpu=000"
    dump = save("dump", "# tracer: nop\n" + re.sub(*births, dump_in_seconds(path, "-N")))
    if version != "7":
        path = recordings.converted(path, "--file-version", version[0], "--compression", "none", to="other")
    assert_the_trace_processor_agrees(scene(path), dump, 100)
    assert summary(path)["switches"] == Path(dump).read_text().count("sched_switch:")


@pytest.mark.parametrize("flags", [[], ["-l"], *slow(["-N"], ["-R"], ["--ts-diff"])], ids=str)
def test_every_form_of_trace_cmd_report_reads_as_its_file(flags):
    dump = save("dump", dump_in_seconds(unpacked("sched.dat"), *flags))
    assert times(threads(dump)) == times(threads("sched.dat"))


@pytest.mark.parametrize(
    "name, flags",
    [
        ("sched.perf.data", []),
        ("sched.perf.data", ["-F", "comm,pid,tid,cpu,time,period,event,trace"]),
        ("zstd-pipe.perf.data", ["--header"]),
        ("lossy.perf.data", ["--show-lost-events", "--show-task-events"]),
    ],
)
def test_perf_script_reads_as_its_file(name, flags):
    dump = save("dump", output_of("perf", "script", "-f", "--ns", *flags, "-i", unpacked(name)))
    assert times(scene(dump)) == times(scene(name))
    for key in "switches", "lost_events", "trace_start_unix_ns":
        assert summary(dump).get(key) == summary(name).get(key)
    assert set(summary(dump)["left_out"]) <= {"unreported_switches", "events"}


@pytest.mark.parametrize("name", [*CHIEF, "lossy.dat", *slow(*sorted(NAMES - {*CHIEF, "lossy.dat"}))])
def test_an_export_opens_in_the_trace_processor_and_reads_the_same(name):
    path = FIXTURES / f"{name}.gz"
    output_of(SANITIZED, "export", path, "-o", "x.pftrace")
    before, after = summary(path), summary("x.pftrace")
    for key in "switches", "lost_events", "clock_is_boottime", "trace_start_unix_ns":
        assert before.get(key) == after.get(key), key
    if name in (*CHIEF, "zstd-pipe.perf.data"):
        assert_the_trace_processor_agrees(scene(path), "x.pftrace", 1000, checked_query)
    else:
        checked_query("x.pftrace", allow_loss=True)


@pytest.mark.parametrize("name", [*CHIEF, *slow("zstd-pipe.perf.data")])
def test_every_report_works_and_why_names_the_planted_culprit(name):
    path = FIXTURES / f"{name}.gz"
    [finding] = [one for one in report("why", path, "--comm", "burner")["findings"] if one["ns"] > 15 * MS]
    assert (finding["cause"], finding["culprits"][0]["comm"]) == ("realtime", "hog")
    assert "burner" in text("latency", path)
    output_of(SANITIZED, "export", path, "-o", "x.json")
    output_of(SANITIZED, "export", path, "-o", "x.csv")
    assert "burner" in Path("x.csv").read_text() and json.loads(Path("x.json").read_text())
    # One of the scene's processes has a second thread.
    assert sorted(collections.Counter(thread["pid"] for thread in scene(path).values()).values())[-2:] == [1, 2]


@pytest.mark.parametrize("name", ["sched.dat", "tracefs.txt"])
def test_other_tracepoints_reach_the_export(name):
    path = unpacked(name)
    dump = output_of("trace-cmd", "report", path) if name == "sched.dat" else Path(path).read_text()
    output_of(SANITIZED, "export", path, "-o", "x.pftrace")
    slices = dict(checked_query("x.pftrace", rows="SELECT name, count(*) FROM slice GROUP BY name").rows)
    assert slices["RCU"] == len(re.findall(r"softirq_entry: +vec=9", dump)) > 0
    assert name == "sched.dat" or slices["scene"] == 1


@pytest.mark.parametrize("name", ["zstd-pipe.perf.data", "sched.dat", *slow("sched.perf.data", "tracefs.txt")])
def test_a_pipe_works_without_privileges(name):
    unprivileged = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
    command = *unprivileged, SANITIZED, "report", "-", "--json", "--all"
    done = subprocess.run(command, input=contents(name), capture_output=True)
    assert (json.loads(done.stdout), done.stderr) == (summary(unpacked(name)), b"")


def test_the_wall_clock_is_given_where_the_file_has_one():
    header = output_of("perf", "script", "-f", "--header", "-i", unpacked("zstd-pipe.perf.data"))
    wall, own = (int(time.replace(".", "")) for time in re.search(r"= (\S+) \(TOD\) = (\S+)", header).groups())
    found = summary("zstd-pipe.perf.data")
    assert found["trace_start_unix_ns"] - found["trace_start_ns"] == wall * 1000 - own
    assert not found["clock_is_boottime"] and "no wall clock" not in text("zstd-pipe.perf.data")
    dated = summary(unpacked("lossy.dat"))
    assert abs(dated["trace_start_unix_ns"] - found["trace_start_unix_ns"]) < 100e9
    assert summary(unpacked("sched.dat"))["clock_is_boottime"]
    for name in "sched.dat", "sched.perf.data", "tracefs.txt":
        assert_one_message(run(SANITIZED, "report", unpacked(name), "--from", "11:00"), 1, "no wall clock")


def test_files_without_a_wall_clock_are_joined_only_if_they_share_a_host_and_a_clock():
    together = report(unpacked("sched.perf.data"), unpacked("lossy.perf.data"))
    assert together["switches"] == summary("sched.perf.data")["switches"] + summary("lossy.perf.data")["switches"]
    elsewhere = save("elsewhere", contents("lossy.perf.data").replace(b"guest\0", b"other\0"))
    for pair in ("sched.perf.data", elsewhere), ("sched.perf.data", unpacked("sched.dat")):
        assert_one_message(run(SANITIZED, "export", *pair, "-o", "out"), 1, "no wall clock")
    assert_one_message(run(SANITIZED, "report", unpacked("tracefs.txt"), unpacked("overwritten.txt")), 1, "no wall")


@pytest.mark.parametrize("name", ["lossy.perf.data", "lossy.dat"])
def test_lost_records_are_gaps(name):
    command = ("perf script -f --ns --show-lost-events" if "perf" in name else "trace-cmd report -t").split()
    lost = gaps = 0
    last, since = None, None
    for line in output_of(*command, "-i", unpacked(name)).splitlines():
        lost += sum(map(int, re.findall(r"\[000\].*LOST lost (\d+)", line)))
        loss = re.search(r"\[001\].*LOST lost (\d+)|^CPU:1 \[(\d*) ?EVENTS DROPPED", line)
        event = re.search(r"\[001\] +(\d+)\.(\d+): +(\S+)", line)
        if loss and last:
            lost, since = lost + int(loss[1] or loss[2] or 1), since or last
        elif event:
            last = int(event[1] + event[2])
            if since and "sched_switch" in event[3]:
                gaps, since = gaps + last - since - 1, None
    found = summary(name)
    assert (found["lost_events"], found["cpus"][1]["lost_ns"]) == (lost, gaps) and lost > 500


def test_a_loss_that_only_the_closing_totals_show_is_counted():
    perf = PerfFile()
    identifier = perf.samples[0][8:16]
    totals = record(recordings.LOST_SAMPLES, struct.pack("<Q", 77) + bytes(24) + identifier)
    assert summary(save("pipe", perf.pipe_header() + b"".join(perf.samples) + totals))["lost_events"] == 77


@pytest.mark.parametrize("name", ["overwritten.txt", "overwritten.perf.data"])
def test_a_wrapped_buffer_starts_once_every_cpu_is_complete(name):
    path = unpacked(name)
    dump = output_of("perf", "script", "-f", "-i", path) if "perf" in name else Path(path).read_text()
    firsts = [float(re.search(rf"\[00{cpu}\].*? (\d+\.\d+):", dump)[1]) for cpu in (0, 1)]
    assert abs(summary(path)["trace_start_ns"] - max(firsts) * 1e9) < 1002 < abs(firsts[0] - firsts[1]) * 1e9


def test_time_on_a_cpu_that_was_not_recorded_is_no_wait():
    """A thread leaves for CPU 1, burns there for 40 ms, and is never seen again."""
    found = summary(unpacked("one-cpu.perf.data"))
    assert found["cpus"][1]["lost_ns"] == found["duration_ns"]
    assert max(thread["runnable_ns"] for thread in found["threads"]) < 5 * MS


def test_a_recording_of_one_task_claims_no_times():
    found = summary(unpacked("one-task.perf.data"))
    assert all(thread[key] < 100 for thread in found["threads"] for key in TIMES)
    assert all(cpu["idle_ns"] < 100 for cpu in found["cpus"]) and "or add -a" in text("why", "one-task.perf.data")


def test_the_ids_of_perfs_pid_namespace_are_not_mixed_with_the_kernels():
    """It also has call chains, and samples of the CPU clock."""
    dump = output_of("perf", "script", "-f", "-G", "-i", unpacked("namespace.perf.data"))
    found = summary("namespace.perf.data")
    assert {thread["tid"] for thread in found["threads"]} == set(map(int, re.findall(r"pid=([1-9]\d*)", dump)))
    assert not any(thread["pid"] for thread in found["threads"])
    assert found["switches"] == dump.count("sched_switch:")
    assert found["left_out"]["unknown_records"] == dump.count("cpu-clock")


def test_an_instance_is_read_if_it_has_the_switches():
    switches = output_of("trace-cmd", "report", unpacked("instance.dat")).count("sched_switch:")
    assert summary("instance.dat")["switches"] == switches > 20


def test_the_framing_of_newer_perfs():
    """Records are split anywhere among padded pieces of one stream."""
    perf, pieces = PerfFile(), b""
    stream = zstd(b"".join(perf.samples))
    for at in range(0, len(stream), 1001):
        piece = stream[at:at + 1001]
        pieces += record(recordings.COMPRESSED_2, struct.pack("<Q", len(piece)) + piece + bytes(-len(piece) % 8))
    assert times(scene(save("pipe", perf.pipe_header() + pieces))) == times(scene(unpacked("sched.perf.data")))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["perf.data", "trace.dat"])
def test_a_long_file_is_streamed_in_order(kind):
    """It is long enough for several releases. A round of the perf.data holds one CPU's events of the next."""
    count = 250
    if kind == "trace.dat":
        short = as_version_6(unpacked("sched.dat"))
        recordings.write_repeated_dat(short, "long", count)
    else:
        perf, short = PerfFile(), unpacked("sched.perf.data")
        rounds = [[] for _ in range(count + 1)]
        for period in range(count):
            for sample in perf.later(period):
                rounds[period + sample[recordings.SAMPLE_TIME_AT + 8]].append(sample)
        save("long", perf.pipe_header() + record(recordings.ROUND).join(map(b"".join, rounds)))
    once, found = scene(short), summary("long")
    assert found["switches"] == count * summary(short)["switches"] and "late_events" not in found["left_out"]
    running = collections.Counter()
    for thread in found["threads"]:
        running[thread["tid"]] += thread["running_ns"]
    assert all(running[tid] == count * thread["running_ns"] for tid, thread in once.items())


@pytest.mark.slow
def test_a_long_trace_dat_is_read_on_where_the_library_is_opened_anew():
    six = as_version_6(unpacked("lossy.dat"))
    one, two = (report(recordings.write_repeated_dat(six, "long", count)) for count in (1, 2))
    recordings.write_repeated_dat(six, "long", 300)
    found = report(recordings.converted("long", "--file-version", "7", "--compression", "zstd", to="7"))
    assert os.path.getsize("long") > 17 << 20
    for key in "switches", "lost_events", "lost_ns":
        assert found[key] == one[key] + 299 * (two[key] - one[key])


def cut_reports(data, sizes):
    for size in sizes:
        done = run(SANITIZED, "report", "--json", "--all", save("cut", data[:size]))
        assert done.returncode == 0 and "cut short" in done.stderr, done.stderr
        yield json.loads(done.stdout)


def assert_nothing_is_invented(found, whole):
    for thread in found["threads"]:
        if thread["comm"] in SCENE:
            same = [other for other in whole["threads"] if other["tid"] == thread["tid"]]
            assert all(thread[key] <= sum(other[key] for other in same) for key in TIMES[:2]), thread


def test_a_cut_perf_data_gives_its_switches_though_its_formats_are_gone():
    perf, whole = PerfFile(), scene(unpacked("sched.perf.data"))
    first = perf.whole.index(perf.samples[0])
    part, most, every = cut_reports(perf.whole, [(first + perf.end) // 2, perf.end, len(perf.whole) - 1])
    assert 0 < part["switches"] < most["switches"] == every["switches"] == summary("sched.perf.data")["switches"]
    assert (most["wakeup_event"], every["wakeup_event"]) == (None, "sched_waking")
    assert_nothing_is_invented(part, summary("sched.perf.data"))
    running = {thread["tid"]: thread["running_ns"] for thread in most["threads"]}
    assert all(running[tid] == thread["running_ns"] for tid, thread in whole.items())
    # A perf that is killed never fills in the size of its data.
    [killed] = cut_reports(perf.whole[:48] + bytes(8) + perf.whole[56:], [perf.end])
    assert killed["switches"] == most["switches"]


@pytest.mark.parametrize("kind", ["pipe", "version 7", "text", *slow("version 6", "gzip")])
def test_a_cut_file_gives_what_it_holds(kind):
    if kind == "pipe":
        perf = PerfFile()
        data, start = perf.pipe_header() + b"".join(perf.samples), len(perf.pipe_header()) + 5000
    elif kind == "version 6":
        data = Path(as_version_6(unpacked("sched.dat"))).read_bytes()
        start = cpu_table(data)[1][0][0] + recordings.PAGE
    elif kind == "version 7":
        repeated = recordings.write_repeated_dat(as_version_6(unpacked("sched.dat")), "long", 20)
        data = Path(recordings.converted(repeated, "--file-version", "7", "--compression", "zstd", to="7")).read_bytes()
        start = len(data) // 3
    else:
        data, start = contents("tracefs.txt") if kind == "text" else (FIXTURES / "tracefs.txt.gz").read_bytes(), 2000
    sizes = [start + (len(data) - start) * fifth // 5 | 1 for fifth in range(5)]
    if kind == "text":
        sizes = [data.index(b"next_comm", size) for size in sizes]
    whole, found = summary(save("whole", data)), list(cut_reports(data, sizes))
    switches = [one["switches"] for one in found]
    output_of(SANITIZED, "export", "cut", "-o", "copy")
    assert summary("copy")["switches"] == switches[-1]
    assert switches == sorted(switches) and len(set(switches)) > 3
    for one in found:
        assert_nothing_is_invented(one, whole)


def patched(data, at, new):
    return data[:at] + new + data[at + len(new):]


def test_a_damaged_file_says_where():
    perf, six = PerfFile(), Path(as_version_6(unpacked("sched.dat"))).read_bytes()
    sample = perf.whole.index(perf.samples[100])
    second_page = cpu_table(six)[1][1][0] + recordings.PAGE
    lines = contents("tracefs.txt").splitlines(keepends=True)
    number = next(index for index, line in enumerate(lines) if index > 50 and b"sched_switch" in line)
    pipe = contents("zstd-pipe.perf.data")
    frame = pipe.index(b"\x28\xb5\x2f\xfd")
    for data, phrase in [
        (patched(perf.whole, sample, bytes(8)), f"at byte {sample}: bytes that do not begin a record"),
        (patched(perf.whole, sample + 6, b"\x10\0"), f"at byte {sample}: a record that is too short"),
        (patched(perf.whole, sample + recordings.SAMPLE_TIME_AT + 8, b"\0\4"), f"at byte {sample}: a CPU number"),
        (patched(perf.whole, 32, struct.pack("<Q", 1 << 40)), "above the limit of 64.0 MiB"),
        (patched(perf.whole, perf.whole.index(b"header_page\0") + 12, b"\xff" * 8), "formats of its events"),
        (patched(pipe, frame, bytes(4)), f"at byte {frame - 8}: compressed data"),
        (patched(six, second_page + 8, b"\xff\xff"), "events of CPU 1, after the time"),
        (patched(six, 18, b"garbage"), "headers are damaged"),
        (b"".join([*lines[:number], lines[number].replace(b"next_pid", b"?"), *lines[number:]]), f"line {number + 1}:"),
        (b"".join([*lines[:50], bytes(4096), *lines[50:]]), "line 51: bytes that are not text"),
        (b"".join(lines).replace(b"\n", b"\r"), "CR alone"),
        (output_of("trace-cmd", "report", "sched.dat"), "no unit at line 2"),
        (b"".join(line for line in lines if b"sched_switch" not in line), "no scheduler events"),
    ]:
        done = run(SANITIZED, "report", save("bad", data))
        assert_one_message(done, 1, "bad", phrase)
        assert not done.stdout


@pytest.mark.slow
def test_damage_crashes_no_library():
    chance, six = random.Random(1), Path(as_version_6(unpacked("instance.dat"))).read_bytes()
    for data in [six, contents("instance.dat"), contents("one-task.perf.data")] * 40:
        for _ in range(6):
            data = patched(data, chance.randrange(20, len(data)), bytes([chance.choice(b"\0\xff(),0")]))
        done = run(SANITIZED, "report", "--json", save("bad", data))
        assert json.loads(done.stdout) if done.returncode == 0 else len(done.stderr.splitlines()) == 1, done.stderr


def line(time, cpu, event, task="a-1"):
    return f"{task:>22} [{cpu:03}] d..2. {time:.6f}: {event}\n"


def switch(time, cpu, prev, state, next, names={}):
    fields = f"prev_comm={names.get(prev, 'x')} prev_pid={prev} prev_prio=120 prev_state={state} ==> "
    fields += f"next_comm={names.get(next, 'x')} next_pid={next} next_prio=120"
    return line(time, cpu, f"sched_switch: {fields}", f"{names.get(prev, 'x')}-{prev}")


@pytest.mark.parametrize("name", ["a b", "a next_pid=9", "1 [000] 1.0: a:", "two\nlines", "# tracer", "(1) é-2", ""])
def test_a_name_cannot_pass_for_a_field(name):
    names = {5: name}
    [thread] = threads(save("text", switch(1, 0, 0, "R", 5, names) + switch(1.5, 0, 5, "S", 0, names))).values()
    assert (thread["tid"], thread["comm"] or "", thread["running_ns"]) == (5, name, 500 * MS)


@pytest.mark.parametrize(
    "states, key",
    [
        ("R R+ S+ 0 256 4096", "runnable_ns"),
        ("S I P T D|N W 1 128 1026", "sleeping_ns"),
        ("D D|K D|W 2 130", "blocked_ns"),
    ],
)
def test_the_states_of_old_and_new_kernels(states, key):
    lines = [
        switch(1, cpu, 0, "R", 10 + cpu) + switch(1.1, cpu, 10 + cpu, state, 0) + switch(2.1, cpu, 0, "R", 0)
        for cpu, state in enumerate(states.split())
    ]
    assert [thread[key] for thread in threads(save("text", "".join(lines))).values()] == [1000 * MS] * len(lines)


def test_events_of_one_microsecond_keep_the_order_of_the_file():
    moved = switch(1, 1, 0, "R", 5) + switch(1, 0, 0, "R", 0) + switch(2, 1, 5, "R", 0) + switch(2, 0, 0, "R", 5)
    found = summary(save("text", moved + switch(3, 0, 5, "S", 0)))
    assert (found["lost_ns"], found["threads"][0]["running_ns"]) == (0, 2000 * MS)


SYNC = "tracing_mark_write: trace_event_clock_sync: realtime_ts=1700000000123"
VIEWER = b"<!DOCTYPE html>\n<script>" + b"var x;" * 300_000 + b'</script>\n<script class="trace-data">\n'
SAVED_AS = {
    "windows": lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b" \r\n"),
    "no header": lambda text: b"\n" + re.sub(rb"(?m)^#.*\n", b"", text).rstrip(),
    "atrace": lambda text: b"capturing trace... done\nTRACE:\n" + text,
    "atrace -z": lambda text: b"TRACE:\n" + zlib.compress(text),
    "systrace": lambda text: VIEWER + text + b"</script>\n</html>",
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_text_as_people_save_it(way):
    assert summary(save("text", SAVED_AS[way](contents("tracefs.txt")))) == summary(unpacked("tracefs.txt"))


def test_systrace_gives_the_wall_clock_and_stray_lines_are_counted():
    found = summary(save("text", line(1, 0, SYNC) + switch(1, 0, 0, "R", 5) + "what?\n" + switch(2, 0, 5, "S", 0)))
    assert (found["trace_start_unix_ns"], found["left_out"]) == (1_700_000_000_123 * MS - 1, {"other_lines": 1})


def test_the_heavy_libraries_are_not_loaded_at_the_start():
    assert not re.search("libtracecmd|libarchive", output_of("ldd", BUILD / "schedscope"))
