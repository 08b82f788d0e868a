"""The critical path and the diff, on real programs."""

import shutil
import tempfile
from pathlib import Path
from subprocess import DEVNULL

import pytest

import services
from answers import near, pid_flags, record
from support import MS, SCHEDSCOPE, background, output_of, report, wait_until

MAKEFILE = """
all: docs package
docs: ; ./docs-step 0.6
codegen: ; ./codegen-step 0.5
package: codegen; ./package-step 0.5
"""


def path_of(*command):
    """A gap that touches the path makes it unknown from there, so then the command is recorded again."""
    for _ in range(20):
        record(*command)
        path = report("path")
        unknown = sum(total["ns"] for total in path["totals"] if total["cause"] == "unknown")
        if not path["lost_ns"] or unknown < path["duration_ns"] / 20:
            return path
    pytest.fail("a gap touched the path in every attempt")


def test_make_has_its_serial_steps_on_the_path_and_not_the_longer_one_beside_them():
    Path("Makefile").write_text(MAKEFILE)
    for step in "docs", "codegen", "package":
        shutil.copy("/bin/sleep", f"{step}-step")
    path = path_of("env", "-u", "MAKEFLAGS", "make", "-j3")
    slept = {total["comm"]: total["ns"] for total in path["totals"] if total["cause"] == "timer"}
    assert slept == {"codegen-step": near(500 * MS), "package-step": near(500 * MS)}
    assert (path["comm"], path["unfinished"], path["began_earlier"]) == ("make", False, False)
    assert sum(segment["duration_ns"] for segment in path["segments"]) == path["duration_ns"]


def test_a_pipelines_path_is_its_slowest_stage():
    path = path_of("sh", "-c", "seq 500000 | xz -T1 | wc -c")
    assert path["parts"][0]["comm"] == "xz" and path["parts"][0]["ns"] > 0.8 * path["duration_ns"]


def test_redis_has_a_new_fdatasync_after_a_restart_with_another_setting():
    def record_redis(trace, policy):
        port = services.free_port()
        # The writes must reach a disk, and /tmp can be in memory.
        with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
            flags = "--bind", services.HOST, "--port", port, "--dir", home
            flags += "--appendonly", "yes", "--appendfsync", policy
            cli = "redis-cli", "-h", services.HOST, "-p", port
            with services.serving(port, "redis-server", *flags) as server, background(
                *services.FAVOURED, *cli, "-r", 100_000, "-i", 0.001, "set", "key", "value", stdout=DEVNULL
            ):
                wait_until(lambda: "value" in output_of(*cli, "get", "key"))
                output_of(SCHEDSCOPE, "record", "-t", "1500ms", "-o", trace, *pid_flags(server.pid))
        return server.pid

    pids = pid_flags(record_redis("before", "no"), record_redis("after", "always"))
    changes = report("diff", "before", "after", *pids)["changes"]
    change = next(change for change in changes if change["syscall"] == "fdatasync")
    assert (change["comm"], change["cause"], change["before_ns"]) == ("redis-server", "io", 0)
    assert "appendonly.aof" in change["object"]
    assert change["after_ns"] == near(report("why", "after", *pids)["budget"]["io"] / 1.5)
