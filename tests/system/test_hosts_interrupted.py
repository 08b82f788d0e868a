"""The logger does not hang a program that a signal interrupts, or that ends in an unusual place."""

import os
import subprocess
from pathlib import Path

import pytest

from support import report
from test_hosts import HERE, LINKING, compile_c

STATUS = 7


@pytest.fixture(scope="module", params=["static", "shared"])
def host(request, tmp_path_factory):
    program = tmp_path_factory.mktemp("interrupted") / "host"
    # pthread_exit() needs libgcc_s, which cannot be loaded after a chroot().
    compile_c(HERE / "hosts_interrupted.c", program, *LINKING[request.param], "-Wl,--no-as-needed", "-lgcc_s")
    return program


def assert_ends_with_its_section(*command, output="log.pftrace", times=1):
    for _ in range(times):
        Path("log.pftrace").unlink(missing_ok=True)
        done = subprocess.run(command, env=os.environ | {"SCHEDSCOPE_OUTPUT": output}, timeout=30, check=False)
        assert done.returncode == STATUS
    assert [section["count"] for section in report("sections", "log.pftrace")["sections"]] == [1]


@pytest.mark.parametrize("function", ["exit", "_exit"])
@pytest.mark.parametrize("activity", ["allocating", "flushing"])
def test_a_signal_handler_can_end_the_program(host, activity, function):
    assert_ends_with_its_section(host, activity, function, times=10)


def test_a_signal_handler_can_record_while_the_logger_opens(host):
    assert_ends_with_its_section(host, "opening", output="", times=3)


def test_the_last_thread_ends_the_program_after_a_chroot(host):
    assert_ends_with_its_section(host, "chroot")
