"""Perfetto's trace processor, as the judge of what a trace holds."""

import csv
import functools
import io
import subprocess
from pathlib import Path
from types import SimpleNamespace

TOOLS = Path(__file__).resolve().parent
MARKER = "next-result"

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


def convert(cell):
    try:
        return int(cell)
    except ValueError:
        return cell or None


def query(trace, **queries):
    """Runs all the queries in one load. Rows are tuples; text is latin-1, so that any byte survives."""
    install()
    arguments = [part for sql in queries.values() for part in (f"SELECT '{MARKER}' AS \"{MARKER}\"", sql)]
    done = subprocess.run([TOOLS / "trace-query", trace, *arguments], capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    results = []
    for name, text in zip(queries, done.stdout.decode("latin-1").split(f"{MARKER}\n{MARKER}\n")[1:]):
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
