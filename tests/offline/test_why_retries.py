"""Which waits that time out and begin again `report why` takes for a lock, on made traces."""

import pytest
from support import MS
from test_why import started

WAITER, OTHER = 0, 1


def retried_ms(story, end):
    """All threads are of one process, and none is its main thread."""
    findings = story.why(end, "--all", process=99)["findings"]
    return round(sum(finding["ns"] for finding in findings if "in retries" in finding["text"]) / MS)


def time_out(story, start, ms=5, address=64, thread=WAITER):
    story.sleep(start, thread)
    story.wake(start + ms, thread, "condition", address=address)


@pytest.mark.parametrize("address, expected", [(64, 13), (68, 13), (72, 0)])
def test_a_condition_has_two_words(address, expected):
    story = started("waiter", "holder")
    time_out(story, 1)
    story.sleep(6.01, WAITER)
    story.wake(14, WAITER, "condition", address=address, by=OTHER)
    assert retried_ms(story, 20) == expected


@pytest.mark.parametrize("ms, expected", [(19, 19), (38, 0)])
def test_a_short_last_slice_does_not_make_a_long_timeout_a_retry(ms, expected):
    story = started("waiter", "holder")
    time_out(story, 1, ms)
    story.sleep(1.01 + ms, WAITER)
    story.wake(1.2 + ms, WAITER, by=OTHER)
    assert retried_ms(story, 50) == expected


def test_a_thread_that_wakes_a_worker_after_each_timeout_serves_timers():
    story = started("timers", "worker", "caller")
    story.sleep(0.5, OTHER)
    time_out(story, 1)
    story.wake(6.02, OTHER, "condition", address=128, by=WAITER)
    story.sleep(6.05, WAITER)
    story.wake(9, WAITER, "condition", address=64, by=2)
    assert retried_ms(story, 20) == 0


def test_a_brief_wait_for_a_thread_that_slept_meanwhile_is_no_retry():
    story = started("timers", "monitor")
    story.sleep(1, WAITER)
    story.sleep(2, OTHER)
    story.wake(5, OTHER, "timer")
    story.wake(6, WAITER, "condition", address=64)
    story.sleep(6.01, WAITER)
    story.wake(6.2, WAITER, by=OTHER)
    assert retried_ms(story, 20) == 0


@pytest.mark.parametrize("handovers, expected", [(4, 20), (6, 50)])
def test_once_both_threads_have_retried_a_timeout_needs_no_wakeup(handovers, expected):
    """They take turns of 5 ms. After the first few, the holder lets go before the waiter has slept again."""
    story = started("python", "python")
    for turn in range(handovers + 4):
        waiter, start = turn % 2, 1 + 5.1 * turn
        time_out(story, start, thread=waiter)
        if turn < handovers:
            story.sleep(start + 5.01, waiter)
            story.wake(start + 5.02, waiter, by=1 - waiter)
    assert retried_ms(story, 60) == expected


def test_a_holder_that_never_waits_long_itself_is_known_from_earlier_handovers():
    story = started("waiter", "holder")
    for turn in range(5):
        time_out(story, 1 + 10 * turn)
        if turn < 3:
            story.sleep(6.01 + 10 * turn, WAITER)
            story.wake(6.02 + 10 * turn, WAITER, by=OTHER)
    assert retried_ms(story, 60) == 25


@pytest.mark.parametrize("address, expected", [(64, 10), (128, 5)])
def test_one_handover_shows_a_condition_to_be_a_lock_for_other_threads_too(address, expected):
    story = started("waiter", "holder", "third")
    time_out(story, 1)
    story.sleep(6.01, OTHER)
    story.wake(6.02, OTHER, by=WAITER)
    time_out(story, 10, address=address, thread=2)
    assert retried_ms(story, 20) == expected
