"""Recordings that are compressed or in archives, and the stack samples of Perfetto's collector."""

import gzip
import io
import json
import random
import tarfile
import zipfile
from pathlib import Path

import pytest

from handmade import bundle, head, ns, packet, switch
from oracle import checked_query, query
from protobuf import message
from recordings import contents, zstd
from support import FIXTURE, MS, SANITIZED, assert_one_message, output_of, report, run


def zipped(*files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(out := io.BytesIO(), "w", method) as archive:
        for number, data in enumerate(files):
            archive.writestr(f"dir/file{number}", data)
    return out.getvalue()


def tarred(*files):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        for number, data in enumerate(files):
            entry = tarfile.TarInfo(f"file{number}")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return out.getvalue()


def in_zstd_packets(trace):
    return packet((133, zstd(trace)))


def read(data, *arguments):
    Path("file").write_bytes(data)
    return report(*arguments, "file")


SWITCHES = head() + bundle(0, switch(0, 0, 0, 5), switch(100, 5, 1, 0))
PACKINGS = {
    "zstd": zstd,
    "zip": zipped,
    "stored zip": lambda data: zipped(data, method=zipfile.ZIP_STORED),
    "tar": tarred,
    "tgz": lambda data: gzip.compress(tarred(data)),
    "gzip in tar.zst": lambda data: zstd(tarred(gzip.compress(data))),
    "among others": lambda data: zipped(b"Read me.\n", b"", b"\0\5\x16\7", head(), data, b"Thanks.\n"),
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_any_recording_reads_the_same_when_packed(packing):
    others = ["sched.dat", "sched.perf.data", "tracefs.txt"] if packing == "among others" else []
    for data in FIXTURE.read_bytes(), *map(contents, others):
        expected = read(data)
        assert read(PACKINGS[packing](data)) == expected
    output_of(SANITIZED, "export", "file", "-o", "copy")
    assert report("copy")["switches"] == expected["switches"]


def test_zstd_packets():
    later = bundle(0, switch(200, 0, 0, 5), switch(250, 5, 1, 0))
    found = read(in_zstd_packets(SWITCHES) + in_zstd_packets(later))
    assert found == read(SWITCHES + later) and found["threads"][0]["running_ns"] == 150 * MS


def test_further_recordings_of_an_archive_are_counted():
    found = read(tarred(SWITCHES, b"Notes.\n", contents("tracefs.txt"), FIXTURE.read_bytes()))
    assert (found["switches"], found["left_out"]) == (2, {"other_members": 2})


@pytest.mark.parametrize("pack", [zipped, *(pytest.param(one, marks=pytest.mark.slow) for one in (tarred, zstd))])
def test_a_cut_archive_gives_what_it_holds(pack):
    chance = random.Random(1)
    turns = (switch(time + chance.random(), 5 + time % 2, 0, 6 - time % 2) for time in range(12000))
    data = pack(head() + b"".join(bundle(0, turn) for turn in turns))
    Path("file").write_bytes(data[:len(data) * 2 // 3])
    done = run(SANITIZED, "report", "--json", "file")
    assert "cut short" in done.stderr and 3000 < json.loads(done.stdout)["switches"] < 9000


BAD = {
    "no recording": (lambda: zipped(b"Read me.\n"), "holds no recording"),
    "no events": (lambda: zipped(b"Read me.\n", head()), "dir/file1 in file has no scheduler events"),
    "bad member": (lambda: tarred(SWITCHES + bytes(9)), f"file0 in file is corrupt at byte {len(SWITCHES)}"),
    "bad checksum": (lambda: zipped(SWITCHES, method=zipfile.ZIP_STORED).replace(b"task5", b"task6"), "CRC"),
    "nested": (lambda: tarred(zipped(SWITCHES)), "inside an archive"),
    "layers": (lambda: zstd(zstd(zstd(zstd(zstd(SWITCHES))))), "limit of 4 layers"),
    "bomb": (lambda: zstd(zstd(SWITCHES + message((78, bytes(1 << 20))) * 80)), "2000 times its size"),
    "bad zstd": (lambda: zstd(SWITCHES)[:-4] + bytes(4), "corrupt zstd data"),
    "bad packet": (lambda: head() + packet((133, b"nonsense")), "does not inflate"),
    "long packet": (lambda: in_zstd_packets(bytes(17 << 20)), "more than the limit of 16.0 MiB"),
    "nested packets": (lambda: head() + in_zstd_packets(in_zstd_packets(SWITCHES)), "nested"),
}


@pytest.mark.parametrize("kind", BAD)
def test_bad_archives(kind):
    make, phrase = BAD[kind]
    Path("file").write_bytes(make())
    assert_one_message(run(SANITIZED, "report", "file"), 1, phrase)


CPU_CLOCK, PAGE_FAULTS, RAW_CLOCK, RAW_AHEAD = 1, 2, 5, 7000
CLOCKS = packet((6, message((1, message((1, 6), (2, ns(0)))), (1, message((1, RAW_CLOCK), (2, ns(RAW_AHEAD)))))))


def sampler(sequence, *timebase):
    """As traced_perf begins a sequence. Stack 1 is main, app::work; 2 is main, an unnamed function, a system call."""

    def strings(field, *texts):
        return [(field, message((1, iid), (2, text))) for iid, text in enumerate(texts)]

    tables = strings(5, b"", b"main", b"_ZN3app4workEi", b"do_sys_poll") + strings(16, b"", b"\xab\xcd")
    tables += strings(17, b"", b"opt", b"kernel", b"app")
    tables += (19, message((1, 1), (2, 1), (7, 1), (7, 2), (7, 3))), (19, message((1, 2), (7, 2)))
    frames = (1, 1, 0x10), (1, 1, 0x18), (2, 1, 0x20), (0, 1, 0x30), (3, 2, 0)
    tables += [(6, message((1, iid), (2, name), (3, file), (4, pc))) for iid, (name, file, pc) in enumerate(frames, 1)]
    tables += (7, message((1, 1), (2, 1), (2, 3))), (7, message((1, 2), (2, 2), (2, 4), (2, 5)))
    defaults = message((58, RAW_CLOCK), (12, message((1, message(*timebase)))))
    return packet((10, sequence), (13, 1), (59, defaults)) + packet((10, sequence), (13, 2), (12, message(*tables)))


def sample(time, *fields, sequence=2):
    return packet((8, ns(RAW_AHEAD + time)), (10, sequence), (13, 2), (66, message((1, 0), (2, 5), (3, 5), *fields)))


SAMPLES = b"".join(sample(5 + 10 * number, (4, 1 if number < 6 else 2)) for number in range(9))


@pytest.mark.parametrize("timebase", [(2, 100), (1, 10 * MS)], ids=["frequency", "period"])
@pytest.mark.parametrize("switches", [SWITCHES, head()], ids=["with switches", "alone"])
def test_the_collectors_samples(timebase, switches):
    found = read(CLOCKS + sampler(2, timebase, (4, CPU_CLOCK)) + switches + SAMPLES, "stacks", "--all")["cpu"]
    theirs = query("file", rows="SELECT ts FROM perf_sample WHERE callsite_id IS NOT NULL").rows
    assert found["samples"] == len(theirs) == 9
    functions = {one["name"]: (one["file"], one["build_id"], one["total_ns"] // MS) for one in found["functions"]}
    assert functions["app::work"] == ("/opt/kernel/app", "abcd", 60)
    assert functions["do_sys_poll"] == ("[kernel]", "", 30)
    output_of(SANITIZED, "export", "file", "-o", "out.folded")
    stacks = [line.rsplit(" ", 1)[0].split(";")[1:3] for line in Path("out.folded").read_text().splitlines()]
    assert sorted(stacks) == [["main", "app+0x30"], ["main", "app::work"]]
    output_of(SANITIZED, "export", "file", "-o", "copy")
    assert checked_query("copy", rows="SELECT ts FROM perf_sample").rows == theirs
    if switches == head():
        assert_one_message(run(SANITIZED, "report", "why", "file"), 1, "use 'report stacks'")


def test_samples_that_say_nothing_of_cpu_time_are_counted():
    samplers = sampler(2, (2, 100), (4, CPU_CLOCK)) + sampler(3, (1, 1), (4, PAGE_FAULTS))
    unread = sample(1, (4, 1), sequence=3) + sample(2, (4, 99)) + sample(3, (18, 2))
    found = read(CLOCKS + samplers + SWITCHES + unread + sample(4, (17, 40)) + sample(5, (4, 1), (16, 3)), "stacks")
    assert (found["left_out"], found["lost_stacks"]) == ({"unread_samples": 3, "stacks": 40}, 40)
    assert (found["cpu"]["samples"], found["cpu"]["whole"]) == (1, 0)
