"""Java: javac on HotSpot with default flags, beside JFR. JAVA_HOME can name another JDK."""

import contextlib
import json
import os
import subprocess
import time
from collections import Counter
from pathlib import Path

from capture import start, stop
from harness import ROOT, SCHEDSCOPE, show
from runtimes import peak_of, profile_of, shares_of_machine, show_own_cpu, show_top_ten, show_whole_and_named
from stacks import output_of

BIN = Path(os.environ.get("JAVA_HOME", "/usr/lib/jvm/default-java"), "bin")
COPIES = 150
NEVER_CALLED = "com.sun.tools.javac.util.Assert.error"
LOOP = """class Loop { public static void main(String[] files) throws Exception {
    System.out.println();
    new Thread(null, () -> { for (;;) com.sun.tools.javac.Main.compile(files); }, "javac").start();
    System.in.read();
    System.exit(0);
} }"""


def write_sources(work):
    text = (ROOT / "tests/system/subjects/Subject.java").read_text()
    for number in range(COPIES):
        (work / f"Subject{number}.java").write_text(text.replace("Subject", f"Subject{number}"))
    (work / "Loop.java").write_text(LOOP)
    output_of(work, BIN / "javac", "Loop.java")
    return ["-d", "out", *(f"Subject{number}.java" for number in range(COPIES))]


def is_named(frames):
    return "[unknown Java method]" not in frames and "[jit]" not in frames


def in_java(profile):
    """The compiler's and the collector's threads have no Java frames, and would flatter the share."""
    return Counter(
        {frames: count for frames, count in profile.items() if "JavaCalls::call_helper" in frames or "[" in frames[-1]}
    )


def our_samples(work):
    """Yields (name, is inlined) for the frames of each sample in Java code. As in JFR, a stub counts as its caller."""
    found = json.loads(output_of(work, SCHEDSCOPE, "report", "stacks", "--json", "--all", "trace"))["cpu"]
    for stack in found["stacks"]:
        frames = list(zip(stack["frames"], stack.get("sources", [])))
        frames = frames[1:] if stack["frames"][0].startswith("[") else frames
        if frames and (frames[0][1]["source"] or "").endswith(".java"):
            yield from [[(name, place["inlined"]) for name, place in frames]] * stack["samples"]


def jfrs_samples(work):
    text = output_of(work, BIN / "jfr", "print", "--json", "--stack-depth", "16", "run.jfr")
    for event in json.loads(text)["recording"]["events"]:
        if event["type"] == "jdk.ExecutionSample":
            yield [
                (f"{method['type']['name'].replace('/', '.')}.{method['name']}", frame["type"] == "Inlined")
                for frame in event["values"]["stackTrace"]["frames"]
                if (method := frame["method"])
            ]


def by_innermost(samples):
    return Counter(frames[0][0] for frames in samples)


def by_compiled(samples):
    return Counter(next((name for name, is_inlined in frames if not is_inlined), "") for frames in samples)


def cold(work, arguments):
    record = SCHEDSCOPE, "record", "--only-cmd", "--stacks", "cpu", "-o", "trace", "--"
    output_of(work, *record, BIN / "javac", *arguments)
    show_whole_and_named("javac, from its start to its exit", in_java(profile_of(work)), is_named)


def warm(work, pid):
    recorder = start(work, "-p", str(pid), "--stacks", "cpu")
    time.sleep(25)
    [share] = shares_of_machine([recorder.pid], lambda: time.sleep(12))
    peak = peak_of(recorder)
    stop(recorder)
    show_whole_and_named("javac, already running", in_java(profile_of(work)), is_named)
    show_own_cpu("javac", share)
    show("javac: our peak memory", f"{peak:.1f} MiB")


def beside_jfr(work, pid):
    """Returns our samples and JFR's, of the same seconds."""
    settings = "settings=none", "+jdk.ExecutionSample#enabled=true", "+jdk.ExecutionSample#period=5ms"
    output_of(work, BIN / "jcmd", str(pid), "JFR.start", "name=run", *settings)
    recorder = start(work, "-p", str(pid), "--stacks", "cpu", "-F", "199")
    time.sleep(25)
    output_of(work, BIN / "jcmd", str(pid), "JFR.stop", "name=run", f"filename={work}/run.jfr")
    stop(recorder)
    both = list(our_samples(work)), list(jfrs_samples(work))
    show("samples in Java methods: ours, JFR's", ", ".join(str(len(samples)) for samples in both))
    return both


@contextlib.contextmanager
def compiling(work, *arguments):
    with subprocess.Popen([BIN / "java", *arguments], cwd=work, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as jvm:
        jvm.stdout.readline()
        yield jvm.pid


def run(work):
    arguments = write_sources(work)
    cold(work, arguments)
    with compiling(work, "Loop", *arguments) as pid:
        warm(work, pid)
        both = beside_jfr(work, pid)
    show_top_ten("default flags, compiled methods", *map(by_compiled, both))
    shares = (f"{by_innermost(samples)[NEVER_CALLED] / len(samples):.1%}" for samples in both)
    show("in Assert.error, which never runs: ours, JFR's", ", ".join(shares))
    with compiling(work, "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints", "Loop", *arguments) as pid:
        both = beside_jfr(work, pid)
    show_top_ten("DebugNonSafepoints, innermost", *map(by_innermost, both))
