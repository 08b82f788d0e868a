"""The direct path, on the real kernel."""

import re

from gaps import gaps_beside
from oracle import checked_query
from support import SANITIZED, TRACE, WORKLOAD, background, output_of, parse_threads, recording, tids, workload

PARTLY = r"cover only ([\d.]+) (m?)s of the"


def test_the_direct_path_and_the_model_record_the_same_switches():
    """The sanitized recorder reads two rings on two threads."""
    with recording("--summary", "full") as full:
        with recording("-o", "direct", "--summary", "none", "--cpu-groups", 2, "-b", "64M", program=SANITIZED) as none:
            threads = workload("bounce", 300)
    assert "waited" in full.messages and not re.search(PARTLY, full.messages) and "waited" not in none.messages
    turns = f"SELECT tid, end_state FROM sched JOIN thread USING (utid) WHERE tid IN ({tids(threads)}) ORDER BY ts"
    modelled, direct = (checked_query(path, turns=turns).turns for path in (TRACE, "direct"))
    assert len(direct) > 10_000 and len(direct) == len(modelled)
    assert not [pair for pair in zip(direct, modelled) if pair[0] != pair[1]]
    # A gap takes a thread's turn, and gives it one when it ends.
    assert abs(len(direct) - sum(thread.switches for thread in threads)) <= 20 + 2 * gaps_beside(threads).count


def test_closing_lines_say_how_much_they_cover_and_name_a_starved_thread():
    """The burner waits from before the first bypass until after the recording."""
    bounce = "chrt", "--fifo", 1, WORKLOAD, "bounce", 900
    with background("taskset", "-c", 1, "chrt", "--idle", 0, WORKLOAD, "burn", 60_000) as burner:
        with recording("-p", burner.pid) as recorder:
            threads = parse_threads(output_of(*bounce))
    said = " ".join(recorder.messages.split())
    if sum(thread.switches for thread in threads) > 150_000:
        assert re.search(PARTLY, said)
    assert re.search(rf"burner {burner.pid} waited at least [\d.]+ m?s for CPU 1", said)
