"""Go: stacks of `go build`, beside the compiler's own profiler. Debian's compiler is stripped."""

import re
from collections import Counter

from harness import SCHEDSCOPE
from runtimes import SOURCES, profile_of, shares_of_machine, show_flat_memory
from runtimes import show_own_cpu, show_top_ten, show_whole_and_named
from stacks import output_of, start_on_a_shell

ROUNDS = 6
# A flag that differs each time makes Go compile the package anew.
BUILD = "for i in $(seq {rounds}); do go build -gcflags=-cpuprofile=$PWD/{name}.$i net/http; done"
# The profiler's signal often arrives just after that of a preemption, and then finds this function on top.
PREEMPTION = "runtime.asyncPreempt"
PPROF_ROW = re.compile(r"^ *(\d+) +\S+% +\S+% +\d+ +\S+% +(\S+)", re.MULTILINE)


def is_named(frames):
    return not any("+0x" in frame for frame in frames)


def own_profile(work):
    profiles = [path.name for path in work.glob("profile.*")]
    flags = "-top", "-sample_index=samples", "-nodefraction=0", f"-hide={PREEMPTION}"
    table = output_of(work, "go", "tool", "pprof", *flags, *profiles)
    functions = Counter()
    for samples, name in PPROF_ROW.findall(table):
        functions[name] += int(samples)
    return functions


def innermost_go_functions(work):
    """Go's profiler gives the kernel's time to the function that entered it, and never sees its own handler."""
    output_of(work, SCHEDSCOPE, "export", "trace", "--comm", "compile", "-o", "trace.folded")
    functions = Counter()
    for line in (work / "trace.folded").read_text().splitlines():
        stack, samples = line.rsplit(" ", 1)
        frames = [frame for frame in stack.split(";")[1:] if not frame.endswith("_[k]") and frame != PREEMPTION]
        if frames and "runtime.sig" not in stack:
            functions[frames[-1]] += int(samples)
    return functions


def accuracy(work):
    script = BUILD.format(rounds=ROUNDS, name="profile")
    output_of(work, SCHEDSCOPE, "record", "--only-cmd", "-F", "499", "-o", "trace", "--", "sh", "-c", script)
    show_whole_and_named("go build", profile_of(work), is_named)
    show_top_ten("go build, ours and pprof's", innermost_go_functions(work), own_profile(work))


def cost(work):
    recorder, run_script = start_on_a_shell(work)
    run_script(BUILD.format(rounds=1, name="warm"))
    [share] = shares_of_machine([recorder.pid], lambda: run_script(BUILD.format(rounds=ROUNDS // 2, name="cost")))
    show_own_cpu("go build", share)

    (work / "brief.go").write_text(SOURCES["server.go"].replace("300000", "3000"))
    run_script("go build -ldflags=-s brief.go")
    show_flat_memory("Go", recorder, run_script, "./brief", 2000, 10000)


def run(work):
    accuracy(work)
    cost(work)
