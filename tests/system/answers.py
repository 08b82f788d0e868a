"""One `record` and one `report why`, and how their answer is compared with a figure that we did not compute."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from services import FAVOURED, SUBJECTS
from support import SANITIZED, SCHEDSCOPE, TRACE, output_of, wait_until

WAITS_FOR_A_CPU = "contention", "realtime", "irq", "steal", "wake-from-idle", "timer-late"


def near(theirs):
    return pytest.approx(theirs, rel=0.1)


def assert_near_clock(budget, ns, theirs, also=("steal", "irq", "realtime", "contention", "throttled")):
    """Their clock `also` counts time that we give to other causes, so those may make up a shortfall."""
    assert ns == near(theirs) or ns < theirs <= (ns + sum(getattr(budget, cause, 0) for cause in also)) / 0.9


def pid_flags(*pids):
    return [word for pid in pids for word in ("-p", pid)]


def record(*command, beside=()):
    """Records the command, and the processes `beside` it with their children. Returns the command's output."""
    return output_of(SCHEDSCOPE, "record", *pid_flags(*beside), "--only-cmd", "--", *FAVOURED, *command)


def record_for(duration, *pids):
    output_of(SCHEDSCOPE, "record", "-t", duration, *pid_flags(*pids))


def await_sleep_in(pid, *functions):
    wait_until(lambda: any(name in Path(f"/proc/{pid}/wchan").read_text() for name in functions))


def widest_prose(text):
    """A command is never wrapped, so that it can be pasted."""
    return max(len(line) for line in text.splitlines() if not line.startswith(("Next: ", "Cut out the worst: ")))


def why(*flags):
    """Returns the report, once its text is known to open with the same finding. A failing test shows that text."""
    text = output_of(SANITIZED, "report", "why", TRACE, *flags)
    print(text)
    answer = json.loads(
        output_of(SANITIZED, "report", "why", TRACE, "--json", *flags), object_hook=lambda keys: SimpleNamespace(**keys)
    )
    answer.first = answer.findings[0]
    opening = "Nothing needs attention" if answer.first.idle else answer.first.text
    assert "".join(text.split()).startswith("".join(opening.split())), opening
    assert widest_prose(text) <= 100
    return answer


def blamed_on(finding, comm):
    return sum(culprit.ns for culprit in finding.culprits if culprit.comm == comm)


def build_delays(compiler="gcc"):
    output_of(compiler, "-O2", "-D_GNU_SOURCE", "-o", "delays", SUBJECTS / "delays.c")
    return "./delays"
