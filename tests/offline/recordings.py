"""The recordings that perf, trace-cmd and tracefs made in a guest, and ways to take them apart and lengthen them."""

import gzip
import struct
import subprocess
from pathlib import Path

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures/other-tools"
SAMPLE, LOST, LOST_SAMPLES, ATTR, TRACING_DATA, ROUND, COMPRESSED_2 = 9, 2, 13, 64, 66, 68, 83
# In sched.perf.data, a sample begins with its header, an id, an address and a thread.
SAMPLE_TIME_AT = 32
PIPE_MAGIC = b"PERFILE2" + struct.pack("<Q", 16)
PAGE = 4096
# The fixtures are shorter than this, in nanoseconds.
PERIOD = 500_000_000


def contents(name):
    return gzip.decompress((FIXTURES / f"{name}.gz").read_bytes())


def unpacked(name):
    Path(name).write_bytes(contents(name))
    return name


def converted(path, *flags, to):
    subprocess.run(["trace-cmd", "convert", *flags, "-i", path, "-o", to], check=True, capture_output=True)
    return to


def as_version_6(path, to="v6.dat"):
    return converted(path, "--file-version", "6", "--compression", "none", to=to)


def zstd(data):
    return subprocess.run(["zstd", "-q"], input=data, capture_output=True, check=True).stdout


def record(kind, body=b""):
    return struct.pack("<IHH", kind, 0, 8 + len(body)) + body


def kind_of(data):
    return struct.unpack_from("<I", data)[0]


class PerfFile:
    """The parts of sched.perf.data."""

    def __init__(self):
        self.whole = whole = contents("sched.perf.data")
        attr_size, attrs_at, attrs_size, self.start, size = struct.unpack_from("<5Q", whole, 16)
        self.end = self.start + size
        self.records, at = [], self.start
        while at < self.end:
            self.records.append(whole[at:at + struct.unpack_from("<H", whole, at + 6)[0]])
            at += len(self.records[-1])
        self.samples = [one for one in self.records if kind_of(one) == SAMPLE]
        self.others = [one for one in self.records if kind_of(one) not in (SAMPLE, ROUND)]
        self.attrs = [
            whole[at:at + attr_size - 16] + self.section(at + attr_size - 16)
            for at in range(attrs_at, attrs_at + attrs_size, attr_size)
        ]
        self.formats = self.section(self.end)

    def section(self, at):
        offset, size = struct.unpack_from("<QQ", self.whole, at)
        return self.whole[offset:offset + size]

    def pipe_header(self):
        formats = self.formats + bytes(-len(self.formats) % 8)
        attrs = b"".join(record(ATTR, attr) for attr in self.attrs)
        return PIPE_MAGIC + attrs + record(TRACING_DATA, struct.pack("<Q", len(formats))) + formats

    def later(self, periods):
        """Returns the samples, moved on in time."""
        at = SAMPLE_TIME_AT
        return [
            one[:at] + struct.pack("<Q", struct.unpack_from("<Q", one, at)[0] + periods * PERIOD) + one[at + 8:]
            for one in self.samples
        ]

    def write_repeated(self, path, times):
        with open(path, "wb") as out:
            out.write(self.pipe_header() + b"".join(self.others))
            for periods in range(times):
                out.write(b"".join(self.later(periods)) + record(ROUND))
        return path


def cpu_table(data):
    """Takes a trace.dat of version 6. Returns where its table of CPUs is, and each one's offset and size."""
    at = data.rindex(b"flyrecord\0") + 10
    return at, [struct.unpack_from("<QQ", data, at + 16 * cpu) for cpu in range(2)]


def write_repeated_dat(source, path, times):
    """Takes version 6. The times on a page count from its first word."""
    data = Path(source).read_bytes()
    table, cpus = cpu_table(data)
    with open(path, "wb") as out:
        out.write(data[:cpus[0][0]])
        places = b""
        for offset, size in cpus:
            places += struct.pack("<QQ", out.tell(), size * times)
            for periods in range(times):
                for at in range(offset, offset + size, PAGE):
                    out.write(struct.pack("<Q", struct.unpack_from("<Q", data, at)[0] + periods * PERIOD))
                    out.write(data[at + 8:at + PAGE])
        out.seek(table)
        out.write(places)
    return path
