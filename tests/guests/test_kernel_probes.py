"""Probes under each kernel: of its own functions, by fentry or by kprobes, and of a program's."""

from pathlib import Path

import pytest

from guests import guest, read
from services import SUBJECTS
from support import MS, output_of, report

NEWER_KERNELS = "6.12", *(pytest.param(kernel, marks=pytest.mark.slow) for kernel in ("6.1", "arm64"))
ZYDIS = list(Path("/usr/lib/x86_64-linux-gnu").glob("libZydis.so.?.?"))


def build_probed(kernel):
    compiler = "aarch64-linux-gnu-gcc" if kernel == "arm64" else "gcc"
    output_of(compiler, "-O2", "-idirafter", "/usr/include/x86_64-linux-gnu", "-o", "probed", SUBJECTS / "probed.c")


@pytest.mark.parametrize("kernel", NEWER_KERNELS)
def test_kernel_functions_nest_in_a_programs(kernel):
    build_probed(kernel)
    guest(
        """LD_LIBRARY_PATH=/bin schedscope record --only-cmd --probe '/bin/probed:tail_*,ret:int' \\
            --probe /bin/probed:may_escape --probe usdt:/bin/probed:shop:order,arg2:str \\
            --probe kernel:hrtimer_nanosleep,arg1,ret --probe kernel:update_process_times \\
            -- sh -c 'probed tails 5; probed escapes 4; probed orders 5'""",
        kernel,
        programs=["probed", *ZYDIS],
    )
    sections = {each["name"]: (each["count"], each["partial"]) for each in report("sections")["sections"]}
    # The tick runs in an interrupt, so its calls are nobody's.
    assert sections == {
        **dict.fromkeys(["tail_to_nap", "tail_to_libc", "tail_through_pointer", "order"], (5, 0)),
        "may_escape": (4, 2),
        "hrtimer_nanosleep": (3 * 5 + 2 + 1, 0),
    }
    calls = report("why", "--section", "hrtimer_nanosleep")["calls"]
    assert calls["worst"][0]["values"] == {"arg1": 50 * MS, "ret": 0} and calls["difference"]["cause"] == "timer"
    assert report("why", "--section", "order")["calls"]["worst"][0]["values"] == {"arg2": "even"}
    assert report("why", "--section", "tail_to_nap")["calls"]["worst"][0]["values"] == {"ret": 7}


@pytest.mark.parametrize("kernel", ["6.12"])
def test_a_file_that_cannot_be_watched_for_writes_is_not_probed(kernel):
    build_probed(kernel)
    guest(
        """limit=/proc/sys/fs/inotify/max_user_watches; before=$(cat $limit); echo 0 >$limit
        schedscope record --only-cmd --probe usdt:/bin/probed:shop:order -- probed orders 1 2>refusal || echo $? >status
        echo $before >$limit""",
        kernel,
        programs=["probed"],
    )
    assert "/bin/probed is not probed" in read("refusal") and "raise fs.inotify.max_user_watches" in read("refusal")
    assert read("status") == "1\n"


@pytest.mark.parametrize("kernel", ["5.10"])
def test_an_old_kernel_is_told_what_probes_need(kernel):
    guest("! schedscope record --probe kernel:vfs_read -t 1s 2>refusal", kernel)
    assert "probes need Linux 5.15 or later" in read("refusal")
