"""Language runtimes: our memory with many of their processes. runtimes_LANGUAGE.py has the figures of each.

Those modules share the functions here. A profile is a Counter, from a tuple of names (innermost first) to samples.
"""

import json
import math
import subprocess
import time
from collections import Counter
from pathlib import Path

from capture import MIB, memory_of, stop
from harness import SCHEDSCOPE, show
from stacks import CPUS, cpu_seconds, output_of, start_on_a_shell

# Each of these works for a moment, prints a line, and then waits for the end of its input.
SOURCES = {
    "server.py": "import email.parser, http.server, json, sys\nprint(flush=True)\nsys.stdin.read()",
    "server.js": "for (let i = 0; i < 3e4; i++) JSON.stringify({ i }); console.log(); process.stdin.resume()",
    "Server.java": "class Server { public static void main(String[] args) throws Exception {"
    ' for (int i = 0; i < 20000; i++) String.format("%d", i); System.out.println(); System.in.read(); } }',
    "server.go": 'package main\nimport ("fmt"; "os")\n'
    "func main() { for i := 0; i < 300000; i++ { _ = fmt.Sprint(i) }; fmt.Println(); os.Stdin.Read([]byte{0}) }",
}
SERVERS = {"/usr/bin/python3 server.py": 20, "java Server": 10, "node server.js": 10, "./server": 10}


def profile_of(work, trace="trace", kind="cpu"):
    found = json.loads(output_of(work, SCHEDSCOPE, "report", "stacks", "--json", "--all", trace))[kind]
    profile = Counter()
    for stack in found["stacks"]:
        profile[tuple(stack["frames"])] += stack["samples"]
    return profile


def show_whole_and_named(label, profile, is_named):
    """`is_named` takes a stack's frames, and says whether the runtime's frames in it all have their names."""
    good = sum(count for frames, count in profile.items() if "[incomplete" not in frames[-1] and is_named(frames))
    share = good / profile.total()
    show(f"{label}: whole and named, of {profile.total()}", f"{share:.1%}", "at least 95%", share >= 0.95)


def show_top_ten(label, ours, theirs):
    """Compares two Counters of samples by function. Of ten pairs, chance seldom puts one over 3 standard errors."""
    worst = 0
    for name, _ in theirs.most_common(10):
        shares = ours[name] / ours.total(), theirs[name] / theirs.total()
        pooled = (ours[name] + theirs[name]) / (ours.total() + theirs.total())
        error = math.sqrt(pooled * (1 - pooled) * (1 / ours.total() + 1 / theirs.total()))
        worst = max(worst, abs(shares[0] - shares[1]) / error if error else 0)
        show(f"  {name[-48:]}", f"{shares[0]:.1%}, {shares[1]:.1%}")
    show(f"{label}: most standard errors apart", f"{worst:.1f}", "at most 3", worst <= 3)


def shares_of_machine(pids, load):
    """Returns the share of the machine's CPU time that each process takes while load() runs."""
    began, used = time.monotonic(), [cpu_seconds(pid) for pid in pids]
    load()
    elapsed = time.monotonic() - began
    return [(cpu_seconds(pid) - before) / elapsed / CPUS for pid, before in zip(pids, used)]


def show_own_cpu(label, share):
    show(f"{label}: our share of the machine at 99 Hz", f"{share:.2%}", "at most 1%", share <= 0.01)


def peak_of(recorder):
    return memory_of(Path("/proc", str(recorder.pid))) / MIB


def many_servers(work):
    for name, text in SOURCES.items():
        (work / name).write_text(text)
    output_of(work, "javac", "Server.java")
    output_of(work, "go", "build", "-o", "server", "server.go")
    script = "exec 3<&0; " + "".join(f"{command} <&3 & " * count for command, count in SERVERS.items()) + "wait"
    record = SCHEDSCOPE, "record", "--only-cmd", "--stacks", "cpu,offcpu,waker", "-o", "trace", "--"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*record, "sh", "-c", script], cwd=work, **pipes) as recorder:
        for _ in range(sum(SERVERS.values())):
            recorder.stdout.readline()
        time.sleep(1)
        peak = peak_of(recorder)
    show("peak memory, 50 processes of four runtimes", f"{peak:.1f} MiB", "under 150", peak < 150)


def show_flat_memory(language, recorder, run_script, command, few, many):
    """Runs the command `many` times in the recorder's shell, and then ends both. The first `few` fill the rings."""
    peaks = []
    for count in few, many - few:
        run_script(f"seq {count} | xargs -P{CPUS} -n1 {command}")
        peaks.append(peak_of(recorder))
    run_script(None)
    stop(recorder)
    show(f"peak memory, {few:,} short {language} processes", f"{peaks[0]:.1f} MiB", "under 150", peaks[0] < 150)
    show(f"peak memory, {many:,}", f"{peaks[1]:.1f} MiB", "the same", peaks[1] < min(150, peaks[0] * 1.1))


def many_short_ones(work):
    show_flat_memory("Python", *start_on_a_shell(work), "/usr/bin/python3 -IS -c 'sum(range(1000))'", 5000, 10000)


def run(work):
    many_servers(work)
    many_short_ones(work)
