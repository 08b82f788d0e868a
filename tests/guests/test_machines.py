"""Awkward machines, each in a guest."""

import gzip
import json
import os
import shutil
from pathlib import Path

import pytest

from daemons import files
from debian_packages import kernel_home
from ftrace import MARKED_CALLS
from guests import START, assert_ran, guest, read
from oracle import checked_query
from profiling import WHOLE, assert_mostly, build, samples, stacks, through
from support import BUILD, MS, SANITIZED, TRACE, output_of, parse_threads, report


def test_cpus_that_are_offline_or_come_online():
    """Neither their number nor the size of the ring is a power of two."""
    output = guest(
        """
        cpus=/sys/devices/system/cpu; echo 0 >$cpus/cpu1/online; echo 0 >$cpus/cpu3/online
        schedscope record -b 777K -- sh -c "echo 1 >$cpus/cpu3/online; taskset 8 workload burn 20
            echo 0 >$cpus/cpu2/online; taskset 20 workload burn 20"
        """,
        cpus=6,
    )
    burner, on_last_cpu = parse_threads(output)
    assert_ran(TRACE, on_last_cpu, 20)
    trace = checked_query(
        TRACE,
        cpus="SELECT DISTINCT cpu FROM sched ORDER BY cpu",
        ran=f"SELECT sum(dur) FROM sched JOIN thread USING (utid) WHERE tid = {burner.tid} AND cpu = 3",
    )
    assert trace.cpus == [(0,), (2,), (3,), (4,), (5,)] and report("summary")["lost_events"] == 0
    assert trace.ran[0][0] >= 19 * MS


def test_the_daemon_rides_out_hotplug_and_a_step_of_the_wall_clock():
    output = guest(
        "cpus=/sys/devices/system/cpu; echo 0 >$cpus/cpu2/online\n"
        + START.format("--rotate 2s --keep 3 --window 2s --stacks cpu --trigger 'latency>5s'")
        + """
        await() { until [ "$(ls files | grep -c -e "$1")" -ge $2 ]; do kill -0 $daemon; sleep 0.2; done; }
        echo 1 >$cpus/cpu2/online; echo 0 >$cpus/cpu1/online; await trace 1
        date -s '2001-06-01 00:00' >/dev/null; await -2001 2
        taskset 4 workload burn 300
        schedscope snapshot --socket /tmp/control
        echo 1 >$cpus/cpu1/online; kill $daemon; wait $daemon""",
        cpus=3,
    )
    [burner] = parse_threads(output)
    trace = checked_query(
        TRACE,
        ran=f"SELECT sum(dur) FROM sched JOIN thread USING (utid) WHERE tid = {burner.tid} AND cpu = 2",
        samples=f"SELECT count(*) FROM perf_sample JOIN thread USING (utid) WHERE tid = {burner.tid}",
        year="SELECT substr(abs_time_str(trace_end()), 1, 4)",
    )
    assert trace.ran[0][0] > 280 * MS and trace.samples[0][0] > 15 and trace.year == [(2001,)]
    assert len(files("trace")) == 3 and all("-2001" in path.name for path in files("trace"))
    assert all(report("summary", path)["duration_ns"] < 2100 * MS for path in files("trace")) and not files("snapshot")


@pytest.mark.parametrize(
    "cpus, flags", [("2,maxcpus=200", "--stacks cpu"), pytest.param("64", "", marks=pytest.mark.slow)]
)
def test_unusual_numbers_of_cpus(cpus, flags):
    last = int(cpus.partition(",")[0]) - 1
    script = f"TIMED=1 schedscope record {flags} -- taskset {1 << last:x} workload burn 300"
    [burner] = parse_threads(guest(script, cpus=cpus))
    assert report("summary")["lost_events"] == 0
    assert_ran(TRACE, burner, 300)
    assert checked_query(TRACE, cpus="SELECT count(DISTINCT cpu) FROM sched").cpus == [(last + 1,)]


@pytest.mark.parametrize(
    "kernel, cpus, groups",
    [
        ("5.10", 2, 2),
        ("6.12", 2, 2),
        pytest.param("arm64", 2, 2, marks=pytest.mark.slow),
        pytest.param("6.1", "64", 8, marks=pytest.mark.slow),
    ],
)
def test_groups_of_cpus_have_a_ring_and_a_thread_each(kernel, cpus, groups):
    output = guest(
        f"""TIMED=1 schedscope record --summary none --cpu-groups {groups} -- sh -c 'workload bounce 400 &
            taskset {1 << int(cpus) - 1:x} workload burn 50 >burner; wait; cat /proc/$PPID/task/*/comm >names'""",
        kernel,
        cpus,
    )
    assert read("names").split().count("schedscope-grp") == groups - 1
    summary = report("summary")
    assert (summary["lost_events"], summary["lost_ns"]) == (0, 0)
    assert_ran(TRACE, parse_threads(read("burner"))[0], 50)
    for thread in parse_threads(output):
        turns = f"SELECT count(*) FROM sched JOIN thread USING (utid) WHERE tid = {thread.tid} AND ts < {thread.time}"
        [(count,)] = checked_query(TRACE, turns=turns).turns
        assert count == thread.switches + 1 > 2048


def test_cgroup_v1_a_low_pid_max_and_tracefs_elsewhere():
    output = guest(
        """
        umount /sys/fs/cgroup /sys/kernel/tracing; mkdir /tmp/tracing; mount -t tracefs none /tmp/tracing
        mount -t tmpfs none /sys/fs/cgroup; mkdir /sys/fs/cgroup/cpu; mount -t cgroup -o cpu none /sys/fs/cgroup/cpu
        cd /sys/fs/cgroup/cpu; mkdir old; echo 20000 >old/cpu.cfs_quota_us; cd /out
        echo 330 >/proc/sys/kernel/pid_max; echo 300 >/proc/sys/kernel/ns_last_pid
        schedscope record -e signal/signal_generate -- sh -c 'for i in $(seq 70); do workload burn 1 >/dev/null; done
            (echo 0 >/sys/fs/cgroup/cpu/old/tasks; exec workload burn 200)'""",
        name="cgroup v1",
    )
    [burner] = parse_threads(output)
    trace = checked_query(
        TRACE,
        burners="SELECT count(*), count(DISTINCT tid) FROM thread WHERE name = 'burner'",
        ended=f"SELECT sum(end_ts > start_ts) FROM thread WHERE name = 'burner' AND tid != {burner.tid}",
        signals="SELECT count(*) FROM ftrace_event WHERE name = 'signal_generate'",
    )
    assert trace.ended == [(70,)]
    assert trace.burners[0][0] == 71 and trace.burners[0][1] <= 30 and trace.signals[0][0] >= 70
    worst = report("why", "--tid", burner.tid)["threads"][0]
    assert (worst["cause"], worst["cgroup"]) == ("throttled", "/old")


def test_few_privileges_and_tight_limits_work_or_are_explained():
    output = guest(
        """
        # The emulator runs its CPUs in turns. One that falls inside a switch counts for another thread in the kernel.
        taskset -p 1 $$ >/dev/null
        least="/bin/setpriv --reuid 1000 --inh-caps +bpf,+perfmon --ambient-caps +bpf,+perfmon"; chmod 777 .
        (ulimit -l 64; $least schedscope record -o least -- workload burn 100)
        $least schedscope doctor >doctor-least
        /bin/setpriv --reuid 1000 schedscope doctor >doctor-none || echo "status $?" >>doctor-none
        (ulimit -n 16; schedscope record -t 1s) 2>descriptors || true
        echo +memory >/sys/fs/cgroup/cgroup.subtree_control; mkdir /sys/fs/cgroup/tight
        echo 48M >/sys/fs/cgroup/tight/memory.max
        (echo 0 >/sys/fs/cgroup/tight/cgroup.procs; schedscope record -o tight -- workload burn 100)
        mount -t securityfs none /sys/kernel/security
        echo integrity >/sys/kernel/security/lockdown
        TIMED=1 schedscope record -o integrity -e signals --stacks cpu -- workload burn 100
        echo confidentiality >/sys/kernel/security/lockdown
        schedscope doctor >doctor-lockdown || echo "status $?" >>doctor-lockdown
        schedscope record -t 1s 2>denied || true""",
        programs=["/usr/bin/setpriv"],
        name="lockdown",
    )
    for path, burner in zip(["least", "tight", "integrity"], parse_threads(output), strict=True):
        assert_ran(path, burner, 100)
    said = {path.name: " ".join(path.read_text().split()) for path in Path().glob("d*")}
    assert "ulimit -n" in said["descriptors"]
    assert "ok recording the scheduler" in said["doctor-least"] and "add CAP_SYS_NICE" in said["doctor-least"]
    assert "perf_event_paranoid" in said["doctor-least"]
    assert said["doctor-none"].endswith("run it with sudo status 1")
    assert said["doctor-lockdown"].endswith("boot with lockdown=integrity status 1")
    assert said["denied"].endswith("boot with lockdown=integrity") and len(read("denied").splitlines()) == 1


def test_deep_cgroups_and_a_process_that_keeps_its_command_line_locked():
    """That process is preempted while it holds its mmap lock, and its next turn is a minute away."""
    deep = "/top" + "/a-level-with-a-name-of-some-length" * 30
    output = guest(
        f"""
        mkdir -p /sys/fs/cgroup{deep}
        schedscope record -o deep --cgroup top -e syscalls --trigger latency'>'1h,cgroup=/top --window 1m \\
            -- sh -c 'workload calls 1; echo 0 >/sys/fs/cgroup{deep}/cgroup.procs; workload calls 2; kill -USR2 $PPID'

        taskset -p 1 $$; /bin/chrt --idle 0 workload remap >remapping & holder=$!
        until [ -s remapping ]; do sleep 0.1; done
        sleep 1002 &
        until taskset 2 /bin/nice -n -18 sh -c 'while :; do :; done' & hog=$!; sleep 0.3
              ! timeout -s KILL 2 cat /proc/$holder/cmdline >/dev/null; do kill $hog; sleep 0.1; done
        schedscope record --cmdline -t 300ms -o locked 2>said; kill $hog $holder""",
        programs=["/usr/bin/chrt", "/usr/bin/nice"],
    )
    inside = parse_threads(output)[2]
    assert checked_query("deep", True, calls=MARKED_CALLS).calls == [(inside.tid, 2)]
    assert report("summary", "deep", "--tid", inside.tid)["threads"][0]["cgroup"] == deep
    assert report("summary", "locked")["left_out"] == {"cmdlines": 1} and "kept locked: 1." in read("said")
    assert ("sleep 1002",) in checked_query("locked", lines="SELECT cmdline FROM process").lines


def test_cgroup_v1_and_hidden_kernel_symbols():
    output = guest(
        """
        mkdir /tmp/cpu; mount -t cgroup -o cpu cgroup /tmp/cpu; mkdir /tmp/cpu/app
        echo 2 >/proc/sys/kernel/kptr_restrict
        schedscope record --cgroup /tmp/cpu/app -e syscalls,workqueue,timer/hrtimer_start -- sh -c '
            workload calls 1; echo 0 >/tmp/cpu/app/tasks; workload calls 2; sleep 0.01'
        echo 0 >/proc/sys/kernel/kptr_restrict""",
        name="cgroup v1",
    )
    inside = parse_threads(output)[2]
    assert checked_query(TRACE, True, calls=MARKED_CALLS).calls == [(inside.tid, 2)]
    assert output.count("kptr_restrict") == 1


def assert_subject_has_whole_stacks():
    # On a slow host, starting a program under emulation takes a good share of its samples.
    spinning = through(stacks("cpu", "--comm", "subject"), "spin")
    assert samples(spinning) > 30
    assert_mostly(spinning, *WHOLE)


def test_a_hung_file_system_does_not_stop_the_capture():
    """The debug file is behind a FUSE mount that nobody serves."""
    Path(".debug").mkdir()
    Path("hung.debug").touch()
    output_of("objcopy", "--strip-all", "--add-gnu-debuglink=hung.debug", build("hung", "-static", "-DLEAF=x"))
    os.remove("hung.debug")
    build("subject", "-static")
    shutil.copy(next(kernel_home("6.1").rglob("fuse.ko")), ".")
    guest(
        f"""cd /opt/*; insmod fuse.ko; exec 9<>/dev/fuse
        mount -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 none .debug
        schedscope record --only-cmd -g -o /out/{TRACE} -- sh -c './subject split 500; ./hung split 500' 9<&-
        """,
        directories=[Path.cwd()],
    )
    assert_subject_has_whole_stacks()
    assert samples(stacks("cpu", "--comm", "hung")) > 20


@pytest.mark.parametrize("kernel", ["5.10", "6.12"])
def test_from_inside_pid_time_mount_and_cgroup_namespaces(kernel):
    """As in a container, whose own cgroup looks like the root. The trace has the machine's view."""
    output = guest(
        """
        cd /sys/fs/cgroup; mkdir -p pod/app pod/other outside; cd /out
        (echo 0 >/sys/fs/cgroup/outside/cgroup.procs; exec workload ticker 99999) &
        cat >/tmp/inside <<'INSIDE'
            umount /sys/fs/cgroup /sys/kernel/tracing; mount -t cgroup2 none /sys/fs/cgroup; hostname the-pod
            cat >/tmp/job <<'JOB'
                (echo 0 >/sys/fs/cgroup/other/cgroup.procs; exec workload calls 1 >/dev/null)
                echo 0 >/sys/fs/cgroup/app/cgroup.procs; workload calls 2 >/dev/null; subject split 500 >/dev/null
JOB
            schedscope record --cgroup /app -e syscalls,signals --stacks cpu -- sh /tmp/job
INSIDE
        echo 0 >/sys/fs/cgroup/pod/cgroup.procs; sleep 1; cut -d ' ' -f 1 /proc/uptime >began
        hostname the-node
        /bin/unshare --uts --pid --fork --mount-proc --cgroup --time --boottime 9000 sh -e /tmp/inside""",
        kernel,
        programs=["/usr/bin/unshare", build("subject")],
    )
    [ticker] = parse_threads(output)
    summary = report("summary")
    threads = {thread["tid"]: thread for thread in summary["threads"]}
    [(caller, calls)] = checked_query(TRACE, calls=MARKED_CALLS).calls
    assert calls == 2 and threads[caller]["cgroup"] == "/pod/app" and threads[caller]["ns_tid"] != caller
    assert (threads[ticker.tid]["comm"], threads[ticker.tid]["cgroup"]) == ("ticker", "/outside")
    assert 0 < summary["trace_start_ns"] / 1e9 - float(read("began")) < 100
    assert_subject_has_whole_stacks()
    assert "CPUs of the-node" in output_of(SANITIZED, "export", TRACE, "--format", "json", "-o", "-")


def test_the_static_program_needs_nothing_else():
    static = BUILD / "schedscope-static"
    assert "NEEDED" not in output_of("objdump", "-p", static)
    output = guest(
        """
        mkdir /tmp/bin; mv /bin/schedscope-static /tmp/bin/schedscope; PATH=/tmp/bin:$PATH
        ifconfig lo up; mkdir /etc
        echo 'someone:x:1234:1234::/:/bin/sh' >/etc/passwd; echo 'watchers:x:77:' >/etc/group
        taskset 1 schedscope record -e signals --stacks cpu --user someone \
            -- sh -c 'id -u; TIMED=1 workload burn 300; workload bounce 50'
        gzip -c trace.pftrace >trace.gz; schedscope report summary --json trace.gz >summary
        schedscope export trace.gz -o profile.pb.gz --format pprof
        """
        + START.format("--group watchers --listen localhost:9464")
        + "wget -q -O metrics 127.0.0.1:9464/metrics; stat -c 'group %g' /tmp/control; kill $daemon; wait $daemon",
        "5.10",
        programs=[static],
    )
    assert_ran(TRACE, parse_threads(output)[0], 300)
    assert json.loads(read("summary"))["threads"] == report("summary")["threads"]
    assert b"spin" in gzip.open("profile.pb.gz").read() and "schedscope_" in read("metrics")
    assert {"1234", "group 77"} <= set(output.splitlines())


def test_two_captures_and_the_daemon_beside_perf():
    output = guest(
        START.format("-e signals")
        + """
        schedscope record -o first -e signals -- schedscope record -o second -e signals -- \\
            perf record -q -B -a -e sched:sched_switch,signal:signal_generate -- workload wakeups 50
        schedscope snapshot --socket /tmp/control; kill $daemon; wait $daemon; perf script -F event >perfs""",
        programs=[shutil.which("perf")],
    )
    timed = parse_threads(output)[0]
    [wakeups] = {
        report("summary", path, "--tid", timed.tid)["threads"][0]["wakeups"] for path in (TRACE, "first", "second")
    }
    assert wakeups >= 45 and read("perfs").count("sched_switch") >= 90 and "signal_generate" in read("perfs")
