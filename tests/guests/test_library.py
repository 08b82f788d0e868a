"""The application library in a cgroup with little memory."""

from guests import guest, read
from support import SCHEDSCOPE, report

SECTIONS = 40 * 300_000


def test_a_tight_memory_limit_does_not_kill_a_recorded_program():
    """The collector is stopped, which is the most that it can make the rings hold."""
    guest(
        """
        echo +memory >/sys/fs/cgroup/cgroup.subtree_control; tight=/sys/fs/cgroup/tight
        mkdir $tight; echo 48M >$tight/memory.max
        confined() { sh -c "echo 0 >$tight/cgroup.procs; exec instrumented loud-crowd" >/dev/null; }
        confined
        mkfifo /tmp/ready; schedscope record --ready-fd 1 >/tmp/ready & read line </tmp/ready
        kill -STOP $!; confined; kill -CONT $!; kill $!; wait $!
        cp $tight/memory.events ."""
    )
    result = report("sections", program=SCHEDSCOPE)
    [section] = result["sections"]
    assert "oom_kill 0" in read("memory.events") and 2 * section["count"] + result["lost_app_events"] == 2 * SECTIONS
