"""Java frames and waits, on the distribution's JVM. JAVA_HOME can name another."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from profiling import SUBJECTS, samples, stacks, through
from support import SANITIZED, TRACE, background, output_of, recording, report

JAVA = Path(os.environ.get("JAVA_HOME", "/usr/lib/jvm/default-java"), "bin/java")
COMPILE_EARLY = "-Xbatch", "-XX:CompileThresholdScaling=0.2"
COMPILE_EARLY += "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,*.outer"


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    output_of("/usr/lib/jvm/default-java/bin/javac", "-d", folder, SUBJECTS / "Subject.java")
    return folder


def play(classes, *scenes, flags=(), wrapper=(), trace=TRACE):
    """Records a JVM that already runs, and outlives the recorder. Returns its pid, and the lines that it printed."""
    command = *wrapper, JAVA, "-XX:+UseG1GC", *flags, "-cp", classes, "Subject", *scenes
    with background(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as jvm:
        assert jvm.stdout.readline() == "ready\n"
        options = "--stacks", "cpu,offcpu,waker", "-F", 499, "-b", "128M", "-o", trace
        with recording("-p", jvm.pid, *options, program=SANITIZED):
            print(file=jvm.stdin, flush=True)
            lines = []
            while (line := jvm.stdout.readline()) != "done\n":
                assert line
                lines.append(line.strip())
        jvm.stdin.close()
        jvm.wait()
    return jvm.pid, lines


def java_frames(stack):
    """As the JVM prints them, with whether each is inlined."""
    return [
        (f"{name} {Path(place['source']).name} {place['line'] or 0}", place["inlined"])
        for name, place in zip(stack.frames, stack.sources)
        if (place["source"] or "").endswith(".java")
    ]


@pytest.mark.parametrize(
    "flags, is_compiled",
    [
        (["-Xint"], False),
        (COMPILE_EARLY, True),
        pytest.param([*COMPILE_EARLY, "-XX:TieredStopAtLevel=1"], True, marks=pytest.mark.slow),
        pytest.param([*COMPILE_EARLY, "-XX:-TieredCompilation", "-XX:-UsePerfData"], True, marks=pytest.mark.slow),
        pytest.param([*COMPILE_EARLY, "-XX:+PreserveFramePointer", "-Xshare:off"], True, marks=pytest.mark.slow),
    ],
)
def test_methods_and_lines_are_those_that_the_jvm_prints(classes, flags, is_compiled):
    _, printed = play(classes, "frames", flags=flags)
    parked = through(stacks("offcpu", "--all"), "Parker::park", "jdk.internal.misc.Unsafe.park", "Subject.pause")
    assert parked and "Subject.outer Subject.java" in printed[-2]
    for stack in parked:
        assert [frame for frame, _ in java_frames(stack)] == printed
        assert "[incomplete" not in stack.frames[-1]
    inlined = {frame.split()[0] for stack in parked for frame, is_inlined in java_frames(stack) if is_inlined}
    assert inlined >= {"Subject.inner", "Subject.middle"} if is_compiled else not inlined, inlined


def test_a_loop_that_is_inlined_is_named_in_a_container(classes):
    flags = *COMPILE_EARLY, "-XX:CompileCommand=dontinline,*.work"
    play(classes, "compute", flags=flags, wrapper=["unshare", "--mount", "--pid", "--fork", "--mount-proc"])
    found = stacks("cpu", "--all", "--comm", "computer")
    whole = through(found, "Subject.hash", "Subject.work", "Subject.compute", "thread_native_entry")
    assert samples(whole) > 0.7 * samples(found) > 0, found


def test_a_class_that_takes_an_unloaded_ones_place_lends_it_no_name(classes):
    play(classes, "unload")
    found = stacks("cpu", "--all", "--by", "comm", "--comm", "Plugin*")
    assert samples(through(found, "java.lang.Thread.run")) > 10
    for stack in found:
        assert set(re.findall(r"Plugin\d+", " ".join(stack.frames))) <= {stack.of}


@pytest.fixture(scope="module")
def waits(classes, tmp_path_factory):
    trace = tmp_path_factory.mktemp("waits") / TRACE
    pid, _ = play(classes, "monitor", "lock", "collect", "pools", trace=trace)
    return trace, report("why", trace, "-p", pid, "--all")["findings"]


@pytest.mark.parametrize("kind", ["Monitor", "Lock"])
def test_a_contended_lock_names_its_holders_method(waits, kind):
    trace, findings = waits
    own = [finding for finding in findings if f"Subject.want{kind}" in (finding["stack"] or [])]
    finding = max(own, key=lambda finding: finding["ns"])
    assert finding["cause"] == "lock" and not finding["idle"]
    [culprit] = [c for c in finding["culprits"] if c["comm"] == f"hold{kind}" and c["cause"] == "running"]
    assert f"Subject.hold{kind}" in culprit["stack"]
    assert through(stacks("waker", "--all", trace=trace), f"Subject.hold{kind}", "java.lang.Thread.run")


@pytest.mark.parametrize("comm", ["collector", "bystander"])
def test_a_collection_is_called_one(waits, comm):
    trace, findings = waits
    [pause] = [f for f in findings if f["comm"] == comm and f["object"] == "a garbage collection"]
    assert not pause["idle"]
    assert any(culprit["comm"].startswith("GC Thread") for culprit in pause["culprits"] if culprit["comm"])
    assert " for a garbage collection" in output_of(SANITIZED, "report", "why", "--comm", comm, "--all", trace)


def test_threads_without_work_are_idle(waits):
    _, findings = waits
    places = "ThreadPoolExecutor.getTask", "ForkJoinPool.awaitWork", "ReferenceQueue.remove", "CompileQueue::get"
    for place in places:
        own = [f for f in findings if f["cause"] == "condition" and any(place in name for name in f["stack"] or [])]
        assert own and max(own, key=lambda finding: finding["ns"])["idle"], place
