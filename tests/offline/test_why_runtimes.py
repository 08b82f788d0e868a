"""What `report why` says of Go's threads and of Node's event loop, and names that come late."""

import platform
from pathlib import Path

from handmade import CONNECTED, IN_POLL, ns, our_trace, packet, sample
from protobuf import message
from support import MS, report
from test_why import FEATURES, busy, started

EPOLL_PWAIT = 281
CPU_STACKS = 128


def on_this_machine(*names):
    """System calls have names only in a trace of the reader's own architecture."""
    story = started(*names)
    story.parts.insert(0, packet((45, message((1, message((4, platform.machine().encode())))))))
    return story


def frames(*names):
    return [(name,) for name in names]


def test_the_collectors_share_and_what_the_kernel_cannot_see():
    story = started("server", "other")
    places = ["main.work"] * 6 + ["runtime.gcBgMarkWorker"] * 3 + ["runtime.gcAssistAlloc"]
    for index, place in enumerate(places):
        story.parts.append(sample(10 * index + 5, 100, frames("inner", place, "runtime.goexit")))
    story.parts.append(sample(99, 101, frames("main"), cpu=1))
    assert story.why(110)["go"] == {"cpu_ns": 100 * MS, "gc_ns": 40 * MS, "gc_assist_ns": 10 * MS}
    assert "collector took about 40.0 ms, 40% of" in story.text and "For 10.0 ms of that" in story.text
    assert "goroutine waits are not visible to the kernel" in story.text
    assert "go" not in story.why(110, "--comm", "other") and "goroutine" not in story.text


def poll_and_then_sleep(outermost):
    story = on_this_machine("server")
    story.parts.append(sample(0.5, 100, frames("work", outermost), ms=0.1))
    for start in range(1, 100, 20):
        story.sleep(start, 0)
        story.wake(start + 19, 0, "socket", b"10.0.0.1:80", syscall=EPOLL_PWAIT, flags=IN_POLL | CONNECTED)
    story.sleep(101, 0)
    story.wake(301, 0, "timer")
    return busy(story.why(302))


def test_a_thread_of_go_has_no_event_loop_to_block():
    assert [cause for _, cause, _ in poll_and_then_sleep("main")] == ["timer", "socket"]
    assert poll_and_then_sleep("runtime.goexit") == []


def test_a_long_turn_is_one_run_in_the_function_that_its_samples_share():
    story = on_this_machine("node", "helper")
    story.sleep(0.5, 1)
    for start in range(1, 100, 5):
        story.sleep(start, 0)
        story.wake(start + 4.9, 0, "poll", syscall=EPOLL_PWAIT)
    for index in range(30):
        time = 105 + 10 * index
        story.parts.append(sample(time, 100, frames(f"leaf{index % 3}", "render", "onRequest", "uv_run")))
        if index == 15:
            story.wake(time + 1, 1, "condition", by=0)
            story.sleep(time + 2, 1)
    story.sleep(400.9, 0)
    story.wake(410, 0, "poll", syscall=EPOLL_PWAIT)
    [turn] = [each for each in story.why(411, process=100)["findings"] if each["cause"] == "running"]
    assert (turn["count"], round(turn["ns"] / MS), turn["stack"]) == (1, 300, ["render", "onRequest", "uv_run"])
    assert "kept its event loop busy for 300 ms" in story.text


def late_name(ticket, name, since=None):
    when = [(5300, ns(since))] if since else []
    symbols = message((1, b"/[jit]"), (3, message((1, ticket), (2, message((1, name))), *when)))
    return packet((8, ns(50)), (10, 1), (5337, symbols))


def test_late_names_go_by_ticket_and_time():
    story = started("jit")
    taken = (1, 7), (11, 7), (21, 7), (31, 8), (41, 9)
    parts = [sample(time, 100, [("[jit]", "[jit]", ticket), ("main",)]) for time, ticket in taken]
    parts += [late_name(7, b"first"), late_name(7, b"second", since=15)]
    Path("t").write_bytes(our_trace(60, story.names, *story.parts, *parts, features=FEATURES | CPU_STACKS))
    found = {stack["frames"][0]: stack["samples"] for stack in report("stacks", "t")["cpu"]["stacks"]}
    assert found == {"first": 2, "second": 1, "[jit]": 2}
