"""How `report why` tells a JVM's collections from its other safepoints."""

from pathlib import Path

import pytest
from handmade import CPU_STACKS, our_trace, sample
from support import MS, report
from test_why import FEATURES, Story

OFFCPU_STACKS = CPU_STACKS << 1
SAFEPOINT, ALLOCATION = "SafepointSynchronize::block", "G1CollectedHeap::attempt_allocation_slow"


@pytest.mark.parametrize(
    "place, collected_at, object",
    [
        (SAFEPOINT, 40, "a garbage collection"),
        (SAFEPOINT, 5, "a safepoint of the JVM"),
        (ALLOCATION, 40, "a garbage collection"),
        (ALLOCATION, 5, None),
    ],
)
def test_a_pause_is_a_collection_only_if_one_ran_meanwhile(place, collected_at, object):
    story = Story("VM Thread", "worker")
    collection = sample(collected_at, 100, [("VM_GenCollectFull::doit",)], ms=1)
    story.run(0, 0)
    story.run(0, 1)
    story.parts += [collection] * (collected_at < 10)
    story.sleep(10, 1)
    story.parts += [collection] * (collected_at > 10)
    story.wake(90, 1, "condition", by=0, address=0x1000)
    story.parts.append(sample(10, 101, [(place,), ("App.work",)], ms=80, kind="offcpu", cpu=1))
    trace = our_trace(100, story.names, *story.parts, features=FEATURES | CPU_STACKS | OFFCPU_STACKS, process=100)
    Path("trace").write_bytes(trace)
    [finding] = report("why", "trace", "--comm", "worker")["findings"]
    assert (finding["cause"], finding["object"], finding["ns"]) == ("condition", object, 80 * MS)
    assert not finding["idle"] and finding["culprits"][0]["comm"] == "VM Thread"
