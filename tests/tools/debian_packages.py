"""Debian's kernels and emulators, unpacked into the cache when they are first needed."""

import contextlib
import fcntl
import functools
import os
import subprocess
from pathlib import Path

TOOLS = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
SUITES = {"5.10": "bullseye", "6.1": "bookworm", "6.12": "trixie"}


@contextlib.contextmanager
def locked(name):
    home = CACHE / "schedscope-guests" / name
    home.mkdir(parents=True, exist_ok=True)
    with open(home / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield home


def unpacked(name, suite, *packages, flags=()):
    with locked(name) as home:
        if not (home / "complete").exists():
            subprocess.run([TOOLS / "debian-unpack", *flags, suite, "amd64", home, *packages], check=True)
            (home / "complete").touch()
    return home


@functools.cache
def kernel_home(kernel):
    """For arm64, this also cross-builds the programs."""
    if kernel == "arm64":
        with locked(kernel) as home:
            subprocess.run([TOOLS / "build-for-arm64", home], check=True)
        return home
    version, _, flavour = kernel.partition("-")
    return unpacked(kernel, SUITES[version], f"linux-image-{flavour or 'cloud'}-amd64")


def emulator(is_arm):
    """Returns the start of its command line. Debian 12's QEMU starves a second CPU when it counts instructions."""
    family, machine = ("arm", "aarch64") if is_arm else ("x86", "x86_64")
    packages = f"qemu-system-{family}", "qemu-system-data", "seabios"
    usr = unpacked(f"qemu-{family}", "trixie", *packages, flags=["--with-libraries"]) / "usr"
    libraries = usr / "lib/x86_64-linux-gnu"
    loader = libraries / "ld-linux-x86-64.so.2", "--library-path", libraries
    return *loader, usr / f"bin/qemu-system-{machine}", "-L", usr / "share/qemu", "-L", usr / "share/seabios"
