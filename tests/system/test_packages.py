"""Installing, from a clone and from the package, and what the libraries promise."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from support import BUILD, ROOT, SCHEDSCOPE, output_of, report, run

LIBRARIES = "schedscope", "schedscope-capture", "schedscope-protozero"
BEFORE_LIBC = set("_Exit _exit execl execle execlp execv execve execvp fexecve".split())
INTERFACE = ROOT / "tests/fixtures/interface.txt"


def commands():
    return re.findall(r"^  (\w+) +[a-z]", output_of(SCHEDSCOPE, "--help").partition("Examples")[0], re.M)


def use_installed(prefix, libraries, **environment):
    pkg_config = os.environ | {"PKG_CONFIG_PATH": str(libraries / "pkgconfig")} | environment
    flags = shlex.split(output_of("pkg-config", "--cflags", "--libs", "schedscope", env=pkg_config))
    output_of("cc", prefix / "share/doc/schedscope/examples/thread_pool.c", *flags, f"-Wl,-rpath,{libraries}")
    output_of(prefix / "bin/schedscope", "record", "--", "./a.out")
    assert {section["name"]: section["count"] for section in report("sections")["sections"]} == {
        "run": 12,
        "submit": 12,
    }


@pytest.mark.quiet
def test_a_clone_builds_installs_and_uninstalls(tmp_path):
    """The clone has the working tree's files, so that what is not committed yet is tested too."""
    output_of("git", "init", "-q", "origin")
    git = "git", "--git-dir", tmp_path / "origin/.git", "--work-tree", ROOT, "-c", "user.name=-", "-c", "user.email=-"
    output_of(*git, "add", "-A", cwd=ROOT)
    output_of(*git, "commit", "-qm", "All")
    output_of("git", "clone", "-q", f"file://{tmp_path}/origin", "clone")
    prefix = tmp_path / "my prefix"
    make = "make", "-C", "clone", f"-j{os.cpu_count()}", "CFLAGS=-O0", f"PREFIX={prefix}"
    output_of(*make, "install")
    use_installed(prefix, prefix / "lib")
    for command in commands():
        page = run(
            "man",
            "--warnings",
            "-l",
            prefix / f"share/man/man1/schedscope-{command}.1",
            env=os.environ | {"MANWIDTH": "200"},
        )
        options = re.findall(r"--[a-z-]+", output_of(SCHEDSCOPE, command, "--help"))
        assert not page.stderr and all(option in page.stdout for option in options), command
    output_of(*make, "uninstall")
    assert len(commands()) >= 8 and not [path for path in prefix.rglob("*") if not path.is_dir()]


def test_the_package_is_clean_and_works(tmp_path):
    output_of("make", "-C", ROOT, "deb")
    package = shutil.move(next(BUILD.glob("schedscope_*.deb")), tmp_path)
    checked = run("lintian", "--allow-root", "--fail-on", "error,warning", package)
    assert checked.returncode == 0, checked.stdout
    root = tmp_path / "root"
    for name in "info", "updates":
        (root / "var/lib/dpkg" / name).mkdir(parents=True)
    output_of("dpkg", f"--root={root}", "--log=log", "--force-depends", "--force-script-chrootless", "-i", package)
    use_installed(
        root / "usr",
        next(root.glob("usr/lib/*-linux-gnu")),
        PKG_CONFIG_SYSROOT_DIR=str(root),
        PKG_CONFIG_ALLOW_SYSTEM_LIBS="1",
        PKG_CONFIG_ALLOW_SYSTEM_CFLAGS="1",
    )


@pytest.mark.parametrize(
    "line, offered", [("re", "record report"), ("daemon --rot", "--rotate"), ("report se", "sections")]
)
def test_completion(line, offered):
    words, scripts = f"{SCHEDSCOPE} {line}", ROOT / "packaging/completion"
    count, last = len(words.split()), line.split()[-1]
    bash = f". {scripts}/*.bash; COMP_WORDS=({words}); COMP_CWORD={count - 1}; "
    bash += f"_schedscope {SCHEDSCOPE}; echo ${{COMPREPLY[@]}}"
    zsh = f"compadd() {{ echo ${{(M)@:#{last}*}} }}; words=({words}); CURRENT={count}; () {{ . {scripts}/_schedscope }}"
    assert output_of("bash", "-c", bash).strip() == output_of("zsh", "-c", zsh).strip() == offered


def describe_interface():
    """A line for each exported symbol, prototype, constant and member of a public struct."""
    facts = []
    for name in LIBRARIES:
        symbols = output_of("nm", "-D", "--defined-only", BUILD / f"lib{name}.so").splitlines()
        facts += [f"lib{name} {line.split()[-1]}" for line in symbols if " A " not in line]
        archived = output_of("nm", "-g", "--defined-only", "-j", BUILD / f"lib{name}.a").split()
        exported = [line.split()[-1] for line in symbols if " A " not in line]
        others = {symbol for symbol in archived + exported if symbol[-1] != ":" and symbol[:11] != "schedscope_"}
        assert others == (BEFORE_LIBC if name == "schedscope" else set()), name
    source = "".join(f'#include "{header}"\n' for header in sorted(ROOT.glob("include/schedscope/*.h")))
    compiler = "gcc", "-xc", "-", f"-I{ROOT}/include"
    output_of(
        *compiler,
        "-c",
        "-g",
        "-fno-eliminate-unused-debug-types",
        "-aux-info",
        "prototypes",
        "-o",
        "types.o",
        input=source,
    )
    facts += re.findall(r"/\* \S*schedscope/\S+ \*/ extern (.*);", Path("prototypes").read_text())
    entries = output_of("readelf", "--debug-dump=info", "types.o").split("Abbrev Number")
    owner = ""
    for entry in entries:
        name = re.search(r"DW_AT_name.*: (\w+)$", entry, re.M)
        value = re.search(r"DW_AT_(?:data_member_location|const_value) *: (\w+)", entry)
        if "_type)" in entry.partition("\n")[0]:
            owner = name[1] if name else ""
        elif name and value and owner.startswith("schedscope_"):
            facts.append(f"{owner}.{name[1]} {int(value[1], 0)}")
    return sorted(facts)


def test_the_interface_only_grows():
    """After adding to the interface, run this with UPDATE_INTERFACE=1."""
    facts = describe_interface()
    gone = sorted(set(INTERFACE.read_text().splitlines()) - set(facts))
    assert gone == [], "this breaks programs built against a release"
    if os.environ.get("UPDATE_INTERFACE"):
        INTERFACE.write_text("\n".join(facts) + "\n")
    assert INTERFACE.read_text().splitlines() == facts
