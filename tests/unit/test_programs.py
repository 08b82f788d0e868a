"""Runs the cmocka programs, which are built with ASan and UBSan."""

import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


@pytest.mark.parametrize("name", sorted(source.stem for source in HERE.glob("test_*.c")))
def test_program(name):
    done = subprocess.run([ROOT / "build/tests/unit" / name, ROOT / "tests/fixtures"], capture_output=True, timeout=300)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
