"""Limits planted in a guest. The first finding of the whole machine must agree with the kernel's own accounts."""

import re
from pathlib import Path

import pytest

from answers import build_delays, near, why
from guests import guest, on_each_kernel, read
from services import HOST, NGINX_CONFIG


def plant(script, kernel):
    """Returns the pid and the figure of the `delays` command that the script records."""
    program = build_delays("aarch64-linux-gnu-gcc" if kernel == "arm64" else "gcc")
    output = guest(script, kernel, programs=[program])
    print(output)
    return map(int, re.search(r"^(\d+) (\d+)$", output, re.M).groups())


@on_each_kernel
def test_memory_high_throttles_an_allocation(kernel):
    pid, _ = plant(
        """
        cd /sys/fs/cgroup; echo +memory >cgroup.subtree_control; mkdir tight; echo 8M >tight/memory.high; cd /out
        schedscope record -- taskset 2 sh -c 'echo 0 >/sys/fs/cgroup/tight/cgroup.procs; exec delays allocate'
        cat /sys/fs/cgroup/tight/memory.pressure >pressure""",
        kernel,
    )
    first = why().first
    assert (first.cause, first.pid, first.cgroup, first.idle) == ("memory", pid, "/tight", False)
    assert "memory.high" in first.object
    assert first.ns == near(int(re.search(r"some .* total=(\d+)", read("pressure"))[1]) * 1000)


@on_each_kernel
def test_a_cold_mapping_is_read_from_the_disk(kernel):
    """The disk is slowed down, since an emulated one can answer sooner than a thread falls asleep."""
    pid, delay_ns = plant(
        """
        cd /sys/fs/cgroup; echo +io >cgroup.subtree_control; mkdir slow
        echo "$(cat /sys/block/vda/dev) riops=200" >slow/io.max; cd /out
        switch=/proc/sys/kernel/task_delayacct; [ -e $switch ] || switch=/dev/null
        trap 'echo 0 >$switch; echo -io >/sys/fs/cgroup/cgroup.subtree_control' EXIT; echo 1 >$switch
        schedscope record -- sh -c 'echo 0 >/sys/fs/cgroup/slow/cgroup.procs; exec delays read-by-mapping /dev/vda'
        """,
        kernel,
    )
    first = why().first
    assert (first.cause, first.pid, first.idle) == ("page-fault", pid, False)
    assert first.object == "/dev/vda on vda"
    assert first.ns == near(delay_ns)


@on_each_kernel
def test_a_deadline_task_runs_out_of_budget(kernel):
    pid, delay_ns = plant("schedscope record -- delays spin-on-a-budget", kernel)
    first = why().first
    assert (first.cause, first.pid, first.idle) == ("throttled", pid, False)
    assert "deadline" in first.object
    assert first.ns == near(delay_ns)


@on_each_kernel
def test_a_real_time_task_meets_the_limit_of_its_class(kernel):
    """From Linux 6.12 the limit is a share for ordinary tasks, and holds only while one wants the CPU."""
    pid, delay_ns = plant(
        """
        mount -t debugfs debugfs /sys/kernel/debug
        server=/sys/kernel/debug/sched/fair_server/cpu1 limit=/proc/sys/kernel/sched_rt
        if [ -d $server ]; then
            trap 'echo 1000000000 >$server/period' EXIT; echo 100000000 >$server/period
        else
            trap 'echo 1000000 >${limit}_period_us; echo 950000 >${limit}_runtime_us' EXIT
            echo 50000 >${limit}_runtime_us; echo 100000 >${limit}_period_us
        fi
        taskset 1 schedscope record -- taskset 2 sh -c 'while :; do :; done & delays spin-in-real-time; kill $!'""",
        kernel,
    )
    first = why("-p", pid).first
    assert (first.cause, first.idle) == ("throttled", False)
    assert "real-time" in first.object
    assert first.ns == near(delay_ns)


def assert_all_idle(*comms):
    findings = why("--all").findings
    assert set(comms) <= {finding.comm for finding in findings}
    assert [finding.text for finding in findings if not finding.idle] == []


@on_each_kernel
def test_an_idle_machine_has_no_finding_that_is_not_idle(kernel):
    print(guest("sleep 2; schedscope record -t 3s", kernel))
    assert_all_idle("init", "kthreadd")


@pytest.mark.parametrize("kernel", ["6.12"])
def test_idle_servers_have_no_finding_that_is_not_idle(kernel):
    """They outrank the recorder on its CPU. Emulated CPUs take turns, so on the other they could wait for it."""
    Path("config").mkdir()
    Path("config/nginx.conf").write_text("user root;" + NGINX_CONFIG.format(listen="unix:socket", upstream=HOST))
    output = guest(
        """
        mkdir /etc; echo root:x:0:0::: >/etc/passwd; echo root:x:0: >/etc/group; cd /tmp
        /bin/chrt -f 1 taskset 1 redis-server --port 0 --unixsocket redis.socket --save '' >/dev/null &
        /bin/chrt -f 1 taskset 1 nginx -p /tmp -c /opt/config/nginx.conf -e stderr &
        until [ -S redis.socket ] && [ -S socket ]; do kill -0 $!; sleep 0.1; done
        sleep 2; taskset 1 schedscope record -t 3s -o /out/trace.pftrace""",
        kernel,
        directories=["config"],
        programs=["/usr/bin/chrt", "/usr/bin/redis-server", "/usr/sbin/nginx"],
    )
    print(output)
    assert_all_idle("redis-server", "nginx")
