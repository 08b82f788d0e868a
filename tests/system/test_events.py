"""Tracepoints that the user chooses, judged by Perfetto's collector, perf and the kernel's own text."""

import csv
import json
import os
import re
import select
import signal
import subprocess
from pathlib import Path

import pytest

from ftrace import MARK, events_of, perf_counts, perfetto_config, their_events_of
from gaps import record_without_gaps
from oracle import checked_query, query
from support import (
    MS,
    SANITIZED,
    SCHEDSCOPE,
    TRACE,
    WORKLOAD,
    assert_one_message,
    background,
    output_of,
    parse_threads,
    perfetto_recording,
    recording,
    report,
    run,
    workload,
)

PRESETS = "irq,syscalls,block,net,memory,power,workqueue,signals"
BEYOND_PRESETS = """sched/sched_process_fork sched/sched_process_wait sched/sched_wakeup_new timer/hrtimer_start
    filelock/flock_lock_inode kmem/mm_page_alloc exceptions/page_fault_user""".split()


def is_comparable(theirs, ours):
    """For a kernel pointer Perfetto writes a number of its own, and for code and IP addresses we write text."""
    if isinstance(theirs, int) and isinstance(ours, str):
        return False
    return not (isinstance(ours, int) and ours < -(1 << 24) and 0 <= theirs < 1 << 20)


def listed(*patterns):
    return re.findall(r"^\S+/\S+", output_of(SANITIZED, "list", *patterns), re.MULTILINE)


@pytest.mark.quiet
def test_counts_and_fields_agree_with_perfettos_collector():
    events = listed(PRESETS) + BEYOND_PRESETS
    with perfetto_recording("theirs", perfetto_config(events)):
        with recording("-e", PRESETS, "-e", ",".join(BEYOND_PRESETS), program=SANITIZED):
            begin, _ = workload("assorted", 30)
        workload("ticker", 300)
    names = ",".join(repr(event.split("/")[1]) for event in events)
    # Both ends are system calls, so that the two clocks' readings fall on the same side.
    inside = f"""e.name IN ({names}) AND tid = {begin.tid} AND e.ts > (
        SELECT min(ts) FROM ftrace_event JOIN thread USING (utid)
        WHERE tid = {begin.tid} AND ftrace_event.name = 'sched_process_fork') AND e.ts < (
        SELECT max(ts) FROM ftrace_event JOIN thread USING (utid)
        WHERE tid = {begin.tid} AND ftrace_event.name = 'flock_lock_inode')"""
    ours, theirs = events_of(inside, allow_loss=True), their_events_of(inside, "theirs")
    assert ours.keys() == theirs.keys()
    # The kernel skips an interrupt's tracepoints while another one's handler runs. Those are counted.
    skipped = {}
    for loss in events_of("e.name = 'schedscope_lost_tracepoint'", judge=query).get("schedscope_lost_tracepoint", []):
        name = loss["name"].split("/")[1]
        skipped[name] = skipped.get(name, 0) + loss["events"]

    agreeing = []
    for name, occurrences in theirs.items():
        assert 0 <= len(occurrences) - len(ours[name]) <= skipped.get(name, 0), name
        if len(occurrences) == len(ours[name]):
            for mine, other in zip(ours[name], occurrences):
                compared = {key: value for key, value in other.items() if is_comparable(value, mine[key])}
                assert {key: mine.get(key) for key in compared} == compared, name
            agreeing.append(name)
    assert len(agreeing) >= 25, agreeing
    # The table of events keeps only a call's last argument.
    calls = f"""SELECT s.name, key, int_value FROM slice s JOIN thread_track t ON track_id = t.id
                JOIN thread USING (utid) JOIN args ON args.arg_set_id = s.arg_set_id
                WHERE tid = {begin.tid} AND s.name GLOB 'sys_*' ORDER BY ts, key"""
    assert query(TRACE, calls=calls).calls == query("theirs", calls=calls).calls
    states = ours["inet_sock_set_state"]
    assert {state["daddr"] for state in states} <= {"0.0.0.0", "127.0.0.1"} and states[0]["saddr_v6"]


@pytest.mark.quiet
def test_interrupts_calls_work_and_idle_states_become_tracks():
    with recording("-e", PRESETS):
        begin, _ = workload("assorted", 20)
    slices = "SELECT DISTINCT slice.name FROM slice JOIN {} ON track_id = t.id".format
    trace = checked_query(
        TRACE,
        True,
        calls=slices("thread_track t") + f" JOIN thread USING (utid) WHERE tid = {begin.tid} AND dur > 0",
        softirqs=slices("track t") + " WHERE t.name GLOB 'SoftIrq Cpu *'",
        irqs=slices("track t") + " WHERE t.name GLOB 'Irq Cpu *'",
        work="SELECT count(*), sum(name GLOB '0x*') FROM slice WHERE category = 'workqueue'",
        counters="SELECT DISTINCT name FROM counter_track",
    )
    assert {("sys_flock",), ("sys_fsync",), ("sys_connect",)} <= set(trace.calls)
    assert ("NET_RX",) in trace.softirqs and trace.irqs
    assert trace.work[0][0] > 0 and trace.work[0][1] == 0
    assert {("cpuidle",), ("mem.rss.anon",)} <= set(trace.counters)


FILTERS = [
    "sig == 23",
    "sig != 23 && code < 0",
    "sig > 17 && sig <= 23 || group == 0",
    "!(sig >= 23) || (sig & 4 && !(code == -6))",
    'comm == "red"',
    'comm ~ "red*" && comm != "red"',
    "comm ~ '?r[a-f]*n' || comm == \"a[1]*\"",
    'COMM ~ "*[!d]" && CPU >= 0 && common_pid > 1',
]


@pytest.mark.parametrize("expression", FILTERS)
def test_a_filter_keeps_what_the_kernels_own_filter_keeps(expression):
    [theirs] = perf_counts(["-e", "signal:signal_generate", "--filter", expression], WORKLOAD, "signals", 240)
    flags = "-e", "signal:signal_generate", "--filter", expression, "--only-cmd"
    [sender] = parse_threads(output_of(SANITIZED, "record", *flags, "--", WORKLOAD, "signals", 240))
    rows = csv.DictReader(output_of(SANITIZED, "export", "--format", "csv", "-o", "-").splitlines())
    # Its exit sends one more, to us, after perf has stopped counting.
    ours = sum(row["event"] == "signal_generate" and f" pid={sender.pid} " in row["fields"] for row in rows)
    assert 0 < ours == theirs < 240


def test_filters_on_dynamic_strings_and_system_calls_and_exclusions():
    with recording(
        *("-e", "net/net_dev_*,!net_dev_start_xmit", "--filter", "name == lo", "--filter", "len > 70"),
        *("-e", "netif_rx", "--filter", 'name ~ "eth*"', "-e", "-net/net_dev_queue"),
        *("-e", "raw_syscalls/sys_exit", "--filter", "id == 73", "-e", "raw_syscalls:sys_exit", "--filter", "ret < 0"),
        *("-e", "syscalls/sys_enter_getpriority", "--filter", "who >= 5 && who < 8"),
    ):
        [begin, _], [caller, _] = workload("assorted", 5), workload("calls", 10)
    events = events_of(f"tid IN ({begin.tid}, {caller.tid})")
    assert {name for name in events if name.startswith("net")} == {"net_dev_xmit"}
    assert all(event["name"] == "lo" and event["len"] > 70 for event in events["net_dev_xmit"])
    assert sum(event["id"] == 73 for event in events["sys_exit"]) == 5
    assert {event["ret"] < 0 for event in events["sys_exit"] if event["id"] != 73} == {True}
    assert [(event["which"], event["who"]) for event in events["sys_enter_getpriority"]] == [
        (MARK, 5),
        (MARK, 6),
        (MARK, 7),
    ]


def test_a_flood_costs_no_scheduler_events_and_every_loss_is_counted():
    with recording("-e", "syscalls", "--filter", "id == 140", "-b", "1M") as recorder:
        recorder.send_signal(signal.SIGSTOP)
        first, _ = workload("calls", 300_000)
        ticker = workload("ticker", 50)[0]
        recorder.send_signal(signal.SIGCONT)
    trace = checked_query(
        TRACE,
        True,
        kept=f"""SELECT e.name, count(*) FROM ftrace_event e JOIN thread USING (utid)
                 WHERE tid = {first.tid} AND e.name GLOB 'sys_e*' GROUP BY 1""",
        lost="""SELECT substr(extract_arg(arg_set_id, 'name'), 14), sum(extract_arg(arg_set_id, 'events'))
                FROM ftrace_event WHERE name = 'schedscope_lost_tracepoint' GROUP BY 1""",
        flagged="SELECT count(*) FROM stats WHERE name = 'ftrace_cpu_has_data_loss' AND value",
        turns=f"SELECT count(*) FROM sched JOIN thread USING (utid) WHERE tid = {ticker.tid}",
    )
    kept, lost = dict(trace.kept), dict(trace.lost)
    for name in "sys_enter", "sys_exit":
        assert kept[name] + lost[name] == 300_000 and min(kept[name], lost[name]) > 1000
        assert f"{lost[name]:,} of raw_syscalls/{name}" in recorder.messages
    summary = report()
    assert (summary["lost_events"], summary["lost_tracepoints"]) == (0, sum(lost.values()))
    assert recorder.lost_switches == 0 and trace.turns[0][0] > 50 and trace.flagged != [(0,)]


def test_an_output_that_stalls_drops_tracepoints_first():
    ready, announce = os.pipe()
    flags = "-e", "syscalls", "-b", "4M", "--no-compress", "-o", "-", "--ready-fd", announce
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "pass_fds": [announce]}
    with background(SCHEDSCOPE, "record", *flags, **pipes) as recorder:
        head = b""
        while not select.select([ready], [], [], 0)[0]:
            if select.select([recorder.stdout], [], [], 0.1)[0]:
                head += os.read(recorder.stdout.fileno(), 1 << 20)
        for _ in range(10):
            workload("calls", 100_000)
            workload("bounce", 20)
        recorder.send_signal(signal.SIGINT)
        Path(TRACE).write_bytes(head + recorder.stdout.buffer.read())
        assert "raw_syscalls/sys_enter" in recorder.stderr.read()
    summary = report(program=SCHEDSCOPE)
    assert summary["lost_events"] == 0 and summary["lost_tracepoints"] > 1_000_000 and summary["switches"] > 10_000


def test_a_size_limit_holds_with_tracepoints_flows_and_counters():
    flags = "-e", "syscalls,kmem/kmalloc", "--flows", "--poll", "vmstat@10ms", "-s", "200K", "--no-compress"
    with background(WORKLOAD, "assorted", 100000, stdout=subprocess.DEVNULL):
        assert "size limit" in run(SANITIZED, "record", *flags).stderr
    assert 150_000 < os.path.getsize(TRACE) <= 200 * 1024
    checked_query(TRACE, True)


def test_exports_keep_tracepoints_and_name_their_values():
    long_path = "/bin/" + "./" * 1200 + "true"
    flags = "-e", f"{PRESETS},kmem/mm_page_alloc,sched_prepare_exec,rcu_utilization,ipi_send_cpu*", "--only-cmd"
    done = run(SANITIZED, "record", *flags, "--", "sh", "-c", f"{WORKLOAD} assorted 3; {long_path}")
    begin, _ = parse_threads(done.stdout)
    assert "truncated: 1 of sched/sched_prepare_exec" in done.stderr

    output_of(SANITIZED, "export", "-o", "copy")
    everything, judge = "e.name NOT GLOB 'schedscope*' AND e.name != 'sched_switch'", query
    assert events_of(everything, "copy", judge) == events_of(everything, judge=judge)
    [cut] = [event for event in events_of(everything, judge=judge)["sched_prepare_exec"] if len(event["interp"]) > 99]
    assert (cut["schedscope_truncated"], cut["interp"]) == (1, long_path)

    rows = csv.DictReader(output_of(SANITIZED, "export", "--format", "csv", "-o", "-").splitlines())
    shown = "\n".join(f"{row['event']} {row['fields']}" for row in rows if row["tid"] == str(begin.tid))
    for pattern in (
        r"softirq_entry vec=NET_RX",
        r"inet_sock_set_state .*oldstate=TCP_SYN_SENT newstate=TCP_ESTABLISHED .*family=AF_INET .*daddr=127.0.0.1",
        r"mm_page_alloc .*gfp_flags=GFP_HIGHUSER_MOVABLE\|__GFP_",
        r"block_rq_issue dev=\d+,\d+ ",
        r"rcu_utilization s=Start context switch",
        r"sys_enter id=73 args=0x3,0x1,",
    ):
        assert re.search(pattern, shown), pattern
    events = json.loads(output_of(SANITIZED, "export", "--format", "json", "-o", "-"))["traceEvents"]
    own = {event["name"]: event for event in events if event["ph"] == "i" and event["tid"] == begin.tid}
    assert own["rss_stat"]["args"]["member"].startswith("MM_") and own["rss_stat"]["cat"] == "kmem"
    assert len(own["sys_enter"]["args"]["args"]) == 6


def test_perfettos_own_tracepoints_survive_a_cut():
    with perfetto_recording("theirs", perfetto_config(["signal/*", "workqueue/*", "filelock/flock_lock_inode"])):
        begin, _ = workload("assorted", 10)
        workload("ticker", 300)
    output_of(SANITIZED, "export", "theirs", "-o", "ours")
    own = f"tid = {begin.tid} AND (e.name GLOB 'signal*' OR e.name GLOB 'flock*' OR e.name = 'workqueue_queue_work')"
    ours = events_of(own, "ours")
    assert ours == their_events_of(own, "theirs") and len(ours["signal_deliver"]) == 10


@pytest.mark.quiet
def test_report_why_names_the_system_call_that_held_the_cpu():
    def scene():
        with recording("-e", "syscalls,irq"), background(WORKLOAD, "ticker", 100000, stdout=subprocess.PIPE) as process:
            threads = parse_threads(process.stdout.readline())
            workload("reader", 200)
            return threads + workload("convoy")

    ticker, *_ = record_without_gaps(scene)
    [worst, *_] = report("why", "--tid", ticker.tid)["waits"]
    assert (worst["cause"], worst["activities"][0]["kind"], worst["activities"][0]["name"]) == (
        "realtime",
        "syscall",
        "read",
    )
    assert worst["activities"][0]["ns"] == pytest.approx(worst["duration_ns"], rel=0.1)
    assert re.search(r"that CPU was in syscall read \(\d", output_of(SANITIZED, "report", "why", "--tid", ticker.tid))
    sleeps = report("why", "--sleeps", "--comm", "queuer")["waits"]
    assert {sleep["activities"][0]["name"] for sleep in sleeps if sleep["cause"] == "lock"} == {"futex"}


@pytest.mark.quiet
def test_a_call_whose_exit_is_filtered_out_explains_nothing():
    with recording("-e", "sys_enter", "-e", "sys_exit", "--filter", "ret < 0"):
        workload("convoy")
    assert {len(sleep["activities"]) for sleep in report("why", "--sleeps", "--comm", "queuer")["waits"]} == {0}


def test_polled_counters_match_proc():
    with background(WORKLOAD, "family", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as family:
        family.stdout.readline()
        faults = int(re.search(r"^pgfault (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE)[1])
        counters = "cpu@100ms,meminfo,vmstat/pgfault@50ms,process-memory@100ms"
        output_of(SANITIZED, "record", "--poll", counters, "-p", family.pid, "-t", "480ms")
        rss = int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{family.pid}/status").read_text())[1])
    output_of(SANITIZED, "export", "-o", "copy")
    trace = checked_query(
        "copy",
        counters="""SELECT name, count(*), cast(min(value) AS int) FROM counter
                    JOIN counter_track t ON track_id = t.id GROUP BY name""",
        processes="""SELECT pid, cast(max(value) AS int) FROM counter JOIN process_counter_track t ON track_id = t.id
                     JOIN process USING (upid) WHERE t.name = 'mem.rss' GROUP BY pid""",
    )
    counters = {name: (count, least) for name, count, least in trace.counters}
    assert counters["MemTotal"] == (1, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    assert 5 <= counters["pgfault"][0] <= 10 and faults < counters["pgfault"][1] < faults * 1.1
    assert "pgmajfault" not in counters and counters["cpu.times.idle_ns"][1] > MS
    assert len(trace.processes) == 2 and dict(trace.processes)[family.pid] == rss * 1024


def test_list_shows_events_and_fields_without_tracefs_mounted():
    hidden = "unshare", "--mount", "sh", "-c", 'umount -q /sys/kernel/tracing; exec "$@"', "sh"
    assert "signal/signal_deliver  sig errno code sa_handler sa_flags\n" in output_of(*hidden, SANITIZED, "list")
    shown = output_of(SANITIZED, "list", "softirq_entry", "workqueue:*start")
    assert "NET_RX=3" in shown and re.search(r"function +void \*, a kernel function", shown)
    assert listed("signals", "!signal_deliver") == ["signal/signal_generate"]


@pytest.mark.parametrize(
    "flags, phrase",
    [
        (["-e", "irq/softirq_entyr"], "did you mean 'irq/softirq_entry'"),
        (["-e", "shced/sched_wakeup"], "did you mean 'sched/sched_wakeup'"),
        (["-e", "sigals"], "did you mean 'signals'"),
        (["-e", "irqq/*"], "did you mean 'irq/*'"),
        (["-e", "irq,!nonesuch"], "'schedscope list'"),
        (["-e", ""], "needs an event"),
        (["--filter", "sig == 1"], "the -e before it"),
        (["-e", "signal_deliver", "--filter", "sgi == 1"], "it has sig, errno"),
        (["-e", "signal_deliver", "--filter", "erno == 1"], "did you mean 'errno'"),
        (["-e", "signals", "--filter", "nonesuch == 1"], "has no field 'nonesuch'"),
        (["-e", "signal_deliver", "--filter", "sig = 1"], "column 5: expected =="),
        (["-e", "signal_deliver", "--filter", "sig == KILL"], "expected a whole number"),
        (["-e", "signal_deliver", "--filter", "sig == 5000000000"], "does not fit"),
        (["-e", "signal_deliver", "--filter", "||".join(["sig == 1"] * 49)], "limit of 48"),
        (["-e", "signal_generate", "--filter", "comm == " + "x" * 64], "limit of 63"),
        (["-e", "sched_switch", "--filter", "next_pid == 1"], "always recorded"),
        (["--poll", "memory"], "choose from"),
        (["--poll", "vmstat/pgfalt"], "did you mean 'pgfault'"),
        (["--poll", "cpu@1ms"], "from 10ms"),
    ],
)
def test_mistakes_are_named(flags, phrase):
    assert_one_message(run(SANITIZED, "record", "-t", "1s", *flags), 2, phrase)
    assert not os.listdir()


def test_the_largest_filters_load():
    strings = " || ".join(f'interp ~ "*{"x" * 62}{number}"' for number in range(7)) + ' || filename ~ "*/true"'
    numbers = " && ".join(f"pid != -{number}" for number in range(1, 41))
    flags = "-e", "sched_prepare_exec", "--filter", numbers, "--filter", strings, "--only-cmd"
    output_of(SANITIZED, "record", *flags, "--", "sh", "-c", f"/bin/true; {WORKLOAD} calls 1")
    assert [event["filename"] for event in events_of("1")["sched_prepare_exec"]] == ["/bin/true"]
