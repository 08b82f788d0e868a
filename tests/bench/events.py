"""Time that each tracer adds to a tracepoint, by the method of overhead.py."""

import json
import subprocess
import sys

from harness import SCHEDSCOPE, TOOLS, perf_record, show_ratio, tracers
from overhead import added_ns

# A call, and the tracepoints that it fires once each.
CASES = {
    "system call": ("getppid", ["raw_syscalls/sys_enter", "raw_syscalls/sys_exit"]),
    "generic event": ("flock", ["filelock/flock_lock_inode"]),
    "3 events with strings": ("udp", ["net/net_dev_queue", "net/netif_rx", "net/net_dev_xmit"]),
}


def contenders(work, events):
    usual = tracers(work)
    listed = "".join(f'ftrace_events: "{event}"\n' for event in events)
    config = work / "events.pbtxt"
    config.write_text((TOOLS / "sched.pbtxt").read_text().replace("compact_sched {", listed + "compact_sched {"))
    return {
        "perfetto": [*usual["perfetto"], config],
        # Its handlers for the softirq of a UDP packet are measured in overhead.py.
        "schedscope": [*usual["schedscope"], "--no-interrupts", "-e", ",".join(events)],
        "perf": perf_record(work, *(event.replace("/", ":") for event in events)),
    }


def run(work):
    for label, (call, events) in CASES.items():
        added = added_ns(label, contenders(work, events), "calls", call)
        show_ratio(f"{label}: schedscope / perfetto", added["schedscope"] / added["perfetto"], 0.8)
        summary = json.loads(subprocess.check_output([SCHEDSCOPE, "report", "--json", work / "schedscope"]))
        if summary["lost_tracepoints"]:
            sys.exit("schedscope lost events, so its figure is not that of recording them")
