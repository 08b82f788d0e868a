"""Python: a Flask server on Debian's stripped interpreter, beside py-spy, and short scripts.

Both tools sample one server at once, at 99 Hz. A sample counts for its innermost Python function. The server has a
CPU to itself, since py-spy also counts a thread that waits for one.
"""

import json
import os
import re
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from capture import start, stop
from harness import SCHEDSCOPE, TRACER_CPU, WORKLOAD_CPU, show, show_ratio
from runtimes import profile_of, shares_of_machine, show_own_cpu, show_top_ten, show_whole_and_named
from stacks import output_of

from debian_packages import CACHE

PYTHON = "/usr/bin/python3"
PY_SPY = CACHE / "schedscope-py-spy"
SECONDS = 30


def installed_py_spy(work):
    """Debian does not have it."""
    if not (PY_SPY / "bin/py-spy").exists():
        channel = "--override-channels", "--channel", "conda-forge"
        output_of(work, "micromamba", "create", "--yes", "--prefix", PY_SPY, *channel, "py-spy")
    return PY_SPY / "bin/py-spy"


def load(port, seconds):
    """Two clients keep the server from ever being idle."""
    end, opener = time.monotonic() + seconds, build_opener(ProxyHandler({}))

    def browse(_):
        while time.monotonic() < end:
            for path in "?q=shoes", "items/7":
                opener.open(f"http://127.0.0.1:{port}/{path}").read()

    with ThreadPoolExecutor() as clients:
        list(clients.map(browse, range(2)))


def is_named(frames):
    """Every Python frame is there. A stripped library's functions still have no names."""
    return "_PyEval_EvalFrameDefault" not in frames and "[python]" not in frames


def our_functions(work):
    """py-spy's names are not qualified."""
    functions = Counter()
    report = json.loads(output_of(work, SCHEDSCOPE, "report", "stacks", "--json", "--all", "trace"))
    for stack in report["cpu"]["stacks"]:
        for name, place in zip(stack["frames"], stack.get("sources", ())):
            if re.search(r"\.py$|^<", place["source"] or ""):
                functions[f"{name.rpartition('.')[2]} ({Path(place['source']).name})"] += stack["samples"]
                break
    return functions


def their_functions(work):
    functions = Counter()
    for name, file, count in re.findall(r"([^;\n]+) \(([^;]+?)(?::\d+)?\) (\d+)$", (work / "spied").read_text(), re.M):
        functions[f"{name} ({Path(file).name})"] += int(count)
    return functions


def flask(work):
    spy_on = installed_py_spy(work), "record", "--rate", "99", "--format", "raw", "-o", work / "spied", "--pid"
    server = subprocess.Popen([PYTHON, Path(__file__).with_name("flask_shop.py")], stdout=subprocess.PIPE)
    cpus = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(server.pid, {WORKLOAD_CPU})
        os.sched_setaffinity(0, {TRACER_CPU})
        port = int(server.stdout.readline())
        load(port, 1)
        recorder = start(work, "--stacks", "cpu", "-p", str(server.pid))
        spy = subprocess.Popen([*spy_on, str(server.pid)], stdout=subprocess.DEVNULL)
        load(port, 2)
        ours, theirs = shares_of_machine([recorder.pid, spy.pid], lambda: load(port, SECONDS))
        spy.send_signal(signal.SIGINT)
        spy.wait()
        stop(recorder)
    finally:
        os.sched_setaffinity(0, cpus)
        server.kill()
        server.wait()
    show_whole_and_named("Flask", profile_of(work), is_named)
    show_top_ten("Flask, ours and py-spy's", our_functions(work), their_functions(work))
    show_own_cpu("Flask", ours)
    show("Flask: py-spy's share", f"{theirs:.2%}")
    show_ratio("Flask: our CPU time / py-spy's", ours / theirs, 1)


def short_scripts(work):
    script = f"for i in $(seq 200); do {PYTHON} -c 'import json'; done"
    output_of(work, SCHEDSCOPE, "record", "--only-cmd", "--stacks", "cpu", "-o", "trace", "--", "sh", "-c", script)
    show_whole_and_named("200 short scripts", profile_of(work), is_named)


def run(work):
    flask(work)
    short_scripts(work)
