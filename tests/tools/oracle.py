"""Perfetto's trace processor, as the judge of what a trace holds."""

import csv
import functools
import io
import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

TOOLS = Path(__file__).resolve().parent

# Each must return no rows.
HEALTH = {
    "errors": "SELECT name, idx, value FROM stats WHERE severity IN ('error', 'data_loss') AND value > 0",
    "skipped": """SELECT name, value FROM stats WHERE value > 0 AND name IN (
        'tokenizer_skipped_packets', 'interned_data_tokenizer_errors', 'ftrace_missing_event_id',
        'ftrace_packet_before_tracing_start', 'compact_sched_switch_skipped', 'compact_sched_waking_skipped',
        'process_tracker_parent_pid_changed')""",
    "nameless_events": "SELECT id FROM ftrace_event WHERE name IS NULL",
    "misread_states": "SELECT id FROM sched WHERE end_state IN ('W', 'K', 'x')",
    "broken_chains": "SELECT cpu FROM sched WHERE dur = -1 GROUP BY cpu HAVING count(*) > 1",
}
DECLARED_LOSS = {"ftrace_cpu_has_data_loss", "ftrace_cpu_dropped_events_delta"}


@functools.cache
def install():
    subprocess.run([TOOLS / "install-trace-processor"], check=True)


@functools.cache
def engine():
    """One process serves every query, since starting takes longer than most traces do. It ends with its input."""
    install()
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([TOOLS / "trace-query", "--serve"], encoding="latin-1", **pipes)


def ask(trace, queries):
    process = engine()
    try:
        print(json.dumps([os.path.abspath(trace), *queries]), file=process.stdin, flush=True)
        answer = process.stdout.readline()
        assert answer, process.stderr.read()
    except BaseException:
        engine.cache_clear()
        process.kill()
        process.communicate()
        raise
    return json.loads(answer)


def convert(cell):
    try:
        return int(cell)
    except ValueError:
        return cell or None


def query(trace, **queries):
    """Runs all the queries in one load. Rows are tuples; text is latin-1, so that any byte survives."""
    results = []
    for name, text in zip(queries, ask(trace, queries.values()), strict=True):
        rows = [row for row in csv.reader(io.StringIO(text, newline="")) if row]
        results.append((name, [tuple(map(convert, row)) for row in rows[1:]]))
    return SimpleNamespace(**dict(results))


def checked_query(trace, allow_loss=False, **queries):
    """Like query(), for a trace that must import cleanly."""
    results = query(trace, **HEALTH, **queries)
    problems = {name: getattr(results, name) for name in HEALTH}
    if allow_loss:
        problems["errors"] = [row for row in problems["errors"] if row[0] not in DECLARED_LOSS]
    assert not any(problems.values()), str(problems)
    return results
