"""Perfetto's text config, as people save it."""

import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from ftrace import events_of
from oracle import checked_query
from support import (
    MS,
    ROOT,
    SANITIZED,
    TRACE,
    assert_one_message,
    background,
    output_of,
    recording,
    report,
    report_so_far,
    run,
    wait_until,
    workload,
)

CONFIG = (ROOT / "tests/fixtures/config.pbtxt").read_text()


def test_a_config_chooses_events_counters_and_duration():
    Path("config").write_text(CONFIG)
    with recording("-c", "config", stop=None):
        pass
    assert report()["duration_ns"] == 700 * MS
    with recording("-c", "config", "--txt", "-e", "oom_score_adj_update", "-t", "1h") as recorder:
        begin, _ = workload("assorted", 1)
    assert "Warning" not in recorder.messages
    events = events_of(f"tid = {begin.tid}")
    assert {"signal_deliver", "flock_lock_inode", "oom_score_adj_update"} <= events.keys()
    assert [event["id"] for event in events["sys_enter"]] == [42, 74]
    counters = checked_query(TRACE, rows="SELECT DISTINCT name FROM counter_track WHERE type = 'meminfo'").rows
    assert set(counters) == {("MemTotal",), ("SReclaimable",)}


SAVED_AS = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "tabs, no last newline": lambda text: text.replace("    ", "\t").rstrip(),
    "no colons": lambda text: text.replace(":", " "),
    "one line": lambda text: re.sub(r"#.*|\n", " ", text),
    "lists and separators": lambda text: text.replace('"signal/*"', "['signal/' \"\\x2a\", ];").replace(
        "700", "0x2bc,"
    ),
    "angle brackets": lambda text: text.replace("{", "<").replace("}", ">"),
}


@pytest.mark.parametrize("style", SAVED_AS)
def test_every_way_of_saving_it_reads_the_same(style):
    command = SANITIZED, "record", "-c", "-", "--no-compress"
    done = run(*command, input=SAVED_AS[style](CONFIG))
    assert done.returncode == 0 and "Warning" not in done.stderr and ": 700 ms," in done.stderr, done.stderr
    output_of(*command, "-t", "1h", "--", "sh", "-c", "kill -URG $$", input=SAVED_AS[style](CONFIG))
    assert b"signal_generate" in Path(TRACE).read_bytes()


def test_each_unsupported_setting_gets_one_warning_and_flags_win():
    Path("config").write_text(
        """
        duration_ms: 60000  output_path: "from-config"  max_file_size_byte: 1
        trigger_config { trigger_mode: STOP_TRACING triggers { name: "x" } }
        data_sources { config { name: "android.log" android_log_config { log_ids: LID_DEFAULT } } }
        data_sources { config { name: "linux.ftrace" ftrace_config {
            atrace_categories: "gfx" atrace_categories: "view" ftrace_events: "mali/tracing_mark_write" } } }"""
    )
    done = run(SANITIZED, "record", "-c", "config", "-t", "10ms")
    assert [line for line in done.stderr.splitlines() if line.startswith("Warning")] == [
        "Warning: config:2: max_file_size_byte is not supported, and is ignored; did you mean max_file_size_bytes?",
        "Warning: config:3: trigger_config is not supported, and is ignored",
        "Warning: config:4: android.log is not supported, and is ignored",
        "Warning: config:6: atrace_categories is not supported, and is ignored",
        "Warning: this kernel has no event 'mali/tracing_mark_write'; it is left out",
    ]
    assert report("from-config")["duration_ns"] == 10 * MS


def perf_config(settings):
    return 'data_sources { config { name: "linux.perf" perf_event_config { %s } } }\n' % settings


@pytest.mark.parametrize(
    "settings, phrase",
    [
        ("timebase { frequency: 500 counter: SW_CPU_CLOCK }", "no callstack_sampling"),
        ("all_cpus: false target_pid: 1", "no callstack_sampling"),
        ("callstack_sampling { scope { exclude_cmdline: 'vault' } }", "exclude_cmdline: vault"),
        ("callstack_sampling { scope { target_cmdline: '/opt/*' } }", "target_cmdline: /opt/*"),
        ("callstack_sampling { user_frames: UNWIND_SKIP kernel_frames: true }", "user_frames"),
        ("callstack_sampling { } timebase { counter: SW_PAGE_FAULTS }", "SW_PAGE_FAULTS"),
        ("callstack_sampling { } timebase { tracepoint { name: 'sched/sched_switch' } }", "sched/sched_switch"),
    ],
    ids=range(7),
)
def test_no_stacks_are_taken_that_the_config_does_not_ask_for(settings, phrase):
    done = run(SANITIZED, "record", "-c", "-", "--only-cmd", "--", "true", input=perf_config(settings))
    assert done.returncode == 0 and "linux.perf is ignored" in done.stderr and phrase in done.stderr, done.stderr
    assert "has no stacks" in run(SANITIZED, "report", "stacks").stderr


def test_the_scope_of_linux_perf_chooses_whose_stacks_are_taken():
    names = [f"{role}{os.getpid()}" for role in ("name", "pid", "other")]
    commands = [(shutil.copy("/bin/sh", f"./{name}"), "-c", "while :; do :; done") for name in names]

    def cpu_ns(process):
        return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0])

    with background(*commands[0]) as first, background(*commands[1]) as second, background(*commands[2]) as third:
        scoped = f"timebase {{ frequency: 500 }} callstack_sampling {{ scope {{ target_cmdline: '/opt/{names[0]}' }} }}"
        Path("config").write_text(perf_config(scoped) + perf_config(f"all_cpus: true target_pid: {second.pid}"))
        with recording("-c", "config") as recorder:
            before = {process: cpu_ns(process) for process in (first, second, third)}
            wait_until(lambda: all(cpu_ns(process) > ns + 100 * MS for process, ns in before.items()))
    assert "config" not in recorder.messages
    assert {stack["of"] for stack in report("stacks")["cpu"]["stacks"]} == set(names[:2])


def test_a_short_polling_period_is_raised():
    config = 'data_sources { config { name: "linux.sys_stats" sys_stats_config { meminfo_period_ms: 1 } } }'
    Path("config").write_text(config)
    with recording("-c", "config") as recorder:
        wait_until(lambda: report_so_far().get("duration_ns"))
    assert "meminfo_period_ms is raised" in recorder.messages
    readings = "SELECT count(*) FROM counter JOIN counter_track t ON track_id = t.id WHERE name = 'MemFree'"
    assert 1 <= checked_query(TRACE, count=readings).count[0][0] <= report()["duration_ns"] / (10 * MS) + 2


def test_polls_that_the_recorder_was_too_late_for_are_counted():
    with recording("--poll", "meminfo@10ms", "--no-compress") as recorder:
        wait_until(lambda: report_so_far().get("duration_ns"))
        recorder.send_signal(signal.SIGSTOP)
        wait_until(lambda: Path(f"/proc/{recorder.pid}/stat").read_text().rpartition(")")[2].split()[0] == "T")
        time.sleep(0.2)
        recorder.send_signal(signal.SIGCONT)
        wait_until(lambda: report_so_far().get("left_out", {}).get("polls", 0) >= 18)


def test_every_unsupported_setting_is_named():
    config = "".join(f"setting_{number}: 1\n" for number in range(150))
    assert run(SANITIZED, "record", "-c", "-", "--", "true", input=config).stderr.count("not supported") == 150


def test_ids_are_taken_as_ps_prints_them():
    with background("sleep", 900) as first, background("sleep", 900) as second:
        pids = output_of("ps", "-o", "pid=", "-p", f"{first.pid},{second.pid}")
        output_of(SANITIZED, "record", "-p", f" {pids}", "--tid", f" {first.pid}, {second.pid}", "-t", "0m0.01s")
    assert_one_message(run(SANITIZED, "record", "-p", ""), 2, "has no id")
    twice = run(SANITIZED, "record", "-t", "1h", "--time=10ms").stderr
    assert "--time takes one value, so '10ms' replaces '1h'" in twice and ": 10.0 ms," in twice


def test_a_setting_that_replaces_another_says_so():
    Path("settings").write_text("window = 5s\ncomm = a\ncomm = b\nwindow = 6s\n")
    done = run(SANITIZED, "daemon", "--settings", "settings", "--window", "7s", "--help")
    assert_one_message(done, 0, "settings:4: window", "line 1")


def test_events_can_be_operands():
    output_of(SANITIZED, "record", "--no-compress", "sched/sched_switch", "signal/*", "--", "sh", "-c", "kill -URG $$")
    assert b"signal_generate" in Path(TRACE).read_bytes()


@pytest.mark.parametrize(
    "text, phrase",
    [
        (b"buffers {\n  size_kb: 1\n", "config:1:9: this block is never closed"),
        (b'buffers {}\r\n\tname: "x\r\n', "config:2:8: this string has no closing quote"),
        (b"duration_ms: 1\n}", "config:2:1: expected the name of a setting, and found '}'"),
        ("# é\nname: \u201cx\u201d".encode(), "config:2:7: expected a value or {, and found '\u201c' (U+201C)"),
        (b"duration_ms: 10s", "config:1:14: duration_ms needs a whole number"),
        (b"duration_ms: 99999999999999999999", "too large"),
        (b"duration_ms { }", "needs a value"),
        (b"data_sources: 5", "needs a block"),
        (b"a {" * 40, "limit of 32"),
        (b"# Nothing.\n", "no settings"),
        (b"\x0a\x04\x08\x80\xf0\x03", "binary or UTF-16"),
        ("duration_ms: 1".encode("utf-16"), "saved as UTF-8"),
    ],
    ids=range(12),
)
def test_mistakes_give_their_place(text, phrase):
    Path("config").write_bytes(text)
    assert_one_message(run(SANITIZED, "record", "-c", "config"), 2, phrase)
    assert os.listdir() == ["config"]


def test_files_that_are_no_config():
    assert_one_message(run(SANITIZED, "record", "-c", "/dev/zero"), 2, "limit of 1 MiB")
    assert_one_message(run(SANITIZED, "record", "-c", "missing"), 2, "cannot read missing")
