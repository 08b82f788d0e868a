"""What a fleet sees of the daemon: Prometheus, pprof, and systemd."""

import contextlib
import json
import os
import re
import socket
import subprocess
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from daemons import LISTEN, await_files, daemon, fetch, files, log, metrics, snapshot, status
from support import (
    ROOT,
    SANITIZED,
    SCHEDSCOPE,
    WORKLOAD,
    assert_one_message,
    background,
    output_of,
    report,
    run,
    stall_until,
    wait_until,
    workload,
)

PACKAGING = ROOT / "packaging"
UNIT = PACKAGING / "systemd/schedscope.service"
LATENCY = "schedscope_runqueue_latency_seconds"


def pprof(*arguments):
    return output_of("go", "tool", "pprof", "-symbolize=none", *arguments, env=os.environ | {"PPROF_TMPDIR": "."})


def address_of(process):
    url = urllib.parse.urlparse(process.url)
    return url.hostname, url.port


def test_prometheus_scrapes_it():
    with socket.create_server(("127.0.0.1", 0)) as free:
        server = f"127.0.0.1:{free.getsockname()[1]}"

    def ask(expression):
        try:
            code, body = fetch(f"http://{server}/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
        except OSError:
            return []
        return json.loads(body)["data"]["result"] if code == 200 else []

    spec = 'latency>60ms,comm=[t"\\\\\udcff\n]icker'
    with daemon(*LISTEN, "--trigger", spec) as process, background(WORKLOAD, "ticker", 100_000):
        job = {"job_name": "schedscope", "static_configs": [{"targets": [process.url.removeprefix("http://")]}]}
        Path("config").write_text(json.dumps({"global": {"scrape_interval": "500ms"}, "scrape_configs": [job]}))
        with background("prometheus", "--config.file=config", "--storage.tsdb.path=db", "--web.listen-address", server):
            wait_until(lambda: ask("up == 1"))
            stall_until(lambda: "Trigger:" in log(), 120)
            wait_until(lambda: ask("schedscope_triggers_fired_total == 1"))
            assert ask(f'sum({LATENCY}_count) - sum({LATENCY}_bucket{{le="0.03"}}) >= 1')
            assert ask("process_cpu_seconds_total > 0") and ask("schedscope_lost_events_total == 0")
        checked = run("promtool", "check", "metrics", input=fetch(process.url + "/metrics")[1].decode())
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")


def test_the_histogram_agrees_with_the_report():
    with daemon(*LISTEN) as process:
        workload("mixed")
        snapshot("-o", "before")
        figures = metrics(process)
        snapshot("-o", "after")
    for part, key, scale in ("count", "waits", 1), ("sum", "total_ns", 1e9):
        least, most = (
            sum(thread[key] for thread in report("latency", path)["threads"]) for path in ("before", "after")
        )
        total = scale * sum(value for name, value in figures.items() if name.startswith(f"{LATENCY}_{part}"))
        assert 0.97 * least < total < 1.03 * most


def test_pprof_collects_profiles_and_they_are_written_with_labels():
    flags = "--profile-every", "1s", "--comm", "burner", "--comm", "ticker", "--min-block", "500us"
    with daemon(*LISTEN, *flags) as process, background(WORKLOAD, "burn", 60_000) as burner:
        with background(WORKLOAD, "ticker", 100_000):
            on_cpu = pprof("-top", "-cum", "-unit=ms", f"{process.url}/debug/pprof/profile?seconds=2")
            off_cpu = pprof("-top", "-cum", "-unit=ms", f"{process.url}/debug/pprof/offcpu?seconds=1")
            await_files("offcpu", 2)
    assert "Type: cpu" in on_cpu and "Duration: 2s" in on_cpu and "Type: off_cpu" in off_cpu
    assert 1500 < float(re.search(r"([\d.]+)ms +\S+ +burn$", on_cpu, re.M)[1]) < 2100
    assert 500 < float(re.search(r"([\d.]+)ms +\S+ +ticker$", off_cpu, re.M)[1]) <= 1000
    tags = pprof("-tags", files("cpu")[1])
    for key, value in ("host", socket.gethostname()), ("process", "burner"), ("pid", burner.pid), ("cgroup", "/"):
        assert re.search(rf"{key}: Total.*\n(.+\n)*?.*: {value}", tags)
    assert "clock_nanosleep" in pprof("-top", "-cum", files("offcpu")[1])


def test_the_server_is_read_only_and_bounded():
    with daemon(*LISTEN, "--stacks", "cpu", "--comm", "none") as process:
        profile = process.url + "/debug/pprof/profile?seconds="
        assert fetch(process.url + "/healthz") == (200, b"ok\n")
        assert fetch(process.url + "/metrics", "POST")[0] == 405 and fetch(process.url + "/../log")[0] == 404
        assert [fetch(profile + seconds)[0] for seconds in ("0", "301", "x", "")] == [400] * 4
        assert b"--stacks offcpu" in fetch(process.url + "/debug/pprof/offcpu")[1]
        with ThreadPoolExecutor(6) as pool:
            assert sorted(code for code, _ in pool.map(fetch, [profile + "2"] * 6)) == [200] * 4 + [429] * 2

        tricklers = [socket.create_connection(address_of(process)) for _ in range(60)]

        def is_cut_off():
            try:
                return not tricklers[0].send(b"G")
            except OSError:
                return True

        assert len(os.listdir(f"/proc/{process.pid}/task")) < 40
        wait_until(is_cut_off)
        for trickler in tricklers:
            trickler.close()
        assert status()["lost_events"] == 0
        wait_until(lambda: run("curl", "-sf", "--noproxy", "*", process.url + "/healthz").stdout == "ok\n")
        waiting = socket.create_connection(address_of(process))
        waiting.sendall(b"GET /debug/pprof/profile?seconds=300 HTTP/1.0\r\n\r\n")
        fetch(process.url)


def test_silent_and_slow_clients_do_not_starve_the_metrics():
    with daemon(*LISTEN) as process, contextlib.ExitStack() as stack:
        for first_bytes in [b"", b"GET /met"] * 100:
            stack.enter_context(socket.create_connection(address_of(process))).sendall(first_bytes)
        assert fetch(process.url + "/healthz")[0] == 200
        assert metrics(process) and status()["left_out"]["connections"] >= 100 - 32


def test_profiles_need_the_token_and_off_loopback_there_must_be_one():
    """Its every interface is the loopback of a private network namespace."""
    private = "unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"
    flags = "--listen", "0.0.0.0:9464", "--stacks", "cpu", "--comm", "none"

    def code(process, path, *header):
        curl = "curl", "-s", "--noproxy", "*", "-o", "body", "-w", "%{http_code}", *header, f"127.0.0.1:9464{path}"
        return int(output_of("nsenter", "--net", "-t", process.pid, *curl))

    profile = "/debug/pprof/profile?seconds=1"
    with daemon(*flags, prefix=private) as process:
        assert [code(process, path) for path in ("/metrics", "/healthz", profile)] == [200, 200, 403]
        assert "--token-file" in Path("body").read_text() and "--token-file" in log()
    Path("token").write_bytes(b"\xef\xbb\xbfsesame\r\n")
    with daemon(*flags, "--token-file", "token", prefix=private) as process:
        offers = "", "Bearer ", "Bearer sesam", "Bearer sesamesesame", "Basic sesame", "bearer  sesame"
        assert [code(process, profile, "-H", f"Authorization: {offer}") for offer in offers] == [401] * 5 + [200]
        assert code(process, "/metrics") == 200 and "sesame" not in log()
    for text in b"", b"two words", "sesame".encode("utf-16"):
        Path("token").write_bytes(text)
        assert_one_message(run(SCHEDSCOPE, "daemon", *LISTEN, "--token-file", "token"), 2, "one word of ASCII")


def test_a_check_finds_wrong_settings_and_disturbs_no_daemon():
    def check(text, directory="new"):
        Path("settings").write_text(f"socket = control\ndir = {directory}\nno-objects\n{text}\n")
        return run(SANITIZED, "daemon", "--check", "--settings", "settings")

    triggers = "wait>1s", "latency>1s", "run>1s", "section:x>1s", "event:sched/sched_process_exit"
    with daemon(*LISTEN, "--flows", *(f"--trigger={spec}" for spec in triggers)) as process:
        assert_one_message(check(f"listen = {process.url.removeprefix('http://')}\nrotate = 1m"), 0, "are valid.")
        assert status()["pid"] == process.pid and not Path("new").exists()
    assert_one_message(check("windw = 1s"), 2, "settings", "window")
    assert_one_message(check("", "missing/new"), 2, "--dir", "no directory missing")
    assert_one_message(check("trigger = event:sched/sched_switch"), 2, "cannot be triggers")
    assert_one_message(check("event = sched/no_such_event"), 2, "no_such_event")
    assert_one_message(check("check"), 2, "command line")
    output_of(SCHEDSCOPE, "daemon", "--check", "--no-objects", "--settings", PACKAGING / "systemd/daemon.conf")


def test_the_unit_passes_systemds_checks():
    Path(UNIT.name).write_text(UNIT.read_text().replace("/usr/bin/schedscope", str(SCHEDSCOPE)))
    verified = run("systemd-analyze", "verify", f"./{UNIT.name}")
    assert (verified.returncode, verified.stderr) == (0, "")
    output_of("systemd-analyze", "security", "--offline=yes", "--threshold=40", f"./{UNIT.name}")


def test_the_daemonset_and_the_image_fit_the_program():
    [container] = yaml.safe_load((PACKAGING / "kubernetes/daemonset.yaml").read_text())["spec"]["template"]["spec"][
        "containers"
    ]
    with daemon(*container["args"][1:], *LISTEN, "--comm", "none") as process:
        for probe in "readinessProbe", "livenessProbe":
            assert fetch(process.url + container[probe]["httpGet"]["path"])[0] == 200
    assert container["image"].endswith(output_of(SCHEDSCOPE, "--version").split()[1])
    for library in re.findall(r"NEEDED +(lib(?!c\.)\S+)", output_of("objdump", "-p", SCHEDSCOPE)):
        package = subprocess.check_output(["dpkg", "-S", f"*/{library}"], text=True).split(":")[0]
        assert package in (PACKAGING / "Containerfile").read_text().split()
