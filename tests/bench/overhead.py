"""Time that each tracer adds to a scheduler round trip.

The tracers take turns on one CPU while pingpong.c runs on the other. Only windows whose control ran at
the machine's full speed count, and each is scaled by that control, which removes most of the noise of a
shared machine.
"""

import contextlib
import statistics
import subprocess
import sys

from harness import PROGRAMS, WORKLOAD_CPU, show, show_ratio, tracers, tracing

RUNS_PER_TURN = 6
WINDOWS_PER_RUN = 300
QUIET_MARGIN = 1.08
MIN_QUIET_WINDOWS = 20
MIN_QUIET_RUNS = 20
MIN_ROUNDS = 10
MAX_ROUNDS = 30


def run_workload(program, *flags):
    """Returns a (round trip, control) pair of nanoseconds for each window."""
    output = subprocess.check_output([PROGRAMS / program, str(WORKLOAD_CPU), str(WINDOWS_PER_RUN), *flags], text=True)
    return [(float(trip), float(control)) for trip, control in map(str.split, output.splitlines())]


def take_turn(command, workload):
    with tracing(command) if command else contextlib.nullcontext():
        return [run_workload(*workload) for _ in range(RUNS_PER_TURN)]


def quiet_round_trips(runs):
    """Returns, for each tracer, the round trip of each run that had enough quiet windows."""
    controls = sorted(control for turns in runs.values() for run in turns for _, control in run)
    quiet_control = controls[len(controls) // 20]
    trips = {name: [] for name in runs}
    for name, turns in runs.items():
        for run in turns:
            quiet = [
                trip / after
                for (_, before), (trip, after) in zip(run, run[1:])
                if max(before, after) < QUIET_MARGIN * quiet_control
            ]
            if len(quiet) >= MIN_QUIET_WINDOWS:
                trips[name].append(statistics.median(quiet) * quiet_control)
    return trips


def added_ns(label, contenders, *workload):
    commands = {"untraced": None, **contenders}
    runs = {name: [] for name in commands}
    for rounds in range(1, MAX_ROUNDS + 1):
        for name, command in commands.items():
            runs[name] += take_turn(command, workload)
        trips = quiet_round_trips(runs)
        if rounds >= MIN_ROUNDS and min(map(len, trips.values())) >= MIN_QUIET_RUNS:
            break
    if min(map(len, trips.values())) < 3:
        sys.exit("too few quiet runs; try when the machine is idle")

    base = statistics.median(trips.pop("untraced"))
    added = {name: statistics.median(values) - base for name, values in trips.items()}
    show(f"{label}: untraced", f"{base:.0f} ns")
    for name, ns in added.items():
        show(f"{label}: added by {name} ({len(trips[name])} quiet runs)", f"{ns:.0f} ns")
    return added


def run(work):
    commands = tracers(work)
    added = added_ns("pipe", commands, "pingpong")
    show_ratio("schedscope / perfetto", added["schedscope"] / added["perfetto"], 0.42)
    show_ratio("schedscope / floor", added["schedscope"] / added["floor"], 1.3)

    blind = commands["schedscope"] + ["--no-interrupts"]
    contenders = {name: commands[name] for name in ("perfetto", "schedscope")} | {"--no-interrupts": blind}
    for protocol in "udp", "tcp":
        added = added_ns(protocol, contenders, "pingpong", protocol)
        show_ratio(f"{protocol}: schedscope / perfetto", added["schedscope"] / added["perfetto"], 0.6)
