"""Large machines, as a replay of made-up records. 100,000 threads exist in each."""

import subprocess

from harness import PROGRAMS, show, show_ratio

THREADS = 100_000
ROUNDS = 5
THROUGH_THE_MODEL = 0
# Each is a number of CPUs and of reading threads.
SHAPES = (2, 1), (16, 1), (256, 1), (256, 2), (2, THROUGH_THE_MODEL), (256, THROUGH_THE_MODEL)


def best_costs(active, shapes):
    """The shapes take turns, so that a slow spell of the machine does not fall on one alone."""

    def cost(cpus, readers):
        return float(subprocess.check_output([PROGRAMS / "replay", *map(str, (cpus, THREADS, active, readers))]))

    rounds = [[cost(*shape) for shape in shapes] for _ in range(ROUNDS)]
    return dict(zip(shapes, map(min, zip(*rounds))))


def run(work):
    for active in 2048, THREADS:
        label = f"{active:,} threads active"
        best = best_costs(active, SHAPES)
        costs = {cpus: best[cpus, 1] for cpus in (2, 16, 256)}
        for cpus, ns in costs.items():
            show(f"{label}, {cpus} CPUs", f"{1000 / ns:.1f} million/s", "50 million/s", ns <= 20)
        show_ratio(f"{label}: cost with 256 CPUs / with 2", costs[256] / costs[2], 1.25)
        gain = costs[256] / best[256, 2]
        show(f"{label}, 256 CPUs: two threads / one", f"{gain:.2f} x", "at least 1.7", gain >= 1.7)
        for cpus in 2, 256:
            ns = best[cpus, THROUGH_THE_MODEL]
            show(f"{label}, {cpus} CPUs, through the model", f"{1000 / ns:.1f} million/s")
