"""How `report why` tells a JVM's collections from its other safepoints."""

from pathlib import Path

import pytest
from handmade import CPU_STACKS, our_trace, sample
from support import MS, report
from test_why import FEATURES, started

OFFCPU_STACKS = CPU_STACKS << 1
SAFEPOINT, ALLOCATION = "SafepointSynchronize::block", "G1CollectedHeap::attempt_allocation_slow"


def resume(story, since, time, thread, place):
    story.wake(time, thread, "condition", by=0, address=0x1000)
    story.parts.append(sample(since, 100 + thread, [(place,), ("App.work",)], time - since, "offcpu", thread))


def findings_of(story, end):
    features = FEATURES | CPU_STACKS | OFFCPU_STACKS
    Path("trace").write_bytes(our_trace(end, story.names, *story.parts, features=features, process=100))
    return report("why", "trace", "--comm", "worker")["findings"]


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
    story = started("VM Thread", "worker")
    collection = sample(collected_at, 100, [("VM_GenCollectFull::doit",)], ms=1)
    story.parts += [collection] * (collected_at < 10)
    story.sleep(10, 1)
    story.parts += [collection] * (collected_at > 10)
    resume(story, 10, 90, 1, place)
    [finding] = findings_of(story, 100)
    assert (finding["cause"], finding["object"], finding["ns"]) == ("condition", object, 80 * MS)
    assert not finding["idle"] and finding["culprits"][0]["comm"] == "VM Thread"


def test_threads_that_stop_together_are_no_pool():
    story = started("VM Thread", "worker", "worker")
    for start in range(100, 1000, 200):
        story.sleep(start, 1)
        story.sleep(start + 1, 2)
        resume(story, start, start + 50, 1, SAFEPOINT)
        resume(story, start + 1, start + 51, 2, SAFEPOINT)
    [finding] = findings_of(story, 1100)
    assert (finding["object"], finding["ns"]) == ("a safepoint of the JVM", 500 * MS)
