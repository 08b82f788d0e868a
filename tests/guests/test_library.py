"""The application library in a cgroup with little memory."""

from guests import guest, read
from support import parse_threads


def test_a_tight_memory_limit_does_not_kill_a_recorded_program():
    """The collector is stopped, which makes the rings hold the most that they can."""
    output = guest(
        """
        echo +memory >/sys/fs/cgroup/cgroup.subtree_control; tight=/sys/fs/cgroup/tight
        mkdir $tight; echo 48M >$tight/memory.max
        confined() { sh -c "echo 0 >$tight/cgroup.procs; exec instrumented loud-crowd"; }
        confined
        mkfifo /tmp/ready; schedscope record -o /dev/null --ready-fd 1 >/tmp/ready & read line </tmp/ready
        kill -STOP $!; confined; kill -KILL $!
        cat $tight/memory.events >events"""
    )
    alone, recorded = parse_threads(output)
    assert "oom_kill 0" in read("events") and recorded.peak_kib - alone.peak_kib > 24 * 1024
