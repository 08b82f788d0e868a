"""Small traces with exact times, of another collector or of our own. Times are in milliseconds."""

import struct

from protobuf import message
from support import MS

START = 1000
BEGIN, END, DROPPED = 0, 1, 7
INTERRUPTS, CPU_STACKS, NO_SCHEDULER, HANDLER_TIME = 16, 128, 1024, 2048


def ns(time):
    return round((START + time) * MS)


def event(time, current, field, *items, flags=0):
    return message((1, ns(time)), (2, current), (5, flags), (field, message(*items)))


def name(tid, names):
    return names.get(tid, b"task%d" % tid)


def switch(time, prev, state, next, names={}, prio=120):
    return event(
        time,
        prev,
        4,
        (1, name(prev, names)),
        (2, prev),
        (3, 120),
        (4, state),
        (5, name(next, names)),
        (6, next),
        (7, prio),
    )


def waking(time, current, tid, flags=0):
    return event(time, current, 20, (1, name(tid, {})), (2, tid), (3, 120), (5, 0), flags=flags)


def migrate(time, tid, source, target):
    return event(time, 0, 491, (2, tid), (4, source), (5, target))


def wakeup(time, current, tid, field=17):
    return event(time, current, field, (1, name(tid, {})), (2, tid), (3, 120), (4, 1), (5, 0))


def bundle(cpu, *events, lost=False, more=(), dropped=False, sequence=1):
    """`more` has further fields of the bundle."""
    contents = message((1, cpu), (3, int(lost)), *((2, event) for event in events), *more)
    return packet((1, contents), (10, sequence), (42, int(dropped)))


def head(wall_clock_s=1_700_000_000, release=b"6.1.0"):
    """The wall clock is that of time 0."""
    clocks = message((1, message((1, 6), (2, START * MS))), (1, message((1, 1), (2, round(wall_clock_s * 1000) * MS))))
    return message((1, message((6, clocks))), (1, message((45, message((1, message((1, b"Linux"), (3, release))))))))


def packet(*items):
    return message((1, message(*items)))


def our_trace(end, threads, *parts, features=NO_SCHEDULER):
    """Lasts from 0 to `end`. `threads` maps tids to names; each is a process."""
    tree = message(*((2, message((1, tid), (2, name), (3, tid))) for tid, name in threads.items()))
    opening = packet((5300, message((1, 1), (2, ns(0)), (5, features)))) + head() + packet((8, ns(0)), (2, tree))
    return opening + b"".join(parts) + packet((5300, message((4, ns(end)))))


def app(time, tid, kind, name=b"", values={}, number=0):
    """An event of an instrumented program."""
    notes = [(4, message((10, key)) + b"\x29" + struct.pack("<d", value)) for key, value in values.items()]
    return packet((8, ns(time)), (11, message((23, name), *notes)), (5303, tid << 4 | kind), (5304, number))
