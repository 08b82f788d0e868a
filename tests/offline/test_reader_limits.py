"""What the limits of reading and reporting leave out is counted, and no file takes much memory."""

import gzip
import json
import zlib
from pathlib import Path

import pytest

from handmade import CPU_STACKS, bundle, event, head, ns, our_trace, packet, switch, waking
from protobuf import message, varint
from support import MS, SANITIZED, SCHEDSCOPE, TRACE, output_of, report, run

R, S = 0, 1
START = head() + bundle(0, switch(0, 0, R, 1), waking(1, 1, 2))
MIB = 1 << 20


def write(*parts):
    Path(TRACE).write_bytes(b"".join(parts))


def text(*arguments):
    return " ".join(output_of(SANITIZED, "report", *arguments).split())


def compressed(*packets):
    return packet((50, zlib.compress(b"".join(packets))))


def compact(time, count, tids=b"\0", step=b"\0"):
    """A bundle's field of that many switches, to each of the tids in turn. `step` is in nanoseconds."""
    zeros = bytes(count)
    columns = (2, zeros), (3, tids * (count // len(tids))), (4, zeros), (5, b"x"), (6, zeros)
    return [(4, message((1, varint(ns(time)) + step * (count - 1)), *columns))]


def own(*parts):
    return our_trace(100, {1: b"one"}, bundle(0, switch(0, 0, R, 1)), *parts, features=CPU_STACKS)


def stack_tables(names, stacks):
    """Each name is a frame, numbered from 1; so are the stacks."""
    tables = [(17, message((1, 1), (2, b"file"))), (19, message((1, 1), (7, 1)))]
    for iid, name in enumerate(names, 1):
        tables += (5, message((1, iid), (2, name))), (6, message((1, iid), (2, iid), (3, 1)))
    tables += [(7, message((1, iid), *((2, frame) for frame in frames))) for iid, frames in enumerate(stacks, 1)]
    return packet((10, 1000), (13, 1), (12, message(*tables)))


def sample(time, stack, tid=1):
    return packet((8, ns(time)), (10, 1000), (66, message((2, tid), (3, tid), (4, stack), (6, 1000))))


def one_sample_of_each(count, tid):
    """Stack N is the function fN alone."""
    iids = range(1, count + 1)
    tables = stack_tables([b"f%d" % iid for iid in iids], [[iid] for iid in iids])
    return tables, *(sample(2, iid, tid) for iid in iids)


def long_text(number):
    return b"%d" % number + b"x" * MIB


def symbols(*pairs):
    return packet((12, message(*((26, message((1, iid), (2, name))) for iid, name in pairs))))


WORK = message((2, event(2, 1, 58, (2, 5))))
# Each is made when it is needed, and comes with what it is refused for, if it is.
LARGE_INSIDE = {
    "threads": (lambda: START + compressed(packet((2, b"\x12\x00" * 50_000))) * 60, None),
    "lifetimes": (lambda: START + compressed(bundle(0, event(2, 1, 235, (1, 9))) * 50_000) * 60, "more threads"),
    "counters": (lambda: START + compressed(packet((8, ns(1)), (7, bytes(MIB)))) * 300, None),
    "counters ahead": (lambda: compressed(packet((8, ns(999)), (7, bytes(MIB)))) * 300 + START, None),
    "paths": (lambda: START + compressed(bundle(0, event(2, 1, 237, (1, bytes(MIB)), (2, 1)))) * 300, None),
    "lanes": (lambda: START + b"".join(bundle(cpu, more=compact(2, 300_000)) for cpu in range(30)), None),
    "stacks": (lambda: own(stack_tables([b"f" * 1000], [[1] * 1000]), sample(1, 1) * 300), None),
    "retired stacks": (lambda: own(compressed(stack_tables([b"f" * 1000] * 1000, [[1]]), sample(1, 1)) * 300), None),
    "symbols in one packet": (lambda: START + symbols((5, b"x" * 20_000)) + packet((1, WORK * 20_000)), "one packet"),
    "names": (lambda: START + b"".join(compressed(symbols((5, long_text(i)))) for i in range(300)), "48 MiB"),
    "triggers": (lambda: START + compressed(packet((46, b"")) * 1_000_000), "48 MiB"),
    "sequences": (lambda: own(*(packet((10, 1000 + i)) for i in range(250_000))), "48 MiB"),
}


@pytest.mark.parametrize("kind", LARGE_INSIDE)
def test_memory_is_bounded_whatever_the_file(kind):
    make, refusal = LARGE_INSIDE[kind]
    write(gzip.compress(make(), 1))
    # This counts 48 MiB for the reader's two buffers, whether it touches them or not.
    done = run("prlimit", f"--data={170 * MIB}", SCHEDSCOPE, "report", "why", "--json")
    assert done.returncode == bool(refusal) and (refusal or "") in done.stderr, done.stderr
    if kind == "counters ahead":
        assert json.loads(done.stdout)["left_out"] == {"early_counters": 285}


def test_events_that_come_too_late_are_counted():
    enough_to_release = bundle(0, switch(40, 1, S, 0), more=compact(50, 140_000))
    write(START, enough_to_release, bundle(0, waking(2, 1, 3), waking(3, 1, 4)))
    assert report()["left_out"] == {"late_events": 2}


def test_every_report_and_export_shows_the_ledger_of_its_window():
    def chunk_end(time, key, count):
        return packet((5300, message((3, ns(time)), (6, message((1, key), (2, count))))))

    write(own(chunk_end(10, b"polls", 1000), chunk_end(20, b"polls", 200), chunk_end(30, b"of_the_future", 5)))
    window = "--from", "11ms", "--to", "15ms"
    assert report()["left_out"] == {"polls": 1200, "other": 5}
    for kind in ["summary"], ["latency"], ["why"], ["why", "--sleeps"], ["stacks"]:
        assert report(*kind, *window)["left_out"] == {"polls": 200}, kind
        assert "too late for: 1,200." in text(*kind)
    assert report("sections", *window)["left_out"] == {"polls": 200}
    for output in "cut", "cut.csv", "cut.folded":
        done = run(SANITIZED, "export", *window, "-o", output)
        assert [line.rsplit(":")[-1] for line in done.stderr.splitlines() if "Left out: " in line] == [" 200."]
    assert report("cut")["left_out"] == {"polls": 200}


def test_what_is_not_read_is_counted():
    unknown_event, unknown_field = event(2, 1, 9999), event(2, 1, 11, (1, 800), (2, 0), (60, 1))
    process = packet((2, message((1, message((1, 1), (3, b"x" * 3000))))))
    write(packet((66, b"")), START, bundle(0, unknown_event, unknown_field), process)
    output_of(SANITIZED, "export", "-o", "copy")
    assert report("copy")["left_out"] == {"unknown_records": 2, "unknown_fields": 1, "long_names": 1}


def test_too_many_machines_are_refused():
    write(START, *(packet((98, machine)) for machine in range(257)))
    assert "limit of 256 machines" in run(SANITIZED, "report").stderr


def test_every_trigger_is_kept():
    write(own(*(packet((8, ns(time)), (46, message((1, b"number %d" % time)))) for time in range(1, 41))))
    assert len(report()["triggers"]) == 40 and "24 more triggers" in text()
    assert "number 40" in text("--from", "39ms") and "number 40" in text("--all")


def test_rows_that_are_not_shown_are_counted():
    turns = [switch(0, 0, R, 0)]
    for start in range(0, 120, 10):
        turns += waking(start + 3, 0, 1, flags=0x08), switch(start + 5, 0, R, 1), switch(start + 6, 1, S, 0)
    write(bundle(0, *turns))
    assert report("why", "--top", 5)["unlisted_waits"] == 7 and "Worst of 12" in text("why")
    assert report("why", "--sleeps", "--top", 5)["unlisted_waits"] == 6
    write(own(*one_sample_of_each(12, tid=1)))
    assert "functions, 2; stacks, 7" in text("stacks")


def test_a_chain_that_is_cut_is_counted():
    turns = [switch(0, 0, R, 1), *(switch(tid / 100, tid, S, tid + 1) for tid in range(1, 20))]
    for tid in range(19, 0, -1):
        turns += waking(70 - tid, tid + 1, tid), switch(70.1 - tid, tid + 1, S, tid)
    write(bundle(0, *turns))
    assert report("why", "--sleeps", "--tid", 1)["left_out"] == {"long_chains": 1}
    assert report("why", "--sleeps", "--tid", 10)["left_out"] == {}


def test_a_chain_that_outlasts_the_states_kept_is_counted():
    turns = switch(0, 0, R, 1), switch(1, 1, S, 2), switch(2, 2, R, 3), switch(50, 3, S, 2), waking(51, 2, 1)
    write(bundle(0, *turns), bundle(1, more=compact(10, 280_000, tids=b"\x08\x09", step=b"\x01")))
    assert report("why", "--sleeps", "--tid", 1)["left_out"] == {"old_states": 1}


def test_the_commonest_stack_is_found_among_any_number():
    turns = bundle(0, switch(1, 1, R, 2), switch(90, 2, S, 1))
    write(own(turns, *one_sample_of_each(100, tid=2), sample(3, 100, tid=2)))
    why = report("why", "--tid", 1)
    assert (why["waits"][0]["duration_ns"], why["waits"][0]["stacks"]) == (89 * MS, {"holder": ["f100"]})
    assert why["left_out"] == {}
    write(own(turns, *one_sample_of_each(1, tid=2), sample(2, 1, tid=2) * 70_000))
    assert report("why", "--tid", 1)["left_out"] == {"old_stacks": 1}
