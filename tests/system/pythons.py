"""The interpreters whose stacks are tested, and how those are compared with Python's own."""

import os
import re

from debian_packages import unpacked
from profiling import SUBJECTS
from support import SANITIZED, TRACE, output_of

NAPS = SUBJECTS / "python_stacks.py"
# Debian's three are stripped, and differ in their frames and line tables. TEST_PYTHONS adds the paths of others.
SUITES = {"3.9": "bullseye", "3.13": "trixie"}
PYTHONS = ["/usr/bin/python3", *SUITES, *os.environ.get("TEST_PYTHONS", "").split()]


def command_for(python):
    if python not in SUITES:
        return python, "-I"
    packages = f"python{python}-minimal", f"libpython{python}-stdlib"
    home = unpacked(f"python{python}", SUITES[python], *packages, flags=["--with-libraries"])
    libraries = [home / "usr/lib/x86_64-linux-gnu", home / "lib/x86_64-linux-gnu"]
    loader = next(path for folder in libraries for path in folder.glob("ld-linux-x86-64.so.2"))
    search = "--library-path", ":".join(map(str, libraries))
    return "env", f"PYTHONHOME={home}/usr", loader, *search, home / f"usr/bin/python{python}", "-Bs"


def folded(kind):
    """Each stack is a list, outermost first. A frame that has a line ends in " (FILE:LINE)"."""
    text = output_of(SANITIZED, "export", TRACE, "--stacks", kind, "--lines", "--format", "folded", "-o", "-")
    return [line.rpartition(" ")[0].split(";")[1:] for line in text.splitlines()]


def python_frames(stack):
    return [frame for frame in stack if re.search(r"\.py:\d+\)$", frame)]


def missed_naps(output, ignored="nothing"):
    """Returns the stacks that python_stacks.py printed and the trace lacks. The trace must have no others."""
    expected = {line for line in output.splitlines() if ignored not in line}
    stacks = [stack for stack in folded("offcpu") if ignored not in ";".join(stack)]
    stacks = [stack for stack in stacks if "".join(python_frames(stack)[-1:]).startswith("nap ")]
    found = {";".join(python_frames(stack)[:-1]) for stack in stacks}
    assert len(expected) > 25 and found <= expected, found - expected
    assert [stack for stack in stacks if "[incomplete" in stack[0] or "__init__" in stack or "[python]" in stack] == []
    return expected - found
