"""The subject whose threads each sleep on one thing, and what a trace should say of them."""

import re
from collections import defaultdict
from pathlib import Path

from oracle import checked_query
from protobuf import fields
from support import output_of

SOURCES = sorted((Path(__file__).parent / "subjects/sleeps").glob("*.c"))
BY_SENDER, NETWORK = 0x800, 0x400
ADDRESS = "0x[0-9a-f]+"
# The facts of each thread's sleeps, in order. PORT is the one that the scene prints.
EXPECTED = {
    "timer": ["timer in clock_nanosleep"],
    "pipe": [r"pipe \d+ in read"],
    "pipe-full": [r"pipe \d+ \(full\) in write"],
    "eventfd": ["event-fd eventfd in read"],
    "socket-pair": ["socket in read"],
    "tcp-client": [r"socket 127.0.0.1:PORT \(connected\) in read"],
    "tcp-server": [r"socket 127.0.0.1:PORT \(serving\) in read"],
    "tcp-server-0": [r"socket 127.0.0.1:PORT \(serving\) in read"],
    # TCP may probe a receiver that has gone quiet with a second copy of its last segment.
    "tcp-full": [r"socket 127.0.0.1:PORT \(full, connected(, retransmitted)?\) in write"],
    "tcp6-client": [r"socket \[::1\]:PORT \(connected\) in read"],
    "accept": [r"socket 127.0.0.1:PORT \(serving\) in accept"],
    "queue-full": [r"socket 127.0.0.1:PORT \(connected, retransmitted, listen queue full\) in connect"],
    "udp-server": [r"socket 127.0.0.1:PORT \(serving\) in read"],
    "unix-client": [r"socket sleeps.socket \(connected\) in read"],
    "unix-server": [r"socket sleeps.socket \(serving\) in read"],
    "poll": [r"socket 127.0.0.1:PORT \(connected\) in p?poll"],
    "poll-many": [r"socket 127.0.0.1:PORT \(serving\) in p?poll"],
    "poll-timeout": ["poll in p?poll"],
    "poll-one": [r"socket 127.0.0.1:PORT \(connected\) in p?poll"],
    "poll-nothing": ["timer in p?poll"],
    "select": [r"pipe \d+ in pselect6"],
    "epoll": ["poll in epoll_p?wait", r"socket 127.0.0.1:PORT \(serving\) in epoll_p?wait"],
    "epoll-signal": ["poll in epoll_p?wait", "event-fd signalfd in epoll_p?wait"],
    **dict.fromkeys(["mutex", "mutex-pi", "mutex-robust", "reader", "writer"], [f"lock {ADDRESS} in futex"]),
    **dict.fromkeys(
        ["condition", "semaphore", "barrier", "park-go", "park-rust", "count"], [f"condition {ADDRESS} in futex"]
    ),
    "join": ["child in futex"],
    "child": ["child in wait4"],
    "vfork": ["child in clone"],
    "signal": ["signal in rt_sigtimedwait"],
    "stopped": ["stopped( in tgkill)?"],
    "file-lock": ["file-lock /.*/sleeps.lock in flock"],
}


def build_sleeps(compiler="gcc"):
    output_of(compiler, "-O2", "-D_GNU_SOURCE", "-pthread", "-o", "sleeps", *SOURCES)
    return "./sleeps"


def printed_numbers(output):
    return {name: int(number) for name, number in re.findall(r"^([a-z0-9-]+) (\d+)$", output, re.M)}


def facts_by_thread(trace, shortest_ms=0, allow_loss=False):
    """Maps the name of each thread of the subject to the distinct facts of its sleeps, as Perfetto shows them."""
    rows = checked_query(
        trace,
        allow_loss,
        facts=f"""SELECT thread.name, blocked_function FROM thread_state JOIN thread USING (utid)
            JOIN process USING (upid) WHERE process.name IN ('sleeps', 'stopped') AND blocked_function IS NOT NULL
            AND (dur < 0 OR dur >= {shortest_ms}e6) GROUP BY 1, 2 ORDER BY min(ts)""",
    ).facts
    found = defaultdict(list)
    for name, facts in rows:
        found[name].append(facts)
    return found


def assert_has(found, pattern):
    assert any(re.fullmatch(pattern, facts) for facts in found), (pattern, found)


def assert_all_scenes(trace, output):
    """A thread may also wait for the kernel's own reasons, as when its table of descriptors grows."""
    found, numbers = facts_by_thread(trace, shortest_ms=5), printed_numbers(output)
    for name, patterns in EXPECTED.items():
        own = [facts for facts in found[name] if not facts.startswith(("sleep ", "kernel-lock "))]
        pattern = "\n".join(patterns).replace("PORT", str(numbers.get(name)))
        assert re.fullmatch(pattern, "\n".join(own)), (name, own)
    assert f"lock {numbers['mutex']:#x} in futex" in found["mutex"]


def nested(data, *path):
    """Yields what is at that path of field numbers in a message."""
    for number, value in fields(data):
        if number == path[0]:
            yield from nested(value, *path[1:]) if path[1:] else [value]


def packed(data):
    number = shift = 0
    for byte in data:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            yield number
            number = shift = 0


def columns(trace, *numbers):
    """Yields rows of those columns of compact sched. Perfetto skips ours, so the trace must be uncompressed."""
    for compact in nested(Path(trace).read_bytes(), 1, 1, 4):
        yield from zip(*(packed(b"".join(nested(compact, number))) for number in numbers))


def tids_of(trace, name):
    return {tid for tid, in checked_query(trace, tids=f"SELECT tid FROM thread WHERE name = '{name}'").tids}


def wake_contexts(trace, name):
    tids = tids_of(trace, name)
    return [context for tid, context in columns(trace, 8, 12) if tid in tids]


def assert_senders(trace):
    """The thread tcp-often is woken many times after short sleeps, and queue-full by way of a retransmission."""
    often = [context for context in wake_contexts(trace, "tcp-often") if context & NETWORK]
    assert often and sum(bool(context & BY_SENDER) for context in often) >= 0.9 * len(often)
    assert [context & BY_SENDER for context in wake_contexts(trace, "queue-full") if context & NETWORK] == [0]
    assert not any(context & NETWORK for context in wake_contexts(trace, "unix-server"))


def summed(trace, event, value, where):
    """Sums a field of our events of that name. `where` can use arg(KEY) and the names of thread."""
    text = f"""SELECT coalesce(sum(arg('{value}')), 0) FROM ftrace_event AS event
        LEFT JOIN (SELECT tid, name FROM thread) AS thread ON thread.tid = arg('pid')
        WHERE event.name = 'schedscope_{event}' AND {where}"""
    return checked_query(trace, sum=text.replace("arg(", "extract_arg(event.arg_set_id, ")).sum[0][0]
