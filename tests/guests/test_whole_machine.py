"""What needs a whole machine to itself."""

import re
import shutil
from pathlib import Path

from daemons import log
from debian_packages import CACHE
from gaps import assert_states_are_the_trace_processors
from guests import guest, read
from oracle import TOOLS, checked_query, query
from profiling import WHOLE, assert_mostly, build, samples, stacks, through
from support import MS, ROOT, SCHEDSCOPE, TRACE, output_of, parse_threads, report, tids


def test_on_an_idle_machine_nobody_is_blamed():
    [ticker] = parse_threads(guest("sleep 2; taskset 1 schedscope record -- workload ticker 300"))
    waits = report("why", "--tid", ticker.tid, "--from", "200ms")["waits"]
    blamed = [wait for wait in waits if wait["blame"]]
    assert len(waits) > 100 and len(blamed) < len(waits) / 20  # The kernel's own threads do run at times.
    assert sum(wait["cause"] == "wake-from-idle" for wait in waits) > 0.8 * len(waits)
    assert all(holder["tid"] > 0 for wait in blamed for holder in wait["blame"])


def test_the_closing_summary_names_the_culprit_among_many_runnable_threads():
    output = guest(
        """
        schedscope record -- /bin/chrt -f 1 sh -c '/bin/chrt -o 0 workload herd 400 >herd &
            until [ -s herd ]; do sleep 0.1; done; sleep 3; kill $!'""",
        programs=["/usr/bin/chrt"],
    )
    # The thread that starts the herd waits behind it too.
    rows = re.findall(r"^  (?:grazer|workload) \d+ .* grazer \(\d{3} threads, .*\), (?:about )?(\d+)%$", output, re.M)
    assert len(rows) == 3 and min(map(int, rows)) > 50, output


def test_kernel_threads_have_the_states_that_perfettos_collector_gives_them():
    output_of(TOOLS / "perfetto-record", "--install")
    output = guest(
        """
        peer=/opt/perfetto-peer/usr; libs=$peer/lib/x86_64-linux-gnu
        run="$libs/ld-linux-x86-64.so.2 --library-path $libs:$peer/lib/perfetto"
        export PERFETTO_PRODUCER_SOCK_NAME=/tmp/producer PERFETTO_CONSUMER_SOCK_NAME=/tmp/consumer
        $run $peer/sbin/traced &
        until [ -S /tmp/consumer ]; do sleep 0.1; done
        $run $peer/sbin/traced_probes &
        $run $peer/bin/perfetto --txt -c /opt/tools/sched.pbtxt -o theirs &
        client=$!
        until grep -q sched_switch /sys/kernel/tracing/set_event; do sleep 0.1; done
        until grep -q 1 /sys/kernel/tracing/tracing_on; do sleep 0.1; done
        schedscope record -- taskset 2 workload states
        kill $client; wait $client""",
        directories=[CACHE / "perfetto-peer", TOOLS],
    )
    turns = """SELECT tid, cpu, end_state FROM sched JOIN thread USING (utid)
               WHERE ts > {0} AND dur >= 0 AND ts + dur < {1} ORDER BY cpu, ts"""
    ours = checked_query(
        TRACE, rows=turns.format("trace_start()", "trace_end()"), bounds="SELECT trace_start(), trace_end()"
    )
    theirs = query("theirs", rows=turns.format(ours.bounds[0][0] - 100 * MS, ours.bounds[0][1] + 100 * MS))
    for cpu in 0, 1:
        ours_text, theirs_text = ("".join(str(row) for row in trace.rows if row[1] == cpu) for trace in (ours, theirs))
        assert ours_text in theirs_text
    assert "I" in {row[2] for row in ours.rows}
    threads = parse_threads(output)
    assert_states_are_the_trace_processors(threads, "theirs")
    assert not any(thread["unknown_ns"] for thread in report("theirs", "--tid", tids(threads))["threads"])


def test_the_unit_runs_under_systemd():
    """With Debian's settings. The older process is another user's, and its program has been deleted."""
    root = Path("system")
    for program in "/lib/systemd/systemd", "/bin/systemctl":
        for path in [program, *re.findall(r"/\S+", output_of("ldd", program))]:
            (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, root / path[1:])
    output = guest(
        """
        tar -c -C /opt/system . | tar -x -C /; mkdir -p /etc/systemd/system /etc/schedscope /usr/bin /var/lib /var/tmp
        ln -s /bin/schedscope /usr/bin/; cd /etc/systemd/system; cp /opt/systemd/schedscope.service .
        sed 's|^ExecStart=.*|ExecStart=/usr/bin/schedscope doctor\\nStandardOutput=append:/out/doctor|
            s/^Type=.*/Type=oneshot/; /^Restart/d; /^Watchdog/d; /Directory/d' schedscope.service >doctor.service
        echo '[Unit]' | tee sysinit.target basic.target >default.target
        printf '[Service]\\nStandardError=append:/out/log\\nWatchdogSec=4\\n' >>schedscope.service
        grep -qx 3 /proc/sys/kernel/perf_event_paranoid; ifconfig lo up; cd /out
        sed '/^#[a-z]/s/#//; /^group/d; /^token-file/d' /opt/systemd/daemon.conf >/etc/schedscope/daemon.conf
        mkdir /tmp/new; mount --rbind / /tmp/new; cd /tmp/new; echo on >/proc/sys/kernel/printk_devkmsg
        chroot . unshare -pf --mount-proc sh -c 'container=test exec /lib/systemd/systemd --log-target=kmsg' &
        trap 'dmesg >/out/console' EXIT
        cat >/tmp/steps <<'STEPS'
            export SYSTEMD_IGNORE_CHROOT=1; cd /out
            /bin/setpriv --reuid 1000 older split 999999 & older=$!
            until grep -q libc /proc/$older/maps && grep -q older /proc/$older/comm; do sleep 0.1; done
            kill -STOP $older; rm /bin/older; systemctl start doctor
            systemctl start schedscope; schedscope status
            perf record -q -B -N -o /tmp/perf.data -e dummy -- workload burn 1
            perf script -i /tmp/perf.data --show-mmap-events >mappings
            kill -CONT $older
            workload burn 1000; kill $older; sleep 4; schedscope snapshot
            systemctl show schedscope -p NRestarts -p ActiveState; systemctl stop schedscope; ls /var/lib/schedscope
STEPS
        timeout 100 sh -c 'until [ -S /proc/$(pidof systemd)/root/run/systemd/private ]; do sleep 0.2; done'
        timeout 200 nsenter -t $(pidof systemd) -p -m -r sh -e /tmp/steps""",
        directories=[root, ROOT / "packaging/systemd"],
        programs=[build("older"), "/usr/bin/setpriv", shutil.which("perf")],
        name="systemd",
    )
    assert "NRestarts=0" in output and "ActiveState=active" in output and "trace-000001" in output
    assert not [line for line in log().splitlines() if line.startswith("Warning")]
    assert ";main;burn;spin" in output_of(SCHEDSCOPE, "export", "--format", "folded", "-o", "-")
    assert samples(stacks("cpu", "--comm", "older")) > 20
    assert_mostly(through(stacks("cpu", "--comm", "older"), "spin"), *WHOLE)
    assert read("doctor").count("\nok ") == 5 and "LOST" not in read("doctor")
    # Had we asked for build ids, perf would take the device and inode of its own records for one.
    assert re.search(r"MMAP2 .* \w\w:\w\w \d+ \d+\]: r-xp .*/workload", read("mappings"))
