"""A short, seeded run of each fuzzer. docs/development.md shows how to run one for longer."""

import gzip
import re
import struct
import zlib
from pathlib import Path

import pytest
from profiling import build
from protobuf import fields, message
from recordings import ATTR, PIPE_MAGIC, PerfFile, contents, record, unpacked, zstd
from support import BUILD, FIXTURE, FULL_FIXTURE, ROOT, SANITIZED, output_of, run
from test_archives import CLOCKS, SAMPLES, SWITCHES, in_zstd_packets, sampler, tarred, zipped

# No fewer than the reports and export formats together.
ROWS = 16
SNAPSHOT_FIXTURE = FIXTURE.with_name("format-1-snapshot.pftrace")
FACTS_FIXTURE = FIXTURE.with_name("format-2.pftrace")


@pytest.fixture
def fuzz(pytestconfig):
    def run_fuzzer(name, seeds, runs):
        runs *= 10 if pytestconfig.getoption("slow") else 1
        Path("corpus").mkdir()
        for number, seed in enumerate(seeds):
            Path("corpus", str(number)).write_bytes(seed)
        flags = "-seed=1", f"-runs={runs}", "-close_fd_mask=3", "-timeout=100"
        done = run(BUILD / "tests" / name, *flags, "corpus", timeout=None)
        assert done.returncode == 0 and f"Done {runs} runs" in done.stderr, done.stderr[-5000:]

    return run_fuzzer


def inflated(path):
    return b"".join(
        zlib.decompress(dict(fields(packet))[50]) if 50 in dict(fields(packet)) else message((1, packet))
        for _, packet in fields(Path(path).read_bytes())
    )


def for_every_row(trace, choices):
    """Each choice is the flags, the word and the sort key of fuzz_trace.c."""
    return [bytes([row, *choice]) + trace for row in range(ROWS) for choice in choices]


def test_the_seeds_leave_out_no_row():
    reports = re.findall(r"^\t\t\.name = ", (ROOT / "src/render/reports.c").read_text(), re.M)
    formats = re.findall(r"^FORMAT\(", (ROOT / "src/export/format_rows.inc").read_text(), re.M)
    assert reports and formats and len(reports) + len(formats) <= ROWS


@pytest.mark.parametrize("fixture", [FIXTURE, FULL_FIXTURE, SNAPSHOT_FIXTURE, FACTS_FIXTURE], ids=lambda p: p.stem)
def test_traces(fuzz, fixture):
    packed = [bytes(4) + pack(fixture.read_bytes()) for pack in (bytes, gzip.compress)]
    choices = (6, 0, 0), (5, 1, 1), (14, 2, 2), (25, 3, 3), (48, 4, 255)
    fuzz("fuzz_trace", packed + for_every_row(inflated(fixture), choices), 3000)


def test_merges(fuzz):
    output_of(SANITIZED, "export", FULL_FIXTURE, "--to", "60ms", "-o", "early")
    output_of(SANITIZED, "export", FULL_FIXTURE, "--from", "90ms", "-o", "late")
    pairs = ("early", "late"), ("late", FULL_FIXTURE), (SNAPSHOT_FIXTURE, SNAPSHOT_FIXTURE), (FIXTURE, SNAPSHOT_FIXTURE)
    merged = [b"<merge>".join(map(inflated, pair)) for pair in pairs]
    fuzz("fuzz_trace", [seed for both in merged for seed in for_every_row(both, [(0, 4, 0)])], 3000)


def test_other_tools(fuzz):
    """Each seed goes to 'report why' and to an export. Formats are tried in a child, so some seeds lack them."""
    perf, text = PerfFile(), contents("tracefs.txt")[:6000]
    records = b"".join(perf.others[-8:] + perf.samples[:40])
    attrs = PIPE_MAGIC + b"".join(record(ATTR, attr) for attr in perf.attrs)
    seeds = [attrs + records, attrs + record(81, zstd(records)), perf.pipe_header() + records]
    seeds += contents("one-task.perf.data"), contents("instance.dat"), contents("sched.dat")[:-900]
    seeds += text, zstd(text), zipped(text, text), tarred(in_zstd_packets(SWITCHES))
    seeds.append(CLOCKS + sampler(2, (2, 100), (4, 1)) + SWITCHES + SAMPLES)
    for dump, name in ("trace-cmd report -l", "lossy.dat"), ("perf script -f --header", "one-cpu.perf.data"):
        seeds.append(output_of(*dump.split(), "-i", unpacked(name)).encode()[:4000])
    reports = re.findall(r'^\t\t\.name = "(\w+)"', (ROOT / "src/render/reports.c").read_text(), re.M)
    rows = reports.index("why"), len(reports)
    fuzz("fuzz_trace", [bytes([row, 0, 4, 255]) + seed for seed in seeds for row in rows], 400)


def test_text(fuzz):
    settings = b"trigger = 'latency>2ms,comm=a,cgroup=/b/,pid=1' # c\r\nx event:a/b,tid=2", "a=sleep>1s".encode(
        "utf-16"
    )
    times = b"10:39:55.2", b"2026-03-01T10:39:55+01:00", b"Sun Mar  1 1:00:02 PM UTC 2026", b"1772362802.5", b"1h ago"
    names = b".trace-000001-20260301T110002Z.pftrace.part", b"/a.service/x-pod%s.slice/crio-%s" % (b"a" * 32, b"b" * 64)
    fuzz("fuzz_text", [*settings, *times, *names, b"1.5s", b"64MiB", b"0-3,8"], 100000)


def test_configs(fuzz):
    fuzz("fuzz_config", [(FIXTURE.parent / "config.pbtxt").read_bytes(), b"cpu,meminfo/MemFree@1.5s"], 60000)


def test_events_filters_and_records(fuzz):
    filters = [b'!(n > -1 && c & 0x2) || d ~ "a[!b-c]*?" && s != x', b"COMM == 'a' || CPU <= 3 || name !~ \\*"]
    fuzz("fuzz_events", [*filters, b"irq,+signal:*,!all if n == 1", bytes(range(48)) * 4], 60000)


def test_mapped_files(fuzz):
    programs = build("plain"), build("debug", "-g1", "-fno-asynchronous-unwind-tables"), build("bare", "-s", "-no-pie")
    fuzz("fuzz_elf", [Path(program).read_bytes() for program in programs], 4000)


def test_go_programs(fuzz):
    output_of("gcc", "-nostdlib", "-static", "-s", "-Wl,-N,--build-id=none", "-o", "go", ROOT / "tests/fuzz/go_table.s")
    fuzz("fuzz_go", [Path("go").read_bytes()], 10000)


def test_perf_maps_and_jitdump_files(fuzz):
    load = struct.pack("<IIQ8x4Q8s", 0, 64, 5, 0, 0x1000, 16, 1, b"first")
    move = struct.pack("<IIQ8x5Q", 1, 64, 9, 0, 0x1000, 0x2000, 16, 1)
    dump = struct.pack("<3I28x", 0x4A695444, 1, 40) + (load + move) * 2
    fuzz("fuzz_jit", [dump, b"10 20 JS:*get a /b c.js:1:2\r\n0x18 0x4 Builtin:D\n20 1 Eval:~ file:///e:3"], 30000)


def test_debug_information(fuzz):
    Path("a.c").write_text("volatile int n; static void f() { while (n) n--; } void _start() { f(); if (n) f(); }")
    small = "-O2", "-nostdlib", "-static", "-Wl,-N,--build-id=none", "a.c", "-o"
    for number, command in enumerate(("gcc -g", "gcc -gdwarf-4", "clang -g -ffunction-sections", "gcc -g -gz")):
        output_of(*command.split(), *small, number)
    output_of("objcopy", "--compress-debug-sections=zstd", 0, 4)
    output_of("xz", "-k", 0)
    output_of("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=0.xz", 0, 5)
    fuzz("fuzz_elf", [Path(str(number)).read_bytes() for number in range(6)], 10000)


def test_code_and_maps(fuzz):
    maps = b"1000-2000 r--p 0 8:1 5 /a\n2000-3000 r-xp 0 0:0 0\n3000-4000 r--p 2000 8:1 5 /a (deleted)\n"
    fuzz("fuzz_code", [maps, bytes.fromhex("554889e54883ec107405e800000000c9c3")], 20000)


def test_probes(fuzz):
    output_of("gcc", "-O2", "-fstack-protector-all", "-o", "probed", ROOT / "tests/system/subjects/probed.c")
    specs = b"/a:b<c, d>,arg1:str, ret:int", b"usdt:./a:p:x__start,y,arg12", b"kernel:f*"
    fuzz("fuzz_probes", [Path("probed").read_bytes(), *specs], 3000)


def test_shared_memory(fuzz):
    def record(kind, name=b"", number=0, rest=b""):
        body = name.ljust((len(name) + 7) // 8 * 8, b"\0") + rest
        return struct.pack("<QBBHI", 5, kind, len(name), 16 + len(body), number) + body

    value = struct.pack("<dBBB5x", 1.5, 0, 2, 3) + b"abcde\0\0\0"
    records = [record(8, b"t", 7), record(1, b"a"), record(5, rest=bytes(8)), record(3, b"m", 2, value * 2)]
    records += [record(4, b"c", 1, value), record(6, rest=bytes(8)), record(2, b"", 1, value), record(7), record(9)]
    ring = b"".join(records)
    fuzz("fuzz_app", [struct.pack("<QQQIi", len(ring), 0, 1 << 20, 65536, 7) + ring], 10000)


def test_python_processes(fuzz):
    def seed(minor):
        """Each word points a little further on, and one in eleven is the name of the type of code objects."""
        version = 0x030000F0 | minor << 16 if minor >= 11 else 0
        words = [0x65646F63 if at % 11 == 7 else 8 * ((at * 5 + minor) % 170 + 60) for at in range(400)]
        words[:3] = [int.from_bytes(b"xdebugpy", "little"), version, 0]
        words[3:50] = [8 * (at % 9) for at in range(3, 50)] if minor >= 13 else words[3:50]
        return struct.pack("<QBB8s8s6x400Q", version, (minor - 8) % 3, 0, bytes(range(8)), bytes([30] * 8), *words)

    fuzz("fuzz_python", map(seed, range(8, 15)), 5000)


def test_a_jvms_memory(fuzz):
    in_interpreter, in_stub, walk = (0x2A00, 0x110), (0x2A00, 0x600), (0x2E00, 0)
    seeds = [struct.pack("<6H", *start, *walk, 0xA58, 1) for start in (in_interpreter, in_stub, walk)]
    fuzz("fuzz_hotspot", seeds, 5000)
