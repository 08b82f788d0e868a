"""Small traces with exact times, of another collector or of our own. Times are in milliseconds."""

import struct

from protobuf import message
from support import MS

START = 1000
BEGIN, END, DROPPED = 0, 1, 7
INTERRUPTS, CPU_STACKS, NO_SCHEDULER, HANDLER_TIME = 16, 128, 1024, 2048
THROTTLING, MIGRATIONS, IO_WAIT, LOCKS, SLEEP_FACTS = 1, 2, 4, 8, 4096
# The states in which a thread leaves its CPU, and the contexts of wakeups.
RUNNABLE, SLEEPING, BLOCKED, STOPPED = 0, 1, 2, 4
HARD_IRQ, SOFT_IRQ, BY_TIMER, NETWORK, BY_SENDER = 0x08, 0x10, 0x100, 0x400, 0x800
SLEEP_KINDS = (
    "sleep timer poll event-fd socket pipe file page-fault lock condition kernel-lock file-lock child signal memory "
    "stopped"
).split()
IN_POLL, WRITING, SERVING, CONNECTED, RETRANSMITTED, QUEUE_FULL, ONGOING = (1 << bit for bit in range(7))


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


def our_trace(end, threads, *parts, features=NO_SCHEDULER, process=None):
    """Lasts from 0 to `end`. `threads` maps tids to names; each is a process, unless all belong to one.

    `process` can also map some tids to their processes.
    """
    pids = process if isinstance(process, dict) else dict.fromkeys(threads, process)
    tree = message(*((2, message((1, tid), (2, name), (3, pids.get(tid) or tid))) for tid, name in threads.items()))
    version = 2 if features & SLEEP_FACTS else 1
    opening = packet((5300, message((1, version), (2, ns(0)), (5, features)))) + head()
    opening += packet((8, ns(0)), (2, tree))
    return opening + b"".join(parts) + packet((5300, message((4, ns(end)))))


def app(time, tid, kind, name=b"", values={}, number=0, is_partial=False):
    """An event of an instrumented program."""
    notes = [(4, message((10, key)) + b"\x29" + struct.pack("<d", value)) for key, value in values.items()]
    ours = (5303, tid << 4 | kind), (5304, number), (5305, int(is_partial))
    return packet((8, ns(time)), (11, message((23, name), *notes)), *ours)


def generic(time, current, event_name, **fields):
    items = (message((1, key.encode()), (3 if isinstance(value, bytes) else 5, value)) for key, value in fields.items())
    return event(time, current, 327, (1, event_name), *((2, item) for item in items))


# The next five are events for a bundle.


def lost(time, events=1):
    """The CPU is in a gap until its next switch."""
    return generic(time, 0, b"schedscope_lost", events=events, switches=events, gap=1)


def io_wait(time, tid):
    return event(time, 0, 18, (1, tid), (3, 1))


def throttled(time, tid, ms, limit="quota", ended_ms_ago=0):
    number = ["quota", "deadline", "realtime"].index(limit)
    durations = {"throttled_ns": round(ms * MS), "ended_ns_ago": round(ended_ms_ago * MS)}
    return generic(time, 0, b"schedscope_throttled", pid=tid, limit=number, **durations)


def detour(time, tid, ms, kind="steal"):
    number = ["steal", "reclaim", "compaction"].index(kind)
    return generic(time, tid, b"schedscope_detour", pid=tid, duration_ns=round(ms * MS), kind=number)


def served(time, pid, device, requests, size):
    return generic(time, 0, b"schedscope_served", pid=pid, device=device, requests=requests, bytes=size)


# The next three are whole packets, for our_trace().


def woken(time, cpu, tid, context=0, target=0, names={}):
    """A wakeup by whatever runs on `cpu`, in any context. `target` is the CPU that the thread slept on."""
    columns = (7, [ns(time)]), (8, [tid]), (9, [target]), (10, [120]), (11, [0]), (12, [context])
    return bundle(cpu, more=[(4, message((5, name(tid, names)), *columns))])


def asleep(time, tid, state=SLEEPING, cpu=0):
    number = {SLEEPING: 4, BLOCKED: 5, STOPPED: 6}[state]
    return packet((8, ns(time)), (10, 1), (117, message((1, cpu), (3, tid), (4, number))))


def facts(time, cpu, tid, kind, object=b"", *, device=b"", syscall=None, address=0, flags=0, late_ms=0):
    """Give them the time and the CPU of their wakeup, and put them before it; or give them the flag ONGOING."""
    number = kind if isinstance(kind, int) else SLEEP_KINDS.index(kind)
    call = [] if syscall is None else [(3, syscall)]
    fields = message((1, number), (2, flags), *call, (4, address), (5, object), (6, device))
    entry = message((26, message((1, 1 << 29), (2, object), (5300, fields))))
    reason = event(time, 0, 18, (1, tid), (2, 1 << 29), (5301, round(late_ms * MS)))
    return packet((10, 1), (13, 1), (12, entry)) + bundle(cpu, reason)


def sample(time, tid, frames, ms=10, kind="cpu", cpu=0):
    """A whole packet. Frames come innermost first, each as (name, file, address, source, line, inlined) or a start of
    that. An off-CPU stack takes the time at which its sleep began."""
    number = ["cpu", "offcpu"].index(kind)
    tables = []
    for iid, frame in enumerate([*frames, ("[off-CPU]", "")][: len(frames) + number], 1):
        function, file, address, source, line, inlined = frame + ("", "/bin/app", 0, None, 0, 0)[len(frame):]
        texts = {5: function, 17: file.lstrip("/"), 18: source}
        tables += [(table, message((1, iid), (2, text.encode()))) for table, text in texts.items() if text is not None]
        place = [(5, iid), (6, line), (5301, int(inlined))] if source else []
        tables += [(19, message((1, iid), (7, iid))), (6, message((1, iid), (2, iid), (3, iid), (4, address), *place))]
    tables.append((7, message((1, 1), *((2, iid) for iid in range(len(frames) + number, 0, -1)))))
    known_after = number * round((ms + 0.002) * MS)
    fields = (1, cpu), (2, tid), (3, tid), (4, 1), (6, round(ms * MS)), (5300, number), (5302, known_after)
    return packet((8, ns(time)), (10, 1000 * (number + 1)), (13, 1), (12, message(*tables)), (66, message(*fields)))
