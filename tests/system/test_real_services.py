"""Trouble planted in real servers. The first finding must name it, and agree with the server's own figure."""

import contextlib
import re
import signal
import socket
from pathlib import Path
from subprocess import DEVNULL, PIPE
from types import SimpleNamespace

import pytest

import services
from answers import WAITS_FOR_A_CPU, assert_near_clock, await_sleep_in, blamed_on, near, pid_flags, record, record_for
from answers import why
from gaps import record_every_wakeup
from services import CURL, FAVOURED, HOST, PYTHON, children_of
from support import MS, background, output_of, recording, wait_until

pytestmark = pytest.mark.quiet
SECOND = 1000 * MS


@pytest.fixture(scope="module")
def cluster():
    with services.postgres() as server:
        tables = "CREATE TABLE account AS SELECT 0 AS balance; CREATE TABLE journal (entry int)"
        output_of(*server.psql, "-c", tables)
        # Else the first commits would pay for the files that initdb has left unwritten.
        output_of("sync", "--file-system", server.home)
        yield server


@pytest.fixture
def postgres(cluster):
    cluster.log.write_text("")
    return cluster


def backends(postgres, application):
    return re.findall(rf"^(\d+) LOG: +connection authorized.*name={application}", postgres.log.read_text(), re.M)


def logged_lock_waits(postgres):
    return [float(ms) * MS for ms in re.findall(r"acquired \w+ on .* after ([\d.]+) ms", postgres.log.read_text())]


def test_postgresql_clients_queue_for_a_hot_row(postgres):
    Path("script").write_text("BEGIN;\nUPDATE account SET balance = balance + 1;\n\\sleep 50 ms\nEND;\n")
    # Only a wait that outlasts the deadlock timeout is logged.
    settings = "PGOPTIONS=-c deadlock_timeout=5ms -c synchronous_commit=off"
    record("env", settings, *postgres.pgbench, "--file=script", "--client=8", "-t", 4, beside=[postgres.pid])
    first = why(*pid_flags(*backends(postgres, "pgbench"))).first
    assert (first.cause, first.comm, first.idle) == ("lock", "postgres", False)
    assert first.ns == near(sum(logged_lock_waits(postgres)))
    assert (first.culprits[0].comm, first.culprits[0].cause) == ("pgbench", "timer")
    assert blamed_on(first, "pgbench") == near(first.ns)


def test_a_lock_wait_that_postgresqls_deadlock_timeout_splits_is_one_wait(postgres):
    update = "SET synchronous_commit = off; UPDATE account SET balance = 0"
    sleepers = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    with recording("-p", postgres.pid):
        with background(*FAVOURED, *postgres.psql, "-c", f"{update}; SELECT pg_sleep(2)", stdout=DEVNULL):
            wait_until(lambda: output_of(*FAVOURED, *postgres.psql, "-c", sleepers) == "1\n")
            output_of(*FAVOURED, *postgres.psql, "-c", update)
    [waiter] = re.findall(r"process (\d+) still waiting", postgres.log.read_text())
    [holder] = re.findall(r"holding the lock: (\d+)", postgres.log.read_text())
    [logged] = logged_lock_waits(postgres)
    first = why("-p", waiter).first
    assert (first.cause, first.count, first.idle) == ("lock", 1, False)
    assert first.worst.duration_ns == near(logged)
    assert (first.culprits[0].pid, first.culprits[0].cause) == (int(holder), "timer")


def test_postgresql_commits_slowly_beside_a_writer(postgres):
    Path("script").write_text("INSERT INTO journal VALUES (1);\n")
    output_of(*postgres.psql, "-c", "SELECT pg_stat_reset_shared('wal')")
    write = f"while dd if=/dev/zero of={postgres.home}/backup bs=32M count=4 oflag=direct conv=notrunc; do :; done"
    with background("timeout", "--foreground", 60, "sh", "-c", write, stderr=DEVNULL) as writer:
        record(*postgres.pgbench, "--file=script", "--rate=200", "--time=2", beside=[postgres.pid, writer.pid])
    pids = backends(postgres, "pgbench")
    # A backend hands in its figures as it exits.
    wait_until(lambda: not set(map(int, pids)) & set(children_of(postgres.pid)))
    synced_ms = float(output_of(*postgres.psql, "-c", "SELECT wal_sync_time FROM pg_stat_wal"))
    answer = why(*pid_flags(*pids))
    first = answer.first
    assert (first.cause, first.syscall, first.idle) == ("io", "fdatasync", False)
    assert re.search(r"/pg_wal/[0-9A-F]{24} on \w+", first.object)
    assert_near_clock(answer.budget, first.ns, synced_ms * MS)
    assert first.culprits[0].comm == "dd"


def test_a_slow_redis_script_is_found_from_the_client_through_nginx_and_an_application():
    with services.redis() as redis, services.application(redis.port) as app, services.nginx(app) as nginx:
        fetch = "sh", "-c", 'echo $$; exec "$@"', "sh", *CURL, f"http://{nginx.address}/[1-40]"
        client = record(*fetch, beside=[nginx.pid, app.pid, redis.pid]).strip()
        logged_us = re.findall(r'(\d+),"EVAL"', output_of(*redis.cli, "--csv", "slowlog", "get", -1))
    first = why("-p", client).first
    assert (first.cause, first.object, first.idle) == ("socket", nginx.address, False)
    assert (first.culprits[0].pid, first.culprits[0].cause) == (redis.pid, "running")
    assert len(logged_us) == 40 and blamed_on(first, "redis-server") == near(sum(map(int, logged_us)) * 1000)


def test_nginx_waits_for_a_slow_upstream():
    with services.application() as app, services.nginx(app) as nginx:
        record(*CURL, f"http://{nginx.address}/[1-30]", beside=[nginx.pid, app.pid])
    first = why("-p", nginx.worker).first
    assert (first.cause, first.object, first.idle) == ("socket", app.address, False)
    assert first.ns == near(sum(map(float, Path("upstream-times").read_text().split())) * SECOND)
    assert (first.culprits[0].pid, first.culprits[0].cause) == (app.pid, "timer")


def test_redis_stalls_while_it_forks_for_a_background_save():
    with services.redis() as redis:
        for key in range(4):
            output_of(*redis.cli, "setrange", key, 256 << 20, "x")
        with recording("-p", redis.pid):
            output_of(*redis.cli, "-r", 50, "-i", 0.005, "ping")
            output_of(*redis.cli, "bgsave")
        [fork_us] = re.findall(r"latest_fork_usec:(\d+)", output_of(*redis.cli, "info", "stats"))
    answer = why("-p", redis.pid)
    first = answer.first
    assert (first.cause, first.object, first.count, first.stall) == ("running", "fork", 1, True)
    assert_near_clock(answer.budget, first.ns, int(fork_us) * 1000)


def dropped_by(listener):
    return int(re.search(r",d(\d+)\)", output_of("ss", "-Hltm", "src", listener))[1])


def fetch_through_a_full_listen_queue():
    with socket.create_server((HOST, 0), backlog=0) as listener, socket.create_connection(listener.getsockname()):
        address = f"{HOST}:{listener.getsockname()[1]}"
        listener.settimeout(60)
        fetch = *FAVOURED, *CURL, "--write-out", "%{time_connect}", f"http://{address}/"
        with background("sh", "-c", 'read go; exec "$@"', "sh", *fetch, stdin=PIPE, stdout=PIPE) as client:
            with recording("-p", client.pid):
                print(file=client.stdin, flush=True)
                wait_until(lambda: dropped_by(address))
                listener.accept()[0].close()
                with listener.accept()[0] as connection:
                    connection.recv(1000)
                    connection.sendall(b"HTTP/1.0 204 No Content\r\n\r\n")
                seconds = float(client.communicate()[0])
    return SimpleNamespace(tid=client.pid, address=address, connect_ns=seconds * SECOND)


def test_a_full_listen_queue_drops_a_syn():
    client = record_every_wakeup(fetch_through_a_full_listen_queue)
    first = why("-p", client.tid).first
    assert (first.cause, first.object, first.idle) == ("socket", client.address, False)
    assert "listen queue was full" in first.text
    assert first.worst.duration_ns == near(client.connect_ns)


def test_a_client_has_hung_on_a_stopped_redis_since_before_the_recording():
    with services.redis() as redis:
        redis.send_signal(signal.SIGSTOP)
        with background(*redis.cli, "ping") as client:
            await_sleep_in(client.pid, "wait_woken", "sk_wait_data")
            record_for("500ms", client.pid, redis.pid)
    first = why("-p", client.pid).first
    assert (first.cause, first.object, first.count, first.idle) == ("socket", redis.address, 1, False)
    assert first.ns == near(500 * MS)
    first = why("--tid", redis.pid).first
    assert (first.cause, first.idle) == ("stopped", False) and first.ns == near(500 * MS)


def test_idle_servers_are_only_idle(postgres):
    """Their waits for a CPU are this machine's doing, and real. An idle guest shows that none are made up."""
    loops = {
        "node": ("node", "-e", "setInterval(() => {}, 50); require('fs').stat('.', () => console.log())"),
        "asyncio": (*PYTHON, "-uc", "import asyncio; print(); asyncio.run(asyncio.sleep(600))"),
    }
    output_of(*postgres.psql, "-c", "CHECKPOINT")
    with contextlib.ExitStack() as stack:
        redis = stack.enter_context(services.redis())
        app = stack.enter_context(services.application())
        nginx = stack.enter_context(services.nginx(app))
        pids = [postgres.pid, redis.pid, app.pid, nginx.pid, nginx.worker]
        for command in loops.values():
            loop = stack.enter_context(background(*FAVOURED, *command, stdout=PIPE))
            assert loop.stdout.readline() == "\n"
            pids.append(loop.pid)
        for server in redis, nginx:
            stack.enter_context(socket.create_connection((HOST, server.port)))
        pids += children_of(postgres.pid)
        record_for("2s", *pids)
    findings = why(*pid_flags(*pids)).findings
    assert {"postgres", "redis-server", "nginx", "python3", "node"} <= {finding.comm for finding in findings}
    assert [finding.text for finding in findings if not finding.idle and finding.cause not in WAITS_FOR_A_CPU] == []
