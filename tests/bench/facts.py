"""What the facts of sleeps add to the size of a trace, under pgbench.

Each trace is compared with itself: its chunks are compressed again, once whole and once without the facts, the
threads' first states, the detours and the disks' requests.
"""

import subprocess
import sys
import zlib

from harness import ROOT, SCHEDSCOPE, show, show_ratio
from protobuf import fields, message

sys.path.append(str(ROOT / "tests/system"))
import services  # noqa: E402

LOADS = {
    "8 clients": ["--client=8"],
    "8 clients that only read": ["--client=8", "--select-only"],
    # Nearly every sleep is long enough to get facts here.
    "32 clients at 500 a second": ["--client=32", "--rate=500"],
}
# Perfetto's field numbers.
BUNDLE, INTERNED, COMPRESSED, TASK_STATE = 1, 12, 50, 117
EVENT, BLOCKED_REASON, GENERIC, KERNEL_SYMBOLS = 2, 18, 327, 26
EVENT_NAME, CALLER = 1, 2
FIRST_FACTS_IID = 1 << 29


def is_fact(event):
    parts = dict(fields(event))
    name = dict(fields(parts.get(GENERIC, b""))).get(EVENT_NAME)
    caller = dict(fields(parts.get(BLOCKED_REASON, b""))).get(CALLER, 0)
    return name in (b"schedscope_detour", b"schedscope_served") or caller >= FIRST_FACTS_IID


def without_facts(packet):
    kept = []
    for field, value in fields(packet):
        if field == TASK_STATE:
            return b""
        if field == BUNDLE:
            value = message(*(item for item in fields(value) if item[0] != EVENT or not is_fact(item[1])))
        elif field == INTERNED:
            value = message(*(item for item in fields(value) if item[0] != KERNEL_SYMBOLS))
        kept.append((field, value))
    return message(*kept)


def rewritten(trace, change):
    packets = []
    for _, packet in fields(trace):
        if chunk := dict(fields(packet)).get(COMPRESSED):
            packets.append(message((COMPRESSED, zlib.compress(rewritten(zlib.decompress(chunk), change), 1))))
        else:
            packets.append(change(packet))
    return message(*((1, packet) for packet in packets if packet))


def run(work):
    with services.postgres(favoured=False) as server:
        subprocess.run([*server.pgbench, "--initialize", "--scale=10"], check=True, capture_output=True)
        for label, flags in LOADS.items():
            record = SCHEDSCOPE, "record", "-o", work / "trace", "-p", str(server.pid), "--only-cmd", "--"
            subprocess.run([*record, *server.pgbench, "--time=5", *flags], check=True, capture_output=True)
            trace = (work / "trace").read_bytes()
            show(f"{label}: size", f"{len(trace) / 1024:,.0f} KiB")
            ratio = len(rewritten(trace, bytes)) / len(rewritten(trace, without_facts))
            show_ratio(f"{label}: against no facts", ratio, 1.5)
