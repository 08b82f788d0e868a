"""A program behaves the same with the application library recording as without it."""

import contextlib
import ctypes
import json
import os
import shlex
import subprocess
import time
from pathlib import Path

import pytest

from support import (
    BUILD,
    ROOT,
    SANITIZED,
    SCHEDSCOPE,
    assert_one_message,
    background,
    output_of,
    recording,
    report,
    run,
)

HERE = Path(__file__).parent
PROGRAM = BUILD / "tests/instrumented"
LINKING = {
    "absent": ["-DSCHEDSCOPE_DISABLE"],
    "static": [BUILD / "libschedscope.a"],
    "shared": [f"-L{BUILD}", "-lschedscope", f"-Wl,-rpath,{BUILD}"],
}
# How many sections each host has.
HOSTS = {
    "closing": 4,
    "daemonizing": 5,
    "no-stdio": 2,
    "prefork": 9,
    "plugins": 6,
    "stages": 5,
    "main-leaves": 3,
    "surroundings": 2,
}
STRANGER = 54321
SCAN_PERIOD = 2
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207


def compile_c(source, output, *flags):
    output_of("gcc", "-O1", "-w", "-D_GNU_SOURCE", f"-I{ROOT}/include", f"-I{ROOT}/src", source, *flags, "-o", output)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    home = tmp_path_factory.mktemp("hosts")
    for name, flags in LINKING.items():
        compile_c(HERE / "hosts.c", home / name, *flags)
    compile_c(HERE / "hosts.c", home / "all-static", "-static", *LINKING["static"])
    # The plugin has a copy of the library to itself, beside its host's.
    private = "-Wl,--exclude-libs,ALL", *LINKING["static"]
    compile_c(HERE / "hosts_plugin.c", home / "plugin.so", "-shared", "-fPIC", *private)
    compile_c(HERE / "hosts_plugin.c", home / "absent.so", "-shared", "-fPIC", *LINKING["absent"])

    characters = "".join(f"<U{code:04X}> \\x{code:02x}\n" for code in range(128))
    (home / "characters").write_text(f"<code_set_name> ASCII\nCHARMAP\n{characters}END CHARMAP\n")
    (home / "numbers").write_text('LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n')
    run("localedef", "-c", "-f", home / "characters", "-i", home / "numbers", home / "comma")
    return home


def observe(built, linking, host, place, **environment):
    """Returns the host's exit status, its output, and its files apart from the logger's."""
    os.mkdir(place)
    command = [built / linking, host, built / ("absent.so" if linking == "absent" else "plugin.so")]
    if host == "no-stdio":
        command = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "-", *command]
    done = run(*command, cwd=place, env=os.environ | {"LOCPATH": str(built)} | environment, stdin=subprocess.DEVNULL)
    own = [path for path in Path(place).rglob("*") if path.is_file() and not path.match(f"{place}/log*")]
    return done.returncode, done.stdout, done.stderr, {str(path.relative_to(place)): path.read_bytes() for path in own}


def count_sections(*paths):
    output_of(SANITIZED, "export", *paths, "-o", "merged")
    result = report("sections", "merged")
    assert not result["lost_app_events"] and not any(section["partial"] for section in result["sections"])
    return sum(section["count"] for section in result["sections"])


@pytest.mark.parametrize("host", HOSTS)
def test_a_host_cannot_tell_that_it_is_recorded(built, host):
    expected = observe(built, "absent", host, "absent")
    assert expected[0] == 0 and expected[2] == ""
    linkings = ["static", "shared"] + ["all-static"] * (host in ("stages", "prefork"))
    for linking in linkings:
        assert observe(built, linking, host, f"idle-{linking}") == expected
        assert observe(built, linking, host, f"logged-{linking}", SCHEDSCOPE_OUTPUT="log.pftrace") == expected
        assert count_sections(*Path(f"logged-{linking}").glob("log*")) == HOSTS[host], linking
    with recording("-p", os.getpid(), program=SANITIZED):
        for linking in linkings:
            assert observe(built, linking, host, f"collected-{linking}") == expected
        assert observe(built, "static", host, "both", SCHEDSCOPE_OUTPUT="log.pftrace") == expected
    assert count_sections("trace.pftrace") == HOSTS[host] * (len(linkings) + 1)
    assert count_sections("trace.pftrace", *Path("both").glob("log*")) == HOSTS[host] * (len(linkings) + 1)


def test_the_hosts_locale_does_not_reach_our_files(built):
    assert "1,5 1 0" in observe(built, "shared", "surroundings", "here", SCHEDSCOPE_OUTPUT="log.json")[1]
    events = json.loads(Path("here/log.json").read_text())["traceEvents"]
    assert [event["args"]["value"] for event in events if event["name"] == "ratio"] == [1.5]


def log_to(path, *command):
    return run(*command or (PROGRAM, "burst", 0), env=os.environ | {"SCHEDSCOPE_OUTPUT": str(path)})


def test_each_program_of_a_tree_keeps_its_file_and_the_next_run_starts_anew():
    one = shlex.join([str(PROGRAM), "requests", "1"])
    log_to("log.pftrace", "sh", "-c", f"{one}; {one}; {one} & {one} & {one}; wait")
    assert len(os.listdir()) == 5 and count_sections(*Path().glob("log*")) == 15
    first = Path("log.pftrace").read_bytes()
    log_to("log.pftrace")
    assert Path("log.pftrace.old").read_bytes() == first


def test_a_link_is_followed_with_care():
    Path("real").write_text("precious")
    os.symlink("real", "link")
    assert log_to("link").stderr == ""
    assert Path("link").is_symlink() and Path("real.old").read_text() == "precious" and count_sections("real") == 0


@pytest.mark.parametrize("path", ["link", "fifo", "detour/real"])
def test_what_another_user_has_planted_is_refused(path):
    os.mkdir("shared")
    os.chmod("shared", 0o1777)
    Path("real").write_text("precious")
    os.symlink("../real", "shared/link")
    os.symlink("..", "shared/detour")
    os.mkfifo("shared/fifo")
    os.lchown(f"shared/{path.split('/')[0]}", STRANGER, STRANGER)
    assert_one_message(log_to(f"shared/{path}"), 0, "another user")
    assert Path("real").read_text() == "precious" and sorted(os.listdir()) == ["real", "shared"]


def test_a_complaint_to_a_closed_pipe_does_not_kill_the_host():
    reading, writing = os.pipe()
    os.close(reading)
    subprocess.run([PROGRAM, "burst", "0"], env={"SCHEDSCOPE_OUTPUT": "absent/log"}, stderr=writing, check=True)
    os.close(writing)


def test_each_stage_of_a_quick_exec_is_recorded_on_a_busy_machine(built):
    """The collector can accept a call before the memory is sent, and look only after the exec."""
    spin = "sh", "-c", "while :; do :; done"
    script = f"for i in $(seq 300); do {built}/static stages 0; done"
    with background(*spin), background(*spin):
        output_of(SCHEDSCOPE, "record", "--only-cmd", "--", "sh", "-c", script)
    assert count_sections("trace.pftrace") == 300 * HOSTS["stages"]


@contextlib.contextmanager
def main_thread_held(pid):
    def ptrace(request):
        assert ctypes.CDLL(None).ptrace(request, pid, None, None) == 0

    ptrace(PTRACE_SEIZE)
    ptrace(PTRACE_INTERRUPT)
    os.waitpid(pid, 0)
    yield
    ptrace(PTRACE_DETACH)


def test_a_program_that_a_scan_finds_just_before_it_calls_is_recorded_after_its_end(built):
    compile_c(HERE / "subjects/slow_caller.c", "slow.so", "-shared", "-fPIC")
    script = f"read go; LD_PRELOAD=./slow.so exec {built}/static stages 3"
    with background("sh", "-c", script, stdin=subprocess.PIPE) as program:
        with recording("-p", program.pid) as recorder, main_thread_held(recorder.pid):
            print(file=program.stdin, flush=True)
            time.sleep(1.25 * SCAN_PERIOD)
            program.communicate()
    assert count_sections("trace.pftrace") == 2
