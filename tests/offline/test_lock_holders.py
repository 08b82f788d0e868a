"""What `report why` says of the GIL and of a lock's holder, on made traces."""

from pathlib import Path

from handmade import CPU_STACKS, our_trace, sample
from support import MS, report
from test_why import FEATURES, started

OFF_CPU_STACKS = 2 * CPU_STACKS


def frames(*names):
    return [(name, "[python]", 0) for name in names]


def findings_for(*waits):
    """Each wait has the waiter's frames, and what the holder ran. It lasts 20 ms of each 100."""
    story = started("waiter", "holder")
    for index, (waiter, held) in enumerate(waits):
        start = 1 + 100 * index
        story.sleep(start, 0)
        story.parts += [sample(start + offset, 101, frames(held, "main"), cpu=1) for offset in (5, 15)]
        story.wake(start + 20, 0, "lock", address=64, by=1)
        story.parts.append(sample(start, 100, frames(*waiter), ms=20, kind="offcpu"))
        story.parts += [sample(start + at, 101, frames("unlocked", "main"), cpu=1) for at in range(25, 100, 10)]
    features = FEATURES | CPU_STACKS | OFF_CPU_STACKS
    Path("t").write_bytes(our_trace(100 * len(waits), story.names, *story.parts, features=features))
    return [finding for finding in report("why", "t", "--comm", "waiter")["findings"] if finding["cause"] == "lock"]


def test_waits_for_the_gil_are_one_finding_wherever_they_were():
    [gil] = findings_for((["[GIL]", "read"], "render"), (["take_gil.lto_priv.0", "write"], "render"))
    assert (gil["object"], gil["count"], gil["ns"], gil["stack"]) == ("the GIL", 2, 40 * MS, None)
    assert gil["culprits"][0]["stack"] == ["render", "main"]


def test_each_lock_has_what_its_holder_ran_during_the_waits():
    findings = findings_for((["read"], "load"), (["write"], "save"))
    assert {each["stack"][0]: each["culprits"][0]["stack"][0] for each in findings} == {"read": "load", "write": "save"}
