"""Throughput and p99 that redis-benchmark and pgbench lose under each tracer.

The server has one CPU and its clients the other. A tracer may run on both, so its own work counts. In each round the
tracers take turns in a new order, and each is compared with untraced turns just before and after it. The intervals are
Student's, at 95%, over the rounds.
"""

import contextlib
import csv
import math
import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import ROOT, TOOLS, show, tracers, tracing

sys.path.append(str(ROOT / "tests/system"))
import services  # noqa: E402

ROUNDS = 20
STUDENTS_T = 2.093  # For 19 degrees of freedom.
TURN_SECONDS = 0.7
REDIS_REQUESTS = 100_000
PGBENCH_CLIENTS = 8
CLIENT_CPU, SERVER_CPU = 0, 1
ON_CLIENT_CPU = "taskset", "--cpu-list", str(CLIENT_CPU)
BCC = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "bcc-peer")


def bcc_tool(name, *flags):
    """These are bcc's own builds on libbpf, which need no kernel headers. Debian 12's can follow only one process."""
    libraries = BCC / "usr/lib/x86_64-linux-gnu"
    program = BCC / f"usr/sbin/{name}-libbpf"
    if not program.exists():
        subprocess.run([TOOLS / "debian-unpack", "--with-libraries", "trixie", "amd64", BCC, "libbpf-tools"], check=True)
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


def take_turns(commands, turn):
    """Returns, for each tracer and round, what the turns before, with and after it gave."""
    results = {name: [] for name in commands}
    order = random.Random(1)
    before = turn()
    for _ in range(ROUNDS):
        for name in order.sample(list(commands), len(commands)):
            with tracing(*commands[name], cpus={CLIENT_CPU, SERVER_CPU}):
                traced = turn()
            # The kernel takes a while to let go of a tracer.
            time.sleep(0.2)
            results[name].append((before, traced, before := turn()))
    return results


def interval(ratios):
    """Returns the change in percent, and the ends of its interval."""
    logs = list(map(math.log, ratios))
    mean, error = statistics.mean(logs), STUDENTS_T * statistics.stdev(logs) / math.sqrt(len(logs))
    return [100 * math.expm1(value) for value in (mean, mean - error, mean + error)]


def report(label, results):
    """Each turn is its requests a second and its p99 in milliseconds."""
    untraced = [before for rounds in results.values() for before, _, _ in rounds]
    rate, p99 = map(statistics.median, zip(*untraced))
    show(f"{label}: untraced", f"{rate:,.0f}/s", f"p99 {p99:.2f} ms")
    for column, figure in enumerate(["throughput", "p99"]):
        for name, rounds in results.items():
            change, low, high = interval(b[column] / math.sqrt(a[column] * c[column]) for a, b, c in rounds)
            show(f"{label}: {figure}, {name}", f"{change:+.1f}%", f"{low:+.1f}% to {high:+.1f}%")


def redis(work):
    port = services.free_port()
    command = "redis-server", "--bind", services.HOST, "--port", port, "--save", ""
    with services.serving(port, "taskset", "--cpu-list", SERVER_CPU, *command, favoured=False) as server:

        def turn():
            """The first run only brings the tracer to its steady state."""
            for count in REDIS_REQUESTS // 2, REDIS_REQUESTS:
                flags = "-h", services.HOST, "-p", str(port), "-t", "get", "-n", str(count), "--csv"
                output = subprocess.check_output([*ON_CLIENT_CPU, "redis-benchmark", *flags], text=True)
            [row] = csv.DictReader(output.splitlines())
            return float(row["rps"]), float(row["p99_latency_ms"])

        report("redis-benchmark", take_turns(contenders(work, [server.pid]), turn))


class TransactionLog:
    """pgbench runs all along, so that offcputime can be told its backends. A turn is a stretch of its log."""

    def __init__(self, path):
        self.path = path

    def turn(self):
        with open(self.path) as log:
            log.seek(0, os.SEEK_END)
            time.sleep(TURN_SECONDS)
            rows = [line.split() for line in log.readlines()[1:-1]]
        first, last = (int(row[4]) + int(row[5]) / 1e6 for row in (rows[0], rows[-1]))
        return len(rows) / (last - first), statistics.quantiles((int(row[2]) for row in rows), n=100)[-1] / 1000


def postgres(work):
    with services.postgres(favoured=False) as server, contextlib.ExitStack() as stack:
        subprocess.run([*server.pgbench, "--initialize", "--scale=2"], check=True, capture_output=True)
        os.sched_setaffinity(server.pid, {SERVER_CPU})
        flags = "--select-only", f"--client={PGBENCH_CLIENTS}", "--time=900", "--log", f"--log-prefix={work}/log"
        client = stack.enter_context(services.background(*ON_CLIENT_CPU, *server.pgbench, *flags))
        time.sleep(3)
        commands = contenders(work, services.children_of(server.pid))
        report("pgbench", take_turns(commands, TransactionLog(work / f"log.{client.pid}").turn))


def run(work):
    redis(work)
    postgres(work)
