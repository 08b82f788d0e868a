"""Running real servers on loopback."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from support import background, output_of, run, wait_until

SUBJECTS = Path(__file__).parent / "subjects"
HOST = "127.0.0.1"
PYTHON = "/usr/bin/python3", "-I"
CURL = "curl", "--disable", "--silent", "--show-error", "--fail", "--noproxy", "*", "--max-time", 60
# What is planted must outweigh the waits for a CPU, whatever else this machine is doing.
# A nice value would count only within one session.
FAVOURED = "chrt", "--rr", 1
NGINX_CONFIG = """
daemon off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    log_format timing $upstream_response_time; access_log upstream-times timing;
    server {{ listen {listen}; location / {{ proxy_pass http://{upstream}; }} }}
}}
"""


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def children_of(pid):
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


@contextlib.contextmanager
def serving(port, *command, favoured=True, **options):
    """Yields the process once it accepts connections. It has `port` and `address`."""

    def accepts():
        assert server.poll() is None, command
        with socket.socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    with background(*(FAVOURED if favoured else ()), *command, stdout=subprocess.DEVNULL, **options) as server:
        server.port, server.address = port, f"{HOST}:{port}"
        wait_until(accepts)
        yield server


@contextlib.contextmanager
def redis():
    """The process has `cli`, the words that start a client."""
    port = free_port()
    with serving(port, "redis-server", "--bind", HOST, "--port", port, "--save", "") as server:
        server.cli = "redis-cli", "-h", HOST, "-p", port
        yield server


def application(*arguments):
    port = free_port()
    return serving(port, *PYTHON, SUBJECTS / "application.py", port, *arguments)


@contextlib.contextmanager
def nginx(upstream):
    """The process has `worker`, a pid. The file upstream-times gets a line for each request, in seconds."""
    port = free_port()
    Path("nginx.conf").write_text(NGINX_CONFIG.format(listen=f"{HOST}:{port}", upstream=upstream.address))
    with serving(port, "/usr/sbin/nginx", "-p", Path.cwd(), "-c", "nginx.conf", "-e", "stderr") as server:
        wait_until(lambda: children_of(server.pid))
        [server.worker] = children_of(server.pid)
        yield server


def postgres_program(name):
    return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))


@contextlib.contextmanager
def postgres(favoured=True):
    """The process has `psql` and `pgbench`, the words that start those clients, and `log`, a path."""
    as_nobody = "setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"
    port = free_port()
    settings = {
        "listen_addresses": HOST,
        "port": port,
        "unix_socket_directories": "",
        "log_line_prefix": "%p ",
        "log_connections": "on",
        "log_lock_waits": "on",
        "track_wal_io_timing": "on",
        # With these an idle server writes nothing.
        "autovacuum": "off",
        "wal_level": "minimal",
        "max_wal_senders": 0,
    }
    # Commits must reach a disk, and /tmp can be in memory.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home, open(f"{home}/log", "a") as log:
        shutil.chown(home, "nobody")
        # Any user of this machine can connect, so there is a password.
        password = os.urandom(16).hex()
        Path(home, "password").write_text(password)
        Path(home, "passfile").write_text(f"*:*:*:*:{password}")
        Path(home, "passfile").chmod(0o600)
        flags = "--no-sync", "--no-locale", "--username=tester", "--auth=password", "--pwfile=password"
        output_of(*as_nobody, postgres_program("initdb"), *flags, "data", cwd=home)
        command = postgres_program("postgres"), "-D", "data", *(f"--{key}={value}" for key, value in settings.items())
        with serving(port, *as_nobody, *command, favoured=favoured, cwd=home, stderr=log) as server:
            database = f"host={HOST} port={port} user=tester dbname=postgres passfile={home}/passfile"
            server.psql = postgres_program("psql"), "-XAtq", "--set=ON_ERROR_STOP=1", database
            server.pgbench = postgres_program("pgbench"), "--no-vacuum", database
            server.home, server.log = Path(home), Path(log.name)
            try:
                wait_until(lambda: run(*server.psql, "-c", "SELECT").returncode == 0)
                yield server
            finally:
                # Its children have sessions of their own, and its shared memory would outlive it.
                server.send_signal(signal.SIGQUIT)
                server.wait()
