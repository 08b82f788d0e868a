"""Probes on Debian's servers, checked against the servers' own statistics."""

import re
import subprocess
from pathlib import Path

from services import CURL, HOST, free_port, postgres, postgres_program, redis, serving
from support import MS, SANITIZED, background, output_of, recording, report, wait_until


def section(name):
    [found] = [section for section in report("sections")["sections"] if section["name"] == name]
    return found


def test_redis_counts_and_times_its_commands_as_we_do():
    with redis() as server:
        probes = "--probe", "redis-server:processCommand", "--probe", "redis-server:evalCommand"
        spin = "local sum = 0 for i = 1, 2000000 do sum = sum + i end return sum"
        with recording("-p", server.pid, *probes, program=SANITIZED):
            output_of(*server.cli, "-r", 300, "set", "key", "value")
            output_of(*server.cli, "-r", 3, "eval", spin, 0)
        own = re.search(r"cmdstat_eval:calls=(\d+),usec=(\d+)", output_of(*server.cli, "info", "commandstats"))
    commands, evals = section("processCommand"), section("evalCommand")
    assert (commands["count"], commands["partial"], evals["count"]) == (303, 0, int(own[1]))
    # Redis starts its clock just before the call, and stops it just after, in whole microseconds.
    assert 0.5 * int(own[2]) < evals["total_ns"] / 1000 <= int(own[2]) + 3 and evals["total_ns"] < commands["total_ns"]
    calls = report("why", "--section", "processCommand")["calls"]
    assert calls["count"] == 303 and calls["slowest"]["duration_ns"] > 100 * calls["median"]["duration_ns"]


def test_postgres_logs_the_slowest_query_that_we_name():
    slow = "SELECT pg_sleep(0.5)"
    probe = f"usdt:{postgres_program('postgres')}:postgresql:query__start,arg1:str"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with postgres() as server:
        output_of(*server.psql, "-c", "ALTER ROLE tester SET log_min_duration_statement = 0")
        with recording("-p", server.pid, "--probe", probe, program=SANITIZED):
            with background(*server.psql, "--set=ON_ERROR_STOP=0", **pipes) as psql:
                # The backend must have gone back to waiting after the error.
                psql.stdin.write("SELECT pg_backend_pid();\n" + "SELECT 1;\n" * 99 + "SELECT 1 / 0;\n")
                psql.stdin.flush()
                backend = int(psql.stdout.readline())
                wait_until(lambda: "division by zero" in server.log.read_text())
                wait_until(lambda: Path(f"/proc/{backend}/stat").read_text().split()[2] == "S")
                psql.communicate(f"{slow};\n")
        log = server.log.read_text()
    logged = {text: float(ms) for ms, text in re.findall(r"duration: (\S+) ms  statement: (.*)", log)}
    queries, calls = section("query"), report("why", "--section", "query")["calls"]
    assert (queries["count"], queries["partial"]) == (log.count(" duration: ") + 1, 1) == (102, 1)
    [worst] = [call for call in calls["worst"] if call["values"] == {"arg1": f"{slow};"}]
    assert worst["pid"] == backend and 500 * MS < worst["duration_ns"] < 2 * logged[f"{slow};"] * MS


def test_prometheus_counts_and_times_its_queries_as_we_do():
    port = free_port()
    Path("empty.yml").touch()
    command = "prometheus", "--config.file=empty.yml", "--storage.tsdb.path=data", f"--web.listen-address={HOST}:{port}"
    with serving(port, *command, favoured=False, stderr=subprocess.DEVNULL) as server:
        url = f"http://{server.address}"
        output_of(*CURL, "--retry", 60, "--retry-delay", 1, f"{url}/-/ready")
        with recording("-p", server.pid, "--probe", "prometheus:*/promql.(?Engine).exec", program=SANITIZED):
            output_of(*CURL, "--parallel", f"{url}/api/v1/query_range?query=time()&start=0&end=10000&step=[1-20]")
        metrics = output_of(*CURL, f"{url}/metrics")

    def own(name, labels):
        return float(re.search(rf"^prometheus_{name}{{{labels}}} (\S+)", metrics, re.M)[1])

    [queries] = report("sections")["sections"]
    requests = 'handler="/api/v1/query_range"'
    assert queries["count"] == own("http_request_duration_seconds_count", requests) == 20 and not queries["partial"]
    inner = own("engine_query_duration_seconds_sum", 'slice="inner_eval"')
    assert inner < queries["total_ns"] / 1e9 < own("http_request_duration_seconds_sum", requests)
