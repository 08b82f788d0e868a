"""The walker of CPython's frames, under each kernel's verifier."""

import shutil
from pathlib import Path

from debian_packages import kernel_home
from guests import guest, on_each_kernel, read
from profiling import stacks, through
from pythons import NAPS, missed_naps


@on_each_kernel
def test_python_frames(kernel):
    root = kernel_home(kernel) if kernel == "arm64" else Path("/")
    needed = "__init__.py", "aliases.py", "utf_8.py"
    Path("python/encodings").mkdir(parents=True)
    for name in needed:
        shutil.copy(f"/usr/lib/python3.11/encodings/{name}", "python/encodings")
    shutil.copy(NAPS, "python")
    guest(
        f"""
        export PYTHONHOME=/opt PYTHONPATH=/opt/python PYTHONUTF8=1
        schedscope record --stacks cpu,offcpu,waker -F 199 -b 128M -- sh -c '
            python3.11 -S -c "import time; (lambda: time.sleep(60))()" &
            python3.11 -S /opt/python/{NAPS.name} 8 >naps'""",
        kernel,
        directories=["python"],
        programs=[root / "usr/bin/python3.11"],
    )
    # That guest's CPU has no access flag, so BPF cannot read a page that a forked process has not yet touched.
    assert not missed_naps(read("naps"), "in_a_child" if kernel == "arm64" else "nothing")
    assert through(stacks("offcpu"), "nap", "in_a_child", "one_round", "<module>")
    assert through(stacks("cpu"), "one_round", "<module>") and through(stacks("waker"), "in_a_thread")
    assert through(stacks("offcpu"), "<lambda>", "<module>", "_start")
