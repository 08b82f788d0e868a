"""Large machines, as a replay of made-up records. 100,000 threads exist in each."""

import subprocess

from harness import PROGRAMS, show, show_ratio

THREADS = 100_000
THROUGH_THE_MODEL = 0


def cost(cpus, active, readers):
    command = [PROGRAMS / "replay", *map(str, (cpus, THREADS, active, readers))]
    return min(float(subprocess.check_output(command)) for _ in range(5))


def run(work):
    for active in 2048, THREADS:
        label = f"{active:,} threads active"
        costs = {cpus: cost(cpus, active, 1) for cpus in (2, 16, 256)}
        for cpus, ns in costs.items():
            show(f"{label}, {cpus} CPUs", f"{1000 / ns:.1f} million/s", "50 million/s", ns <= 20)
        show_ratio(f"{label}: cost with 256 CPUs / with 2", costs[256] / costs[2], 1.25)
        gain = costs[256] / cost(256, active, 2)
        show(f"{label}, 256 CPUs: two threads / one", f"{gain:.2f} x", "at least 1.7", gain >= 1.7)
        for cpus in 2, 256:
            ns = cost(cpus, active, THROUGH_THE_MODEL)
            show(f"{label}, {cpus} CPUs, through the model", f"{1000 / ns:.1f} million/s")
