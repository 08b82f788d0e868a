"""The facts of sleeps on every kernel, and those that need limits on a machine."""

import lzma
from pathlib import Path

import pytest

from debian_packages import kernel_home
from guests import KERNELS, REAL_TIME_KERNEL, guest, on_each_kernel
from oracle import checked_query
from sleeps import (
    BY_SENDER,
    NETWORK,
    assert_all_scenes,
    assert_has,
    assert_senders,
    build_sleeps,
    facts_by_thread,
    summed,
    wake_contexts,
)
from support import MS, TRACE, parse_threads, report

RECORD = "schedscope record --no-compress"
# The disk has brought the script, and is free until it takes the results back.
MOUNT = "mke2fs /dev/vda 131072 >/dev/null; mkdir -p /disk; mount -t ext4 /dev/vda /disk; cd /disk\n"
# The emulated disk is otherwise done before anybody has to wait for it.
SLOW_GROUP = """echo +io +memory >/sys/fs/cgroup/cgroup.subtree_control; group=/sys/fs/cgroup/slow; mkdir $group
    echo "$(cat /sys/block/vda/dev) rbps=20000000 wbps=20000000" >$group/io.max\n"""
UNMOUNT = "\ncd /; umount /disk; echo -io >/sys/fs/cgroup/cgroup.subtree_control"
FILE_SIZE = 16 << 20
RECLAIM = 1
DEADLINE, REALTIME = 1, 2
SLOW_6_1 = pytest.param("6.1", marks=pytest.mark.slow)
on_kernels_with_ext4 = pytest.mark.parametrize("kernel", ["5.10", "6.12", SLOW_6_1])


def play(script, kernel):
    subject = build_sleeps("aarch64-linux-gnu-gcc" if kernel == "arm64" else "gcc")
    return guest(script, kernel, programs=[Path(subject).resolve()])


@pytest.mark.parametrize("kernel", [*KERNELS, REAL_TIME_KERNEL])
def test_each_kind_of_sleep_is_named(kernel):
    output = play(f"ip link set lo up; {RECORD} -- sleeps all; rm sleeps.socket", kernel)
    assert_all_scenes(TRACE, output)
    assert_senders(TRACE)


def untimed_ms(path=TRACE):
    """The scenes begin after three seconds, since a busy start can put the rest off by two."""
    return report("summary", path)["left_out"].get("untimed_softirqs_ms", 0)


@pytest.mark.parametrize("kernel", ["6.12", SLOW_6_1])
def test_senders_and_full_queues_are_known_while_the_handlers_of_packets_rest(kernel):
    output = play(
        f"""ip link set lo up; workload chatter 60000 >/dev/null & chatter=$!
        {RECORD} -- sh -c 'sleep 3; sleeps all'; kill $chatter; rm sleeps.socket""",
        kernel,
    )
    assert untimed_ms() > report("summary")["duration_ns"] / MS - 3000
    assert_all_scenes(TRACE, output)
    assert_senders(TRACE)


def test_softirqs_are_timed_again_once_they_keep_a_thread_waiting():
    output = guest(
        f"""ip link set lo up; workload chatter 60000 >/dev/null & chatter=$!
        {RECORD} -- sh -c 'sleep 3; workload softirq-storm 2000 >/dev/null & taskset 2 workload burn 200; kill $!'
        kill $chatter""",
        "6.12",
    )
    [burner] = parse_threads(output)
    [thread] = report("why", "--tid", burner.tid)["threads"]
    assert 250 < untimed_ms() < 3000
    assert thread["cause"] == "irq" and thread["breakdown"]["irq"] > 150 * MS


@on_kernels_with_ext4
def test_files_faults_and_whom_the_disk_served(kernel):
    play(
        f"""{MOUNT}{RECORD} -o /out/{TRACE} -- sh -c 'sleeps file fault kernel-lock
        dd if=/dev/zero of=dirty bs=1M count=8; sync'
        {SLOW_GROUP}{RECORD} -o /out/slow -- sh -c "echo 0 >$group/cgroup.procs; exec sleeps aio io-uring"{UNMOUNT}""",
        kernel,
    )
    found = facts_by_thread(TRACE)
    assert_has(found["file"], "file /disk/sleeps.data on vda in read")
    assert_has(found["fault"], "page-fault /disk/sleeps.data on vda")
    assert_has(facts_by_thread("slow")["aio"], "file on vda in io_getevents")
    assert_has(facts_by_thread("slow")["io-uring"], "file on vda in io_uring_enter")
    if kernel != "5.10":
        assert_has(found["kernel-lock"], r"kernel-lock ext4_\w+ in write")
    assert summed(TRACE, "served", "bytes", "thread.name = 'sleeps'") == pytest.approx(5 * FILE_SIZE, rel=0.05)
    assert summed(TRACE, "served", "bytes", "thread.name = 'dd'") == pytest.approx(8 << 20, rel=0.05)


@on_each_kernel
def test_memory_high_swap_and_reclaim(kernel):
    play(
        f"""echo +memory >/sys/fs/cgroup/cgroup.subtree_control; group=/sys/fs/cgroup/small; mkdir $group
        run="echo 0 >$group/cgroup.procs; exec sleeps memory"
        echo 15M >$group/memory.high; {RECORD} -o high -- timeout -s KILL 2 sh -c "$run" || true
        echo 8M >$group/memory.high; mkswap /dev/vda >/dev/null; swapon /dev/vda; trap 'swapoff /dev/vda' EXIT
        {RECORD} -o swap -- sh -c "$run" """,
        kernel,
    )
    assert_has(facts_by_thread("high")["memory"], "memory memory.high")
    assert_has(facts_by_thread("swap")["memory"], "memory swap on vda")
    assert summed("swap", "detour", "duration_ns", f"thread.name = 'memory' AND arg('kind') = {RECLAIM}") > MS


@pytest.mark.parametrize("kernel", ["6.12", SLOW_6_1])
def test_dirty_throttling(kernel):
    """Linux 5.10 cannot name the function, and so shows a wait for the file."""
    play(
        f"""{MOUNT}{SLOW_GROUP}echo 4000000 >/proc/sys/vm/dirty_bytes
        {RECORD} -o /out/{TRACE} -- sh -c "echo 0 >$group/cgroup.procs; exec sleeps file"
        echo 20 >/proc/sys/vm/dirty_ratio{UNMOUNT}""",
        kernel,
    )
    assert_has(facts_by_thread(TRACE)["sleeps"], "memory dirty pages on vda in write")


@on_each_kernel
def test_a_deadline_budget_and_the_real_time_limit(kernel):
    """From Linux 6.12 the limit is the fair server, which runs an ordinary task late in each second."""
    play(
        f"""{RECORD} -o deadline -- sleeps deadline
        {RECORD} -o realtime -- taskset 2 sh -c 'workload burn 500 & sleeps realtime; wait'""",
        kernel,
    )
    where = "thread.name = '{}' AND arg('limit') = {}".format
    for name, limit, least_ms in ("deadline", DEADLINE, 1500), ("realtime", REALTIME, 40):
        waits = f"""SELECT sum(wait.dur) FROM thread_state AS wait JOIN thread USING (utid)
            JOIN sched ON sched.utid = wait.utid AND sched.ts = wait.ts + wait.dur
            WHERE name = '{name}' AND priority < 100"""
        [(waited,)] = checked_query(name, ns=waits).ns
        throttled = summed(name, "throttled", "throttled_ns", where(name, limit))
        assert throttled == pytest.approx(waited, rel=0.02) and throttled > least_ms * MS


def test_a_sender_is_followed_over_veth_and_not_under_rps():
    module = next(kernel_home("6.12").rglob("veth.ko.xz"))
    Path("veth.ko").write_bytes(lzma.decompress(module.read_bytes()))
    guest(
        f"""insmod /opt/*/veth.ko; ip link add type veth
        unshare -n sleep 100 & inner=$!; sleep 0.5; ip link set veth1 netns $inner
        ip addr add 10.0.0.1/24 dev veth0; ip link set veth0 up
        nsenter -t $inner -n sh -c 'ip addr add 10.0.0.2/24 dev veth1; ip link set veth1 up'
        talk() {{
            {RECORD} -o $1 -- sh -c "nc -l -p $2 -e cat & sleep 0.2
                for i in 1 2 3 4 5; do sleep 0.1; echo; done | nsenter -t $inner -n taskset 1 nc 10.0.0.1 $2; wait"
        }}
        talk direct 5000; echo 2 >/sys/class/net/veth0/queues/rx-0/rps_cpus; talk steered 5001
        ip link del veth0; rmmod veth""",
        "6.12",
        directories=[Path.cwd()],
    )
    for trace, flags in ("direct", NETWORK | BY_SENDER), ("steered", NETWORK):
        contexts = [context & (NETWORK | BY_SENDER) for context in wake_contexts(trace, "cat") if context & NETWORK]
        assert len(contexts) >= 5 and set(contexts) == {flags}
