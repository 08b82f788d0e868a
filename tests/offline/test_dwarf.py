"""What we read from DWARF and infer from code, against binutils and the compiler's own unwind tables."""

import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest
from profiling import SUBJECTS
from support import BUILD, ROOT, output_of

LIBC = "/usr/lib/x86_64-linux-gnu/libc.so.6"
CXX = """#include <algorithm>
namespace shop { struct Cart { int items[99]; int best() { std::sort(items, items + 99); return *items; } } cart; }
int main() { return shop::cart.best(); }
"""


def instructions(program):
    listing = output_of("objdump", "-d", "--no-show-raw-insn", "-j", ".text", program)
    return [(int(address, 16), text) for address, text in re.findall(r"^ +([0-9a-f]+):\t(.*)$", listing, re.M)]


def addresses(listing):
    return [f"{address:x}" for address, text in listing if not re.match("nop|xchg +%ax|data16|cs nop|int3", text)]


def look_up(program, asked):
    return json.loads(output_of(BUILD / "tests/look_up", program, input="\n".join(asked) + "\n"))


def by_addr2line(program, asked):
    """Each answer lists names and lines, innermost first."""
    answers = re.split(r"^0x\w+\n", output_of("addr2line", "-afiC", "-e", program, *asked), flags=re.M)[1:]
    return [[(name, int(line or 0)) for name, line in re.findall(r"(.*)\n.*:(\d*)", answer)] for answer in answers]


def assert_as_addr2line(program, reference):
    asked = addresses(instructions(program))
    inlined = 0
    for address, ours, theirs in zip(asked, look_up(program, asked), by_addr2line(reference, asked)):
        if ours["frames"] or any(line for _, line in theirs):
            assert [frame[2] for frame in ours["frames"]] == [line for _, line in theirs], address
            assert all(frame[0] in name for frame, (name, _) in zip(ours["frames"][:-1], theirs)), address
        inlined += len(ours["frames"]) > 1
    assert inlined > 0


@pytest.mark.parametrize(
    "command",
    [
        "gcc -g",
        "gcc -gdwarf-2",
        "gcc -gdwarf-4 -gz",
        "gcc -g -gdwarf64",
        "gcc -g -flto",
        "clang -gdwarf-4",
    ],
)
def test_lines_are_those_of_addr2line(command):
    """addr2line cannot read 64-bit DWARF, so it gets the same code without."""
    output_of(*command.split(), "-O2", "-o", "program", SUBJECTS / "native.c")
    output_of(*command.replace("-gdwarf64", "").split(), "-O2", "-o", "reference", SUBJECTS / "native.c")
    assert_as_addr2line("program", "reference")


def test_indexed_forms_give_what_plain_ones_do():
    """clang's DWARF 5 has tables of addresses, strings and ranges. The code is the same in both versions."""
    Path("cart.cc").write_text(CXX)
    answers = []
    for version in 4, 5:
        output_of("clang++", f"-gdwarf-{version}", "-O2", "-ffunction-sections", "-o", "program", "cart.cc")
        answers.append(look_up("program", addresses(instructions("program"))))
    assert answers[0] == answers[1]
    frames = [frame for each in answers[1] for frame in each["frames"]]
    assert ["shop::Cart::best", str(Path("cart.cc").resolve()), 2] in frames


def test_code_that_the_linker_dropped_lends_no_lines():
    """Its lines are left at address 0, from where they reach over the real code."""
    dropped = "volatile int sink;\nvoid dropped(void) {\n" + "sink++;\n" * 1000 + "}\n"
    Path("program.c").write_text("int main(void) { return 0; }\n" + dropped)
    output_of("gcc", "-g", "-O1", "-ffunction-sections", "-Wl,--gc-sections", "-o", "program", "program.c")
    answers = look_up("program", addresses(instructions("program")))
    assert {(each["name"], frame[2]) for each in answers for frame in each["frames"]} == {("main", 1)}


def test_split_dwarf_gives_no_lines_rather_than_those_of_inlined_functions():
    for version in 4, 5:
        output_of("gcc", f"-gdwarf-{version}", "-gsplit-dwarf", "-O2", "-o", "program", SUBJECTS / "native.c")
        assert not any(each["frames"] for each in look_up("program", addresses(instructions("program"))))


def test_names_that_dwz_moved_to_a_shared_file():
    Path("cart.cc").write_text(CXX)
    output_of("g++", "-g", "-O2", "-o", "plain", "cart.cc")
    for copy in "first", "second":
        output_of("cp", "plain", copy)
    output_of("dwz", "-m", "shared", "-M", Path("shared").resolve(), "first", "second")
    asked = addresses(instructions("plain"))
    assert look_up("first", asked) == look_up("plain", asked)
    Path("shared").unlink()
    for without, whole in zip(look_up("first", asked), look_up("plain", asked)):
        assert [frame[2] for frame in without["frames"][-1:]] == [frame[2] for frame in whole["frames"][-1:]]


def test_rows_inferred_from_code_are_those_of_the_compiler():
    """Our own sources stand in for musl, whose tables we do not have."""
    sources = [ROOT / "src/base" / name for name in ("map.c", "text.c", "json.c", "units.c", "string_pool.c")]
    flags = "-D_GNU_SOURCE", f"-I{ROOT}/src", f"-I{ROOT}/include", "-fstack-protector-strong"
    output_of("gcc", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", *flags, "-o", "code", *sources)
    assert_inferred_rows("code")


@pytest.mark.slow
def test_rows_inferred_from_glibc():
    assert_inferred_rows(LIBC, but=r"_mpn_|longjmp|context|clone|vfork")


def assert_inferred_rows(program, but="^$."):
    listing = instructions(program)
    returns = [f"{after - 1:x}r" for (_, text), (after, _) in zip(listing, listing[1:]) if text.startswith("call")]
    asked = addresses(listing) + returns
    asked = random.Random(1).sample(asked, min(len(asked), 30000))
    outcomes = Counter()
    for address, each in zip(asked, look_up(program, asked)):
        is_compared = each["table"] and each["inferred"][:1] == each["table"][:1] and not re.search(but, each["name"])
        assert not is_compared or each["inferred"] == each["table"], (address, each)
        outcomes[bool(is_compared)] += 1
    assert outcomes[True] > 4 * outcomes[False]
