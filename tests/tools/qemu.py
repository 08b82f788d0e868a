"""A Debian kernel in QEMU, with software emulation and no network, that runs one script after another."""

import io
import lzma
import re
import select
import shutil
import signal
import subprocess
import tarfile
import tempfile
from pathlib import Path

from debian_packages import TOOLS, emulator, kernel_home

# In the order of loading. A kernel has some of them built in.
DISK_MODULES = "virtio virtio_ring virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci virtio_blk".split()
DISK_BYTES = 1 << 30
# The guest's clock counts instructions, 2^shift ns for each, and skips idle time. So it does not matter how fast or
# how busy the host is, and a sleep costs nothing.
CLOCK = "shift=2,sleep=off"


class GuestError(Exception):
    pass


def with_libraries(programs):
    """Maps paths in the guest to the files that belong there."""
    files = {}
    for program in programs:
        files[f"bin/{Path(program).name}"] = Path(program)
        needed = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
        files |= {path[1:]: Path(path) for path in re.findall(r"/\S+", needed)}
    return files


class Guest:
    """`patience` is how many of the host's seconds a boot or a script may take."""

    def __init__(self, kernel, cpus=2, programs=(), patience=600):
        home, is_arm = kernel_home(kernel), kernel == "arm64"
        self.patience = patience
        self.scratch = tempfile.TemporaryDirectory()
        self.work = Path(self.scratch.name)
        self.installed = with_libraries(programs)
        self.make_initrd(home, is_arm)
        with open(self.work / "disk", "w") as disk:
            disk.truncate(DISK_BYTES)

        if is_arm:
            machine = "-M virt -cpu cortex-a72 -serial file:console -device pci-serial,chardev=control"
            ports = "console=ttyAMA0 control_port=/dev/ttyS0"
        else:
            # On a newer model the guest copies memory a byte at a time, which is slow to emulate.
            machine = "-cpu Nehalem -serial file:console -serial chardev:control"
            ports = "console=ttyS0 control_port=/dev/ttyS1"
        flags = f"""-accel tcg,thread=single -icount {CLOCK} -smp {cpus} -m 2G -nodefaults -display none -no-reboot
            -chardev stdio,id=control,signal=off -drive file=disk,format=raw,if=virtio,cache=unsafe -initrd initrd"""
        boot = "-kernel", max(home.glob("boot/vmlinuz*"))
        boot += "-append", f"{ports} quiet panic=-1 mitigations=off cryptomgr.notests tsc=reliable init_on_alloc=0"
        command = "setpriv", "--pdeathsig", "KILL", *emulator(is_arm), *machine.split(), *flags.split(), *boot
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        # A process group with a stopped member gets SIGHUP when its shell exits, so it has one of its own.
        self.qemu = subprocess.Popen(command, cwd=self.work, process_group=0, **pipes)
        try:
            self.await_answer()
        except BaseException:
            self.close()
            raise

    def make_initrd(self, home, is_arm):
        root = self.work / "root"
        for name in "bin", "dev", "lib", "modules", "proc", "sys":
            (root / name).mkdir(parents=True)
        files = {"init": TOOLS / "guest-init", "bin/busybox": (home if is_arm else Path("/")) / "bin/busybox"}
        if is_arm:
            files |= {f"lib/{path.name}": path for path in home.glob("**/lib/aarch64-linux-gnu/*.so*") if path.exists()}
        for name, source in (files | self.installed).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, root / name)
        modules = {path.name.partition(".")[0]: path for path in home.rglob("virtio*.ko*")}
        for number, path in enumerate(filter(None, map(modules.get, DISK_MODULES))):
            unpack = lzma.decompress if path.suffix == ".xz" else bytes
            (root / f"modules/{number}.ko").write_bytes(unpack(path.read_bytes()))
        subprocess.run("find . | cpio -o -H newc --quiet >../initrd", shell=True, cwd=root, check=True)
        shutil.rmtree(root)

    def await_answer(self):
        """Leaves the emulator stopped, since it would keep a core busy with skipping idle time."""
        answer = b""
        while not answer.endswith(b"\n"):
            byte = select.select([self.qemu.stdout], [], [], self.patience)[0] and self.qemu.stdout.read(1)
            if not byte:
                console = (self.work / "console").read_text(errors="replace")
                raise GuestError(f"The guest did not finish. Its console ended with:\n{console[-3000:]}")
            answer += byte
        self.qemu.send_signal(signal.SIGSTOP)
        return answer

    def run(self, script, results, programs=(), directories=()):
        """Returns the status and the output. Programs go to /bin, directories to /opt, and /out to `results`."""
        files = with_libraries(programs)
        with open(self.work / "disk", "r+b") as disk, tarfile.open(fileobj=disk, mode="w") as archive:
            for name, source in files.items():
                if name.startswith("bin/") or name not in self.installed:
                    archive.add(source.resolve(), name)
            for directory in directories:
                archive.add(directory, f"opt/{Path(directory).name}")
            entry = tarfile.TarInfo("command")
            entry.size = len(script.encode()) + 1
            archive.addfile(entry, io.BytesIO(script.encode() + b"\n"))
        self.installed |= files

        self.qemu.stdin.write(b"%d\n" % (archive.offset // (1 << 20) + 2))
        self.qemu.send_signal(signal.SIGCONT)
        status = int(self.await_answer())
        subprocess.run(["tar", "-xm", "--no-same-owner", "-C", results, "-f", self.work / "disk"], check=True)
        output = Path(results, ".output").read_text(errors="replace")
        Path(results, ".output").unlink()
        return status, output

    def close(self):
        if self.qemu.returncode is None:
            self.qemu.kill()
            self.qemu.communicate()
        self.scratch.cleanup()
