"""The rules of `report why`, on made traces whose right answer is known exactly."""

import random
from collections import Counter, namedtuple
from pathlib import Path

import pytest
from handmade import (
    BEGIN, BLOCKED, BY_SENDER, BY_TIMER, CONNECTED, END, HANDLER_TIME, HARD_IRQ, IN_POLL, INTERRUPTS, MIGRATIONS,
    NETWORK, ONGOING, SERVING, SLEEP_FACTS, SLEEPING, SOFT_IRQ, THROTTLING, WRITING, app, asleep, bundle, detour, facts,
    generic, migrate, our_trace, served, switch, throttled, woken,
)  # fmt: skip
from support import MS, SANITIZED, output_of, report

FEATURES = THROTTLING | MIGRATIONS | INTERRUPTS | HANDLER_TIME | SLEEP_FACTS
PREEMPTED = 256
TIMER = HARD_IRQ | BY_TIMER


class Story:
    """Tells a trace in the order of time. Thread N runs on CPU N unless it is put elsewhere."""

    def __init__(self, *names):
        self.names = {100 + index: name.encode() for index, name in enumerate(names)}
        self.parts, self.current = [], {}

    def switch(self, time, cpu, state, to):
        self.parts.append(bundle(cpu, switch(time, self.current.get(cpu, 0), state, to, self.names)))
        self.current[cpu] = to

    def run(self, time, thread):
        self.switch(time, thread, 0, 100 + thread)

    def sleep(self, time, thread, state=SLEEPING):
        self.switch(time, thread, state, 0)

    def wake(self, time, thread, *what, by=None, context=0, **details):
        """Without `by`, an interrupt does it. The thread runs 1 us later."""
        cpu = thread if by is None else by
        if what:
            self.parts.append(facts(time, cpu, 100 + thread, *what, **details))
        context = context or (TIMER if by is None else 0)
        self.parts.append(woken(time, cpu, 100 + thread, context, thread, self.names))
        self.run(time + 0.001, thread)

    def add(self, cpu, event):
        self.parts.append(bundle(cpu, event))

    def why(self, end, *flags, process=None):
        Path("t").write_bytes(our_trace(end, self.names, *self.parts, features=FEATURES, process=process))
        self.text = " ".join(output_of(SANITIZED, "report", "why", "t", *flags).split())
        return report("why", "t", *flags)


def started(*names):
    story = Story(*names)
    for thread in range(len(names)):
        story.run(0, thread)
    return story


def busy(answer):
    return [(each["comm"], each["cause"], round(each["ns"] / MS)) for each in answer["findings"] if not each["idle"]]


def culprits(finding):
    large = (each for each in finding["culprits"] if each["ns"] > MS / 2)
    return [(each["comm"], each["cause"], round(each["ns"] / MS)) for each in large]


def test_timeouts_on_one_object_are_one_wait_that_the_last_waker_explains():
    story = started("waiter", "holder")
    story.sleep(1, 0)
    story.sleep(2, 1)
    story.wake(1001, 0, "condition", address=64)
    story.sleep(1001.05, 0)
    story.wake(1500, 1, "timer")
    story.wake(1601, 0, "lock", address=128, by=1)
    assert busy(story.why(1602, "--comm", "waiter")) == [("waiter", "lock", 600)]

    story = started("waiter", "holder")
    story.sleep(1, 0)
    story.sleep(2, 1)
    story.wake(1001, 0, "lock", address=64)
    story.sleep(1001.05, 0)
    story.wake(1500, 1, "timer")
    story.wake(1601, 0, "lock", address=64, by=1)
    first = story.why(1602, "--comm", "waiter")["findings"][0]
    assert (first["cause"], first["count"], round(first["worst"]["duration_ns"] / MS)) == ("lock", 1, 1600)
    assert culprits(first) == [("holder", "timer", 1498), ("holder", "running", 102)]


def test_a_loopback_wait_leads_through_each_tier_but_a_timer_interrupt_blames_nobody():
    story = started("client", "proxy", "store")
    sent = SOFT_IRQ | NETWORK | BY_SENDER
    story.sleep(1, 0)
    story.sleep(3, 1)
    story.wake(90, 1, "socket", b"127.0.0.1:6379", flags=CONNECTED | IN_POLL, by=2, context=sent)
    story.wake(91, 0, "socket", b"127.0.0.1:80", flags=CONNECTED, by=1, context=sent)
    first = story.why(92, "--comm", "client")["findings"][0]
    assert (first["object"], culprits(first)) == ("127.0.0.1:80", [("store", "running", 87), ("proxy", "running", 3)])
    assert "It went -> proxy 101 (3.00 ms) -> store 102 (87.0 ms)." in story.text

    story.sleep(100, 0)
    story.wake(400, 0, "socket", b"10.0.0.1:80", flags=CONNECTED, by=2, context=SOFT_IRQ | NETWORK)
    first = story.why(401, "--comm", "client")["findings"][0]
    assert (first["object"], first["culprits"]) == ("10.0.0.1:80", [])


@pytest.mark.parametrize(
    "kind, flags, is_idle",
    [
        ("socket", SERVING, True),
        ("socket", CONNECTED, False),
        ("socket", SERVING | WRITING, False),
        ("pipe", WRITING, False),
        ("pipe", 0, False),
        ("child", 0, True),
        ("condition", 0, True),
        ("lock", 0, False),
        ("file-lock", 0, False),
        ("file", 0, False),
        ("stopped", 0, False),
    ],
)
def test_idleness_is_judged_by_what_was_waited_on(kind, flags, is_idle):
    story = started("sleeper", "worker")
    story.sleep(1, 0)
    story.wake(51, 0, kind, flags=flags, by=1)
    (finding,) = story.why(52, "--comm", "sleeper")["findings"]
    assert (finding["idle"], finding["ns"]) == (is_idle, 50 * MS)
    assert ("Nothing needs attention" in story.text) == is_idle == ("1. Idle:" in story.text)


def test_an_idle_wait_is_not_idle_inside_a_section_or_while_another_needs_it():
    story = started("client", "server", "poet")
    story.parts.append(app(0.5, 102, BEGIN, b"request"))
    for thread in range(3):
        story.sleep(1, thread)
    story.wake(31, 2, "timer")
    story.parts.append(app(33, 102, END))
    story.wake(51, 1, "timer")
    story.wake(52, 0, "socket", b"/run/s", flags=CONNECTED, by=1)
    assert busy(story.why(60)) == [("client", "socket", 51), ("server", "timer", 50), ("poet", "timer", 30)]
    answer = story.why(60, "--section", "req*")
    assert busy(answer) == [("poet", "timer", 30)] and sum(answer["budget"].values()) == 32.5 * MS


def test_a_hang_from_before_the_trace_is_found():
    story = Story("stuck", "other")
    story.parts += [asleep(0, 100, BLOCKED), facts(0.001, 0, 100, "file", b"/mnt/f", device=b"vdb", flags=ONGOING)]
    story.run(0, 1)
    answer = story.why(1000, "--comm", "stuck")
    assert answer["budget"] == {"io": 1000 * MS} and answer["findings"][0]["object"] == "/mnt/f on vdb"
    assert "still waiting at the end" in story.text


def test_a_wait_for_a_disk_names_whom_the_disk_served():
    story = started("database", "backup")
    story.add(1, served(0.5, 101, b"vda", 1, 1 << 30))
    story.sleep(1, 0, BLOCKED)
    story.add(1, served(5, 101, b"vda", 9, 9 << 20))
    story.add(1, served(6, 101, b"vdb", 9, 9 << 20))
    story.add(1, served(7, 100, b"vda", 1, 1 << 20))
    story.wake(11, 0, "file", b"/wal", device=b"vda", context=HARD_IRQ)
    shares = [(each["comm"], each["bytes"]) for each in story.why(12)["findings"][0]["culprits"]]
    assert shares == [("backup", 9 << 20), ("database", 1 << 20)]


def test_a_late_timer_is_split_from_the_sleep_that_was_asked_for():
    story = started("ticker")
    story.sleep(1, 0)
    story.add(0, generic(14.9, 0, b"schedscope_interrupt", duration_ns=5 * MS, paused_ns=0, source=1, number=0))
    story.wake(15, 0, "timer", late_ms=4)
    answer = story.why(16)
    assert busy(answer) == [("ticker", "timer-late", 4)] and answer["budget"]["timer"] == 10 * MS
    assert culprits(answer["findings"][0]) == [(None, "irq", 4)]


def test_steal_reclaim_and_a_deadline_budget_are_not_running():
    story = started("worker")
    story.add(0, detour(20, 100, 7, "steal"))
    story.add(0, detour(40, 100, 11, "reclaim"))
    story.switch(50, 0, PREEMPTED, 0)
    story.add(0, throttled(80, 100, 30, "deadline"))
    story.run(80, 0)
    answer = story.why(100)
    assert answer["budget"] == {"running": 52 * MS, "throttled": 30 * MS, "steal": 7 * MS, "memory": 11 * MS}
    assert answer["findings"][0]["object"] == "its deadline budget"


def test_a_pool_is_full_only_while_none_of_its_threads_is_parked():
    story = started("worker", "worker", "main")
    for thread in 0, 1:
        story.sleep(1, thread)
    story.wake(10, 0, "condition", address=64, by=2)
    story.wake(20, 1, "condition", address=68, by=2)
    story.sleep(320, 0)
    story.sleep(900, 1)
    story.parts += [facts(999, thread, 100 + thread, "condition", address=64, flags=ONGOING) for thread in (0, 1)]
    (first,) = [each for each in story.why(1000, process=100)["findings"] if not each["idle"]]
    assert (first["pool"], first["ns"], first["worst"]["start_ns"]) == (2, 300 * MS, 20 * MS)


def test_a_thread_that_takes_the_gil_waited_for_the_one_that_gave_way():
    story = started("python3", "python3")
    for start in range(10, 100, 10):
        story.sleep(start, 0)
        story.wake(start + 5, 0, "condition", address=64)
        story.sleep(start + 5.01, 1)
        story.wake(start + 5.02, 1, by=0)
    [first] = [each for each in story.why(100, "--tid", 100, process=100)["findings"] if not each["idle"]]
    assert (first["cause"], round(first["ns"] / MS), first["culprits"][0]["tid"]) == ("condition", 45, 101)


def test_a_late_timer_inside_a_joined_wait_is_counted_once():
    story = started("waiter", "holder")
    story.sleep(1, 0)
    story.wake(101, 0, "lock", address=64, late_ms=30)
    story.sleep(101.05, 0)
    story.wake(201, 0, "lock", address=64, by=1)
    answer = story.why(202, "--comm", "waiter")
    assert busy(answer) == [("waiter", "lock", 200)] and culprits(answer["findings"][0]) == [("holder", "running", 200)]


def test_a_clients_poll_goes_on_through_a_short_remainder_of_its_timeout():
    story = started("curl")
    story.sleep(1, 0)
    story.wake(200, 0, "poll", address=7)
    story.sleep(200.01, 0)
    story.wake(201, 0)
    story.sleep(201.01, 0)
    story.wake(1001, 0, "socket", b"10.0.0.1:80", flags=CONNECTED | IN_POLL, context=SOFT_IRQ | NETWORK)
    assert busy(story.why(1002)) == [("curl", "socket", 1000)]


def test_one_long_run_among_short_ones_is_a_stall():
    story, time = started("server"), 0
    for turn in range(200):
        time += 19 if turn == 150 else 0.05
        story.sleep(time, 0)
        time += 2
        story.wake(time, 0, "socket", b"127.0.0.1:1", flags=SERVING | IN_POLL, context=SOFT_IRQ | NETWORK)
    answer = story.why(time + 0.05)
    assert busy(answer) == [("server", "running", 19)] and answer["findings"][0]["stall"]


State = namedtuple("State", "kind cpu sleep")


def random_story(seed):
    """Returns the story, and for each step between two events its times, every thread's state, and who ran."""
    dice = random.Random(seed)
    story = Story(*(dice.choice("abc") for _ in range(dice.choice([3, 8, 20]))))
    states = {tid: State("asleep", tid % 2, {"cause": "unknown"}) for tid in story.names}
    story.parts += [asleep(0, tid, cpu=tid % 2) for tid in states]
    for cpu in 0, 1:
        story.switch(0, cpu, 0, 0)
    steps, time, moves = [], 0, Counter()
    for _ in range(1500):
        steps.append((time, time := time + dice.randint(1, 3), dict(states), dict(story.current)))
        tid, cpu = dice.choice(list(states)), dice.randrange(2)
        state, current = states[tid], story.current[cpu]
        queued = [each for each, its in states.items() if (its.kind, its.cpu) == ("queued", cpu)]
        if state.kind == "asleep" and (tid > 101 or dice.random() < 0.03):
            kind = dice.choice(["lock", "lock", "lock", "timer", "file"] if current else ["timer", "file"])
            state.sleep.update(cause=kind.replace("file", "io"), waker=current if kind == "lock" else None)
            story.parts.append(facts(time, cpu, tid, kind))
            story.parts.append(woken(time, cpu, tid, 0 if kind == "lock" else TIMER, state.cpu, story.names))
            states[tid], moves[tid] = State("queued", state.cpu, None), 0
        elif state.kind == "queued" and moves[tid] < 3 and dice.random() < 0.1:
            story.add(cpu, migrate(time, tid, state.cpu, 1 - state.cpu))
            states[tid], moves[tid] = State("queued", 1 - state.cpu, None), moves[tid] + 1
        elif queued or current:
            sleeps, to = not queued or dice.random() < 0.5, dice.choice(queued or [0])
            story.switch(time, cpu, SLEEPING if sleeps else PREEMPTED, to)
            if current:
                states[current] = State("asleep", cpu, {"cause": "unknown"}) if sleeps else State("queued", cpu, None)
                moves[current] = 0
            if to:
                states[to] = State("running", cpu, None)
    return story, steps


def cause_of(state, current):
    if state.kind == "queued":
        return "contention" if current[state.cpu] else "wake-from-idle"
    return state.sleep["cause"] if state.sleep else "running"


@pytest.mark.parametrize("seed", range(8))
def test_the_engine_agrees_with_a_plain_one_on_random_schedules(seed):
    story, steps = random_story(seed)
    end = steps[-1][1]
    first, last = (0, end) if seed % 2 else (end // 3, 2 * end // 3)
    budget, findings, blamed = Counter(), Counter(), Counter()
    for start, stop, states, current in steps:
        ns = max(min(stop, last) - max(start, first), 0) * MS
        for tid, state in states.items() if ns else ():
            name, cause = story.names[tid].decode(), cause_of(state, current)
            budget[cause] += ns
            findings[name, cause] += ns * (cause != "running")
            if cause == "contention":
                blamed[name, cause, story.names[current[state.cpu]].decode(), "running"] += ns
            elif cause == "lock":
                while states[tid].sleep and states[tid].sleep.get("waker"):
                    tid = states[tid].sleep["waker"]
                blamed[name, cause, story.names[tid].decode(), cause_of(states[tid], current)] += ns

    answer = story.why(end, "--all", "--from", f"{first}ms", "--to", f"{last}ms")
    assert answer["budget"] == budget and sum(budget.values()) == len(story.names) * (last - first) * MS
    found, named = Counter(), Counter()
    for finding in answer["findings"]:
        found[finding["comm"], finding["cause"]] += finding["ns"] * (finding["cause"] != "running")
        for culprit in finding["culprits"]:
            named[finding["comm"], finding["cause"], culprit["comm"], culprit["cause"]] += culprit["ns"]
    assert found == findings and named == blamed


def test_a_window_in_the_middle_of_a_long_wait_has_its_cause_and_its_culprit():
    """Most spans far from a window are skipped. Those that reach into it must not be."""
    story = Story("waiter", "holder")
    story.run(0, 0)
    story.run(0, 1)
    story.sleep(1, 0)
    for second in range(60):
        story.sleep(1000 * second + 250, 1)
        story.wake(1000 * second + 1000, 1, "timer")
    story.wake(60_100, 0, "lock", by=1, address=0x1000)
    story.why(61_000)
    why = report("why", "t", "--from", "20s", "--to", "30s", "--comm", "waiter")
    assert why["budget"] == {"lock": 10_000 * MS}
    culprits = {culprit["cause"]: culprit["ns"] for culprit in why["findings"][0]["culprits"]}
    assert (culprits["timer"], round(culprits["running"] / MS)) == (7500 * MS, 2500)


def test_the_threads_of_the_process_that_is_asked_about_are_told_apart_among_many_namesakes():
    story = started(*["java"] * 40)
    for thread in range(38):
        story.sleep(1, thread)
    story.sleep(10, 38)
    story.wake(60, 38, "lock", by=39, address=8)
    first = story.why(100, "--tid", 138, process={139: 138})["findings"][0]
    assert (first["cause"], first["culprits"][0]["pid"], first["culprits"][0]["tid"]) == ("lock", 138, 139)
