"""Java: javac on HotSpot with default flags, beside JFR. JAVA_HOME can name another JDK."""

import json
import os
import re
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


def innermost_methods(work):
    """JFR samples a thread only while it is in a Java method, and leaves out hidden frames, as of lambdas."""
    found = json.loads(output_of(work, SCHEDSCOPE, "report", "stacks", "--json", "--all", "trace"))["cpu"]
    ours = Counter()
    for stack in found["stacks"]:
        if "sources" in stack and (stack["sources"][0]["source"] or "").endswith(".java"):
            ours[stack["frames"][0]] += stack["samples"]
    text = output_of(work, BIN / "jfr", "print", "--events", "jdk.ExecutionSample", "--stack-depth", "1", "run.jfr")
    return ours, Counter(re.findall(r"stackTrace = \[\s+([^(\s]+)\(", text))


def cold(work, arguments):
    record = SCHEDSCOPE, "record", "--only-cmd", "--stacks", "cpu", "-o", "trace", "--"
    output_of(work, *record, BIN / "javac", *arguments)
    show_whole_and_named("javac, from its start to its exit", in_java(profile_of(work)), is_named)


def warm(work, pid):
    recorder = start(work, "-p", str(pid), "--stacks", "cpu")
    time.sleep(15)
    [share] = shares_of_machine([recorder.pid], lambda: time.sleep(15))
    peak = peak_of(recorder)
    stop(recorder)
    show_whole_and_named("javac, already running", in_java(profile_of(work)), is_named)
    show_own_cpu("javac", share)
    show("javac: our peak memory", f"{peak:.1f} MiB")


def beside_jfr(work, pid):
    recorder = start(work, "-p", str(pid), "--stacks", "cpu")
    settings = "settings=none", "+jdk.ExecutionSample#enabled=true", "+jdk.ExecutionSample#period=10ms"
    output_of(work, BIN / "jcmd", str(pid), "JFR.start", "name=run", *settings)
    time.sleep(40)
    output_of(work, BIN / "jcmd", str(pid), "JFR.stop", "name=run", f"filename={work}/run.jfr")
    stop(recorder)
    ours, theirs = innermost_methods(work)
    show("samples in Java methods: ours, JFR's", f"{ours.total()}, {theirs.total()}")
    show_top_ten("javac and JFR", ours, theirs)


def run(work):
    arguments = write_sources(work)
    cold(work, arguments)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([BIN / "java", "Loop", *arguments], cwd=work, **pipes) as jvm:
        jvm.stdout.readline()
        warm(work, jvm.pid)
        beside_jfr(work, jvm.pid)
