"""Throughput and p99 that redis-benchmark and pgbench lose under each tracer.

The server, its clients and the tracer share one CPU, so that all of a tracer's work counts. In each round the tracers
take turns in a new order, with two untraced turns among them. A shared machine's speed drifts by far more than a tracer
costs. So a turn is several windows, each corrected by speedometer.c's readings of the core and of memory. What remains
varies from turn to turn, so turns are many and short. The intervals are 95% ones, from resampling the turns.
"""

import contextlib
import csv
import math
import os
import random
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import PROGRAMS, ROOT, TOOLS, WORKLOAD_CPU, show, tracers, tracing

sys.path.append(str(ROOT / "tests/system"))
import services  # noqa: E402

ROUNDS = 40
WINDOWS_PER_TURN = 3
WARMING_SECONDS = 0.4
WINDOW_SECONDS = 0.25
RESAMPLES = 2000
TRIAL_REQUESTS = 50_000
PGBENCH_CLIENTS = 8
ON_THE_CPU = "taskset", "--cpu-list", str(WORKLOAD_CPU)
UNTRACED = "untraced"
CORE, MEMORY = 2, 3  # These are the readings' places in a window, after its throughput and p99.
BCC = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "bcc-peer")


def bcc_tool(name, *flags):
    """These are bcc's own builds on libbpf, which need no kernel headers. Debian 12's can follow only one process."""
    libraries = BCC / "usr/lib/x86_64-linux-gnu"
    program = BCC / f"usr/sbin/{name}-libbpf"
    if not program.exists():
        unpack = TOOLS / "debian-unpack", "--with-libraries", "trixie", "amd64"
        subprocess.run([*unpack, BCC, "libbpf-tools"], check=True)
    return [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries, program, *flags]


def contenders(work, server_pids):
    """offcputime reads user stacks, so it gets only the server's. The others trace the whole machine."""
    usual = tracers(work)
    return {
        "schedscope": [usual["schedscope"]],
        "Perfetto": [usual["perfetto"]],
        "perf sched record": [["perf", "sched", "record", "--synth=no", "--no-buildid", "-o", work / "perf"]],
        "runqlat and offcputime": [bcc_tool("runqlat"), bcc_tool("offcputime", "-p", ",".join(map(str, server_pids)))],
    }


@contextlib.contextmanager
def speedometer():
    """Yields a function that says how slow the core and memory have been since it was last called."""
    command = *ON_THE_CPU, "chrt", "--fifo", "1", PROGRAMS / "speedometer"
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as meter:

        def read():
            meter.stdin.write(b"?")
            return list(map(float, meter.stdout.readline().split()))

        yield read


def measure(load, slowness):
    slowness()
    return list(map(math.log, (*load(WINDOW_SECONDS), *slowness())))


def take_turns(commands, load):
    """`load` runs for some seconds, and returns its requests a second and its p99 in milliseconds."""
    turns = {name: [] for name in (UNTRACED, *commands)}
    names = [UNTRACED, *turns]
    order = random.Random(1)
    with speedometer() as slowness:
        for _ in range(ROUNDS):
            for name in order.sample(names, len(names)):
                with tracing(*commands[name], cpu=WORKLOAD_CPU) if name in commands else contextlib.nullcontext():
                    load(WARMING_SECONDS)
                    turns[name].append([measure(load, slowness) for _ in range(WINDOWS_PER_TURN)])
    return turns


def without(turns, reading):
    """Takes from every column what that reading explains of the differences within each tracer's windows."""
    deviations = []
    for series in turns.values():
        windows = sum(series, [])
        means = list(map(statistics.fmean, zip(*windows)))
        deviations += [[value - mean for value, mean in zip(window, means)] for window in windows]
    columns = list(zip(*deviations))
    slopes = [statistics.linear_regression(columns[reading], column).slope for column in columns]

    def correct(window):
        return [value - slope * window[reading] for value, slope in zip(window, slopes)]

    return {name: [list(map(correct, turn)) for turn in series] for name, series in turns.items()}


def corrected(turns, column):
    """Returns each turn's windows, as logarithms without what the machine's speed explains."""
    turns = without(without(turns, CORE), MEMORY)
    return {name: [[window[column] for window in turn] for turn in series] for name, series in turns.items()}


def change(traced, untraced):
    return 100 * math.expm1(statistics.fmean(sum(traced, [])) - statistics.fmean(sum(untraced, [])))


def report(label, turns):
    rate, p99, *_ = (math.exp(statistics.median(column)) for column in zip(*sum(turns[UNTRACED], [])))
    show(f"{label}: untraced", f"{rate:,.0f}/s", f"p99 {p99:.2f} ms")
    dice = random.Random(1)
    for column, figure in enumerate(["throughput", "p99"]):
        logs = corrected(turns, column)
        untraced = logs.pop(UNTRACED)
        for name, traced in logs.items():
            resampled = (change(*(dice.choices(x, k=len(x)) for x in (traced, untraced))) for _ in range(RESAMPLES))
            low, *_, high = statistics.quantiles(resampled, n=40)
            show(f"{label}: {figure}, {name}", f"{change(traced, untraced):+.1f}%", f"{low:+.1f}% to {high:+.1f}%")


def redis(work):
    port = services.free_port()

    def get(requests):
        flags = "-h", services.HOST, "-p", str(port), "-t", "get", "-n", str(int(requests))
        output = subprocess.check_output([*ON_THE_CPU, "redis-benchmark", "--csv", *flags], text=True)
        [row] = csv.DictReader(output.splitlines())
        return float(row["rps"]), float(row["p99_latency_ms"])

    command = "redis-server", "--bind", services.HOST, "--port", port, "--save", ""
    with services.serving(port, *ON_THE_CPU, *command, favoured=False) as server:
        rate, _ = get(TRIAL_REQUESTS)  # redis-benchmark stops after a count, not a time.
        report("redis-benchmark", take_turns(contenders(work, [server.pid]), lambda seconds: get(seconds * rate)))


def continue_pgbench(client, log, seconds):
    """One pgbench serves all turns, so that offcputime can be told its backends. In between it is stopped."""
    log.seek(0, os.SEEK_END)
    client.send_signal(signal.SIGCONT)
    time.sleep(seconds)
    client.send_signal(signal.SIGSTOP)
    # The log is buffered, so its first lines are from the turn before, and its last can be cut.
    rows = [line.split() for line in log.readlines()[200:-1]]
    first, last = (int(row[4]) + int(row[5]) / 1e6 for row in (rows[0], rows[-1]))
    return len(rows) / (last - first), statistics.quantiles((int(row[2]) for row in rows), n=100)[-1] / 1000


def postgres(work):
    with services.postgres(favoured=False) as server:
        subprocess.run([*server.pgbench, "--initialize", "--scale=2"], check=True, capture_output=True)
        os.sched_setaffinity(server.pid, {WORKLOAD_CPU})
        flags = "--select-only", f"--client={PGBENCH_CLIENTS}", "--time=1800", "--log", f"--log-prefix={work}/log"
        with services.background(*ON_THE_CPU, *server.pgbench, *flags, stdout=subprocess.DEVNULL) as client:
            time.sleep(2)
            client.send_signal(signal.SIGSTOP)
            with open(work / f"log.{client.pid}") as log:
                commands = contenders(work, services.children_of(server.pid))
                report("pgbench", take_turns(commands, lambda seconds: continue_pgbench(client, log, seconds)))


def run(work):
    redis(work)
    postgres(work)
