"""The same records give the same trace, whether they go through the model or bypass it."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

import oracle

BUILD = Path(__file__).resolve().parents[2] / "build"
THREAD = "LEFT JOIN thread USING (utid)"
ROWS = {
    "slices": f"SELECT ts, dur, cpu, tid, start_ts, end_state, priority FROM sched {THREAD} ORDER BY cpu, ts",
    "states": """SELECT ts, dur, state, cpu, io_wait, blocked_function, irq_context, t.tid, t.start_ts, w.tid
        FROM thread_state JOIN thread t USING (utid) LEFT JOIN thread w ON w.utid = waker_utid ORDER BY 1, 8, 2, 3""",
    "threads": """SELECT tid, t.name, t.start_ts, t.end_ts, pid, p.name
        FROM thread t LEFT JOIN process p USING (upid) ORDER BY 1, 3, 4""",
    "events": """SELECT ts, cpu, name, group_concat(key || '=' || display_value, ' ')
        FROM ftrace_event LEFT JOIN args USING (arg_set_id) GROUP BY ftrace_event.id ORDER BY 2, 1, 3, 4""",
    "problems": "SELECT name, idx, value FROM stats WHERE severity != 'info' AND value > 0 ORDER BY 1, 2",
}


def simulate(folder, seed, path, groups=1, program="simulate"):
    trace = folder / f"{path}.pftrace"
    output = subprocess.check_output([BUILD / "tests" / program, str(seed), path, str(groups), trace], text=True)
    *states, counts = output.splitlines()
    bypassed, events = map(int, counts.split(" of "))
    return SimpleNamespace(trace=trace, states=states, bypassed=bypassed, events=events)


def assert_same(name, ours, theirs):
    differing = next(((a, b) for a, b in zip(ours, theirs) if a != b), None)
    assert (name, differing, len(ours)) == (name, None, len(theirs))


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 16))])
def test_the_trace_processor_shows_the_same_rows(tmp_path, seed):
    """Odd seeds also lose blocks and miss switches."""
    modelled = simulate(tmp_path, seed, "model")
    direct = simulate(tmp_path, seed, "direct", groups=1 << seed // 2 % 4)
    assert direct.events == modelled.events and direct.bypassed > direct.events / 3
    expected, found = (vars(oracle.query(run.trace, **ROWS)) for run in (modelled, direct))
    kinds = {row[2] for row in expected["events"]}
    assert kinds >= {"sched_process_exec", "sched_process_free", "task_rename", "schedscope_throttled"}
    assert ("schedscope_lost" in kinds) == bool(seed % 2)
    for name in ROWS:
        assert_same(name, found[name], expected[name])


@pytest.mark.parametrize("seed", range(0, 16, 2))
def test_the_model_knows_every_state_again_after_a_bypass(tmp_path, seed):
    modelled, direct = (simulate(tmp_path, seed, path, groups=2) for path in ("model", "direct"))
    assert len(modelled.states) > 100
    assert_same("states", direct.states, modelled.states)


def test_the_threads_of_groups_do_not_race(tmp_path):
    for seed in range(4):
        assert simulate(tmp_path, seed, "direct", groups=4, program="simulate-tsan").bypassed
