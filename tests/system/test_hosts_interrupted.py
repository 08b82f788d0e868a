"""The library does not hang a program that enters it again from a signal handler or a callback, or that ends oddly."""

import os
import subprocess
from pathlib import Path

import pytest

from support import SANITIZED, report, run
from test_hosts import HERE, LINKING, compile_c

STATUS = 7


@pytest.fixture(scope="module", params=["static", "shared"])
def host(request, tmp_path_factory):
    program = tmp_path_factory.mktemp("interrupted") / "host"
    # pthread_exit() needs libgcc_s, which cannot be loaded after a chroot().
    compile_c(HERE / "hosts_interrupted.c", program, *LINKING[request.param], "-Wl,--no-as-needed", "-lgcc_s")
    return program


def status_of(*command, output="log.pftrace"):
    """A host that hangs may have its signals blocked, and children."""
    environment = os.environ | {"SCHEDSCOPE_OUTPUT": output}
    return subprocess.run(["timeout", "-s", "KILL", "30", *command], env=environment, check=False).returncode


def assert_ends_with_its_section(*command, output="log.pftrace", times=1):
    for _ in range(times):
        Path("log.pftrace").unlink(missing_ok=True)
        assert status_of(*command, output=output) == STATUS
    assert [section["count"] for section in report("sections", "log.pftrace")["sections"]] == [1]


@pytest.mark.parametrize("function", ["exit", "_exit"])
@pytest.mark.parametrize("activity", ["allocating", "flushing"])
def test_a_signal_handler_can_end_the_program(host, activity, function):
    assert_ends_with_its_section(host, activity, function, times=10)


def test_a_signal_handler_can_record_while_the_logger_opens(host):
    assert_ends_with_its_section(host, "opening", output="", times=3)


def test_the_last_thread_ends_the_program_after_a_chroot(host):
    assert_ends_with_its_section(host, "chroot")


def test_the_file_of_a_child_that_is_killed_at_once_can_be_merged_and_is_said_to_be_cut_short(host):
    assert_ends_with_its_section(host, "killed")
    [child] = Path().glob("log-*.pftrace")
    merging = run(SANITIZED, "export", "log.pftrace", child, "-o", "merged")
    assert merging.returncode == 0 and f"{child} is cut short" in merging.stderr
    assert report("sections", "merged")["sections"][0]["count"] >= 1


@pytest.mark.parametrize("linking", ["static", "shared"])
def test_the_library_can_call_functions_that_the_program_has_instrumented(linking):
    compile_c(HERE / "hosts_interposing.c", "host", *LINKING[linking])
    assert status_of("./host", output="") == STATUS
    assert status_of("./host") == STATUS
    assert run(SANITIZED, "export", *Path().glob("log*"), "-o", "merged").returncode == 0
    counts = {section["name"]: section["count"] for section in report("sections", "merged")["sections"]}
    assert counts["work"] == 3 and "write" not in counts
