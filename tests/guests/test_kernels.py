"""Every feature on every kernel: one binary for x86-64, and a cross-built one for arm64."""

import gzip
import re
from pathlib import Path

import pytest

from daemons import files, log, samples as metric_samples
from ftrace import FLOWS, MARKED_CALLS, events_of
from guests import KERNELS, REAL_TIME_KERNEL, START, assert_ran, build_for, guest, on_each_kernel, read, subject_for
from oracle import checked_query
from profiling import WHOLE, assert_blocks, samples, stacks, through
from support import COUNT_GAPS, MS, ROOT, SANITIZED, TRACE, output_of, parse_threads, report


@on_each_kernel
def test_switches_states_wakers_and_quotas(kernel):
    output = guest(
        """
        cd /sys/fs/cgroup; echo +cpu >cgroup.subtree_control; mkdir limited
        echo '20000 100000' >limited/cpu.max; cd /out
        schedscope record -- sh -c 'workload wakeups 20; workload states; workload convoy
            (echo 0 >/sys/fs/cgroup/limited/cgroup.procs; exec taskset 2 workload burn 400)'
        cat /sys/fs/cgroup/limited/cpu.stat""",
        kernel,
    )
    threads = {thread.role: thread for thread in parse_threads(output)}
    of = "FROM {} JOIN thread USING (utid) WHERE tid = {}".format
    trace = checked_query(
        TRACE,
        switches=f"SELECT count(*) {of('sched', threads['worker'].tid)} AND ts + dur < {threads['worker'].time}",
        states="SELECT DISTINCT end_state FROM sched",
        timed=f"SELECT sum(irq_context) {of('thread_state', threads['timed'].tid)}",
        piped=f"SELECT sum(irq_context) {of('thread_state', threads['piped'].tid)}",
        throttled="""SELECT sum(extract_arg(arg_set_id, 'throttled_ns')) FROM ftrace_event
                     WHERE name = 'schedscope_throttled' """,
    )
    assert trace.switches == [(threads["worker"].switches,)]
    assert {state for state, in trace.states} >= {"R", "R+", "S", "D", "T", "I", "X", "Z"}
    assert trace.timed[0][0] >= 20 and trace.piped == [(0,)]

    throttled_ns = int(re.search(r"throttled_usec (\d+)", output)[1]) * 1000
    [burner] = report("why", "--tid", threads["burner"].tid)["threads"]
    assert trace.throttled[0][0] == pytest.approx(throttled_ns, rel=0.15)
    assert burner["breakdown"]["throttled"] == pytest.approx(throttled_ns, rel=0.15)
    assert (burner["cause"], burner["cgroup"]) == ("throttled", "/limited")
    groups = {group["cgroup"]: group for group in report("summary", "--by", "cgroup")["groups"]}
    assert groups["/limited"]["threads"] == 1 and groups["/limited"]["running_ns"] > 400 * MS
    sleeps = report("why", "--sleeps", "--all", "--comm", "queuer")["waits"]
    assert {"lock", "timer"} <= {sleep["cause"] for sleep in sleeps}


@pytest.mark.parametrize("kernel", [REAL_TIME_KERNEL])
def test_a_real_time_kernels_timers_are_timers(kernel):
    """A thread runs them there."""
    output = guest("schedscope record -- workload wakeups 20", kernel)
    timed = next(thread for thread in parse_threads(output) if thread.role == "timed")
    sleeps = report("why", "--sleeps", "--all", "--min", "100us", "--tid", timed.tid)["waits"]
    assert sum(sleep["cause"] == "timer" for sleep in sleeps) >= 15


@on_each_kernel
def test_causes_limits_and_what_the_kernel_lacks(kernel):
    output = guest(
        """
        schedscope doctor >doctor
        schedscope record -o - -- sh -c 'workload ticker 400 & sleep 0.2; workload hog 100; wait' >hogged 2>said
        schedscope record -o small -s 64K --no-compress -e syscalls -- dd if=/dev/zero of=/dev/null bs=1 || true
        grep ctxt /proc/stat
        schedscope record -b 128K -o lossy 2>loss -- sh -c \\
            'grep ctxt /proc/stat; kill -STOP $PPID; workload bounce 500; kill -CONT $PPID; grep ctxt /proc/stat'
        grep ctxt /proc/stat
        """,
        kernel,
    )
    hog = next(thread for thread in parse_threads(read("said")) if thread.role == "before")
    worst = report("why", "hogged", "--comm", "ticker")["waits"][0]
    assert (worst["cause"], worst["cpu"], worst["blame"][0]["tid"]) == ("realtime", 1, hog.tid)

    lacks = ["which sleeps are for a lock"] if kernel == "5.10" else []
    assert re.findall(r"Warning: (?:this kernel cannot show )?([^;]*)", read("said")) == lacks
    assert read("doctor").count("ok  ") == 5 and (lacks or "LOST" not in read("doctor"))
    assert all(lack in " ".join(read("doctor").split()) for lack in lacks)

    assert 32 * 1024 < Path("small").stat().st_size <= 64 * 1024 and not report("summary", "small")["truncated"]
    trace = checked_query(
        "lossy",
        allow_loss=True,
        gap="SELECT max(dur) FROM sched JOIN thread USING (utid) WHERE name = '[lost]' AND cpu = 1",
        lost="SELECT sum(extract_arg(arg_set_id, 'switches')) FROM ftrace_event WHERE name = 'schedscope_lost'",
    )
    assert trace.gap[0][0] > 100 * MS and f"({trace.lost[0][0]:,} switches)" in read("loss")
    before, first, last, after = map(int, re.findall(r"ctxt (\d+)", output))
    assert last - first <= trace.lost[0][0] + report("summary", "lossy")["switches"] <= after - before


@pytest.mark.parametrize("kernel", [*KERNELS, REAL_TIME_KERNEL])
def test_cgroups_markers_and_filters(kernel):
    output = guest(
        """
        groups=/sys/fs/cgroup; mkdir $groups/app $groups/other
        cat >job <<EOF
            join() { echo 0 >$groups/\\$1/cgroup.procs; }
            workload calls 1
            mkdir -p $groups/app/made/later
            (join app/made/later; workload calls 2; workload signals 12; join other; workload calls 3; true)
            join app
            exec 3>/sys/kernel/tracing/trace_marker
            unshare -p -f sh -c 'echo "B|1|phase" >&3; sleep 0.01; echo "E|1" >&3'
            echo Ending soon >&3; echo elsewhere >other-file
            head -c 5000 /dev/zero | tr '\\0' x | dd bs=5000 iflag=fullblock >&3 || true
EOF
        schedscope record --cgroup app --hide-others --poll pressure -e syscalls,ftrace/print,rcu_utilization \\
            -e signal_generate --filter 'comm ~ "red*" && sig != 17' -e kmalloc --filter 'bytes_req > 64' -- sh job""",
        kernel,
    )
    outside, _, inside, _, sender, moved_out, _ = parse_threads(output)
    trace = checked_query(
        TRACE,
        True,
        calls=MARKED_CALLS,
        phase="SELECT dur > 10000000, thread.name FROM slice JOIN thread_track t ON track_id = t.id "
        "JOIN thread USING (utid) JOIN process USING (upid) WHERE slice.name = 'phase' AND pid = tid",
        pressure="SELECT count(*) FROM counter_track WHERE name GLOB 'psi.*'",
        gaps=COUNT_GAPS,
    )
    assert trace.calls == [(inside.tid, 2)] and trace.gaps == [(0,)] and trace.pressure[0][0] >= 5
    cgroups = {thread["tid"]: thread["cgroup"] for thread in report()["threads"]}
    assert cgroups[inside.tid] == "/app/made/later" and not {outside.tid, moved_out.tid} & cgroups.keys()
    assert trace.phase == [(1, "sh")]

    events = events_of("e.name IN ('print', 'signal_generate', 'rcu_utilization', 'kmalloc')", allow_loss=True)
    *_, text, long = events["print"][:4]
    assert text["buf"] == "Ending soon\n" and long["schedscope_truncated"] == 1 and len(long["buf"]) > 4000
    assert not any("elsewhere" in event["buf"] for event in events["print"])
    assert sorted(event["comm"] for event in events["signal_generate"]) == ["red", "red", "reddish", "reddish"]
    assert "Start context switch" in {event["s"] for event in events["rcu_utilization"]}
    assert min(event["bytes_req"] for event in events["kmalloc"]) > 64


@on_each_kernel
def test_a_config_flows_and_command_lines(kernel):
    Path("given").mkdir()
    Path("given/config").write_text(read(ROOT / "tests/fixtures/config.pbtxt").replace("duration_ms: 700", ""))
    output = guest(
        """
        schedscope list 'signal/*' >listed; sleep 1001 &
        schedscope record -c /opt/given/config --flows --cmdline -- sh -c \\
            'trap : USR1; kill -USR1 $$; workload wakeups 20; (sleep 0.3; true); sync /out'""",
        kernel,
        directories=["given"],
    )
    threads = {thread.role: thread.tid for thread in parse_threads(output)}
    trace = checked_query(
        TRACE,
        flows=FLOWS,
        cmdlines="SELECT cmdline FROM process",
        counters="SELECT DISTINCT name FROM counter_track WHERE type = 'meminfo'",
        calls="SELECT DISTINCT name FROM slice WHERE name GLOB 'sys_*'",
    )
    assert {flow[0] for flow in trace.flows} >= {"fork", "send signal"} and "signal_generate" in read("listed")
    assert {flow[1] for flow in trace.flows if flow[4] == threads["piped"]} == {threads["timed"]}
    assert set(trace.counters) == {("MemTotal",), ("SReclaimable",)} and trace.calls == [("sys_fsync",)]
    cmdlines = [cmdline for cmdline, in trace.cmdlines]
    assert {"sleep 1001", "workload wakeups 20", "kthreadd"} <= set(cmdlines)
    assert sum(cmdline.startswith("sh -c trap") for cmdline in filter(None, cmdlines)) >= 2  # A subshell inherits it.


@on_each_kernel
def test_stacks(kernel):
    output = guest(
        """
        schedscope record --stacks offcpu,waker -o blocks --ready-fd 1 >ready & recorder=$!
        until [ -s ready ]; do sleep .1; done
        sleep 60 | subject block 400 >done &
        until [ -s done ]; do sleep .1; done
        kill $recorder; wait $recorder

        cpu=/sys/devices/system/cpu/cpu1/online; echo 2 >/proc/sys/kernel/kptr_restrict
        schedscope record --stacks cpu,offcpu -o plugged -- sh -c "echo 0 >$cpu; sleep 1; echo 1 >$cpu; sleep 2
            taskset 2 subject split 1000" 2>&1
        echo 0 >/proc/sys/kernel/kptr_restrict
        """,
        kernel,
        programs=[subject_for(kernel)],
    )
    assert_blocks("blocks")
    assert samples(through(stacks(trace="plugged"), *WHOLE)) > 90
    assert output.count("kptr_restrict") == 1


@on_each_kernel
def test_an_idle_machine_never_fires_and_a_quota_does(kernel):
    output = guest(
        """
        ifconfig lo up; cd /sys/fs/cgroup; echo +cpu >cgroup.subtree_control; mkdir -p limited/inner limited2
        echo '20000 400000' | tee limited/cpu.max >limited2/cpu.max; cd /out
        """
        + START.format(
            "--trigger 'latency>1s' --trigger 'blocked>2s' --trigger 'throttled>200ms,cgroup=/sys/fs/cgroup/limited/'"
            " --listen 127.0.0.1:9464 --max-cgroups 3"
        )
        + """
        sleep 4; ls files >idle
        burn() { (echo 0 >"/sys/fs/cgroup/$1/cgroup.procs"; exec taskset 2 workload burn $2); }
        burn limited2 60 >/dev/null; sleep 1; grep Trigger log >>idle || true
        burn limited/inner 100; grep throttled_usec /sys/fs/cgroup/limited/cpu.stat
        for name in a b c; do mkdir /sys/fs/cgroup/$name; burn $name 1 >/dev/null; done
        sleep 2; wget -q -O metrics 127.0.0.1:9464/metrics; kill $daemon; wait $daemon""",
        kernel,
    )
    [burner] = parse_threads(output)
    assert read("idle") == "" and len(files("snapshot")) == 1
    assert re.search(rf" {burner.tid} waited .* Cause: throttled, for .* in cgroup /limited/inner", log())
    figures = metric_samples(read("metrics"))
    throttled = {
        name.split('"')[1]: value for name, value in figures.items() if name.startswith("schedscope_throttled")
    }
    assert set(throttled) == {"other", "/", "/limited2", "/limited/inner"}
    assert throttled["/limited/inner"] == pytest.approx(int(re.search(r"usec (\d+)", output)[1]) / 1e6, rel=0.3)
    assert figures['schedscope_runqueue_latency_seconds_count{cgroup="other"}'] >= 3


@on_each_kernel
def test_snapshots_rotation_and_profiles(kernel):
    output = guest(
        "ifconfig lo up\n"
        + START.format("--rotate 2s --stacks cpu --listen 127.0.0.1:9464 --trigger app --after 0")
        + """
        wget -q -O served '127.0.0.1:9464/debug/pprof/profile?seconds=3' & fetch=$!
        sleep 1; TIMED=1 workload burn 700; wait $fetch
        (sleep 1; echo t; sleep 1) | instrumented obey >/dev/null
        schedscope snapshot --socket /tmp/control; kill $daemon; wait $daemon""",
        kernel,
    )
    [burner] = parse_threads(output)
    assert_ran(TRACE, burner, 700)
    assert re.search(
        r"^burner;_start;.*;main;burn;spin", output_of(SANITIZED, "export", "--format", "folded", "-o", "-"), re.M
    )
    assert b"burner" in gzip.open("served").read() and len(files("snapshot")) == 1 and "snapshot: by hand" in log()
    output_of(SANITIZED, "export", *files("trace"), "-o", "merged.pftrace")
    assert len(files("trace")) >= 3
    assert_ran("merged.pftrace", burner, 700)


@on_each_kernel
def test_sections_and_their_counters(kernel):
    build = build_for(kernel)
    guest(
        """
        schedscope record -- unshare -pf instrumented requests 1
        export LD_LIBRARY_PATH=/bin; SCHEDSCOPE_OUTPUT=alone multipass cycles,task-clock,bus-cycles >counts""",
        kernel,
        programs=[build / "examples/multipass", build / "libschedscope.so.0"],
    )
    sections = {section["name"]: section for section in report("sections")["sections"]}
    assert sections["compute"]["running_ns"] == pytest.approx(60 * MS, rel=0.25)
    assert checked_query("alone", slices="SELECT count(*) FROM slice").slices[0][0] > 0
    counts = {line.split()[0]: line.split()[1:] for line in read("counts").splitlines()}
    assert int(counts["task-clock"][0]) > 0 and counts["bus-cycles"] == ["nan", "missing"]
    if kernel == "arm64":  # Its emulated counter ticks once a nanosecond.
        assert int(counts["cycles"][0]) == pytest.approx(int(counts["task-clock"][0]), rel=0.5)
    else:
        assert counts["cycles"] == ["nan", "missing"]
