# SPDX-License-Identifier: GPL-2.0-only
"""Builds the module for a stock kernel, and runs a job in a guest with it."""

import enum
import functools
import lzma
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import bochs
import firmware

TOP = Path("/src")
CACHE = Path("/cache")
BUILD = TOP / "build"
# The part of the cache whose javac compiles the Java fixtures.
RUNTIMES = "runtimes-guest-x86_64"
BACKPORTS = "src/compat/backports.h"
CROSS = {"x86_64": "x86_64-linux-gnu-", "arm64": "aarch64-linux-gnu-"}
DRIVERS = [
    "virtio_pci",
    "virtio_blk",
    "virtio_console",
    "crc32c_generic",
    "ext4",
    "overlay",
    "fuse",
    "loop",
]
KERNEL_TROUBLE = re.compile(
    r"Oops|Kernel panic|WARNING:|BUG:|BUG at|Call [Tt]race:|cut here|"
    r"soft lockup|hard LOCKUP|detected stall|blocked for more than|UBSAN:"
)
# The one harmless report that has a call trace.
OOM_TRACE = re.compile(r"(invoked oom-killer(?:.*\n){1,6}?.*)Call [Tt]race:")
# The kernel has data races of its own, which are none of our business.
KCSAN_REPORT = re.compile(r"^.*BUG: KCSAN:(?:.*\n)+?.*={60}.*\n", re.MULTILINE)
KCSAN_ACCESS = re.compile(r"KCSAN:.*|bytes by .*\n(?:.*\n){2}")
MACHINES = {
    "x86_64": "qemu-system-x86_64 -M q35 -cpu max,-la57",
    "arm64": "qemu-system-aarch64 -M virt,gic-version=3 "
    "-cpu max,pauth-impdef=on,sve=off",
}
KVM_MACHINE = "qemu-system-x86_64 -M q35 -accel kvm -cpu host"
KVM_BOOT_SECONDS = 10


@dataclass(frozen=True)
class Kernel:
    name: str
    arch: str
    mainline_exports: bool = False  # and without the code for runtimes

    def __str__(self) -> str:
        return f"{self.name}-{self.arch}" + "-mainline" * self.mainline_exports

    @property
    def checked(self) -> bool:
        """Whether it watches every access to memory, which makes it slow."""
        return self.name in ("debug", "kcsan")

    @property
    def from_source(self) -> bool:
        return self.checked or self.name == "kcfi"

    @property
    def part(self) -> str:
        stock = not (
            self.from_source or re.match("systemd|second|demo|series/", self.name)
        )
        return "kernel-" * stock + f"{self.name}-{self.arch}"

    @property
    def parts(self) -> list[str]:
        """All that it needs in the cache, in the order in which to make them."""
        sources = ["linux"] * self.from_source
        tools = {"5.10": ["gcc-10"], "newest": [f"perf-{self.arch}"]}
        return [*sources, self.part, *tools.get(self.name, [])]

    @property
    def compiler(self) -> list[str]:
        """For make, unless the headers ask for a compiler that the build root has."""
        return {
            "kcfi": ["LLVM=1"],
            "5.10": [f"CC={CACHE}/gcc-10/usr/bin/{CROSS[self.arch]}gcc-10"],
        }.get(self.name, [])

    @property
    def root(self) -> Path:
        return CACHE / self.part

    @property
    def release(self) -> str:
        return next((self.root / "usr/lib/modules").iterdir()).name

    @property
    def headers(self) -> Path:
        return self.root / f"usr/src/linux-headers-{self.release}"

    @property
    def image(self) -> Path:
        older = self.root / f"boot/vmlinuz-{self.release}"
        newer = self.root / f"usr/lib/modules/{self.release}/vmlinuz"
        return older if older.exists() else newer

    @property
    def out(self) -> Path:
        return BUILD / "kernels" / str(self)

    def make_command(self, directory: Path, *arguments: str) -> list[str]:
        return [
            *("make", "-s", "-j2", "-C", str(self.headers), f"M={directory}"),
            f"ARCH={self.arch}",
            f"CROSS_COMPILE={CROSS[self.arch]}",
            f"KBUILD_OUTPUT={self.headers}",
            "CONFIG_DEBUG_INFO_BTF_MODULES=",
            *self.compiler,
            *["SFU_MAINLINE_EXPORTS=1", "SFU_NO_RUNTIMES=1"] * self.mainline_exports,
            *arguments,
            "modules",
        ]

    def link_sources(self, directory: Path) -> None:
        """Each kernel gets a tree of links, so that its objects stay apart."""
        sources = [TOP / "Kbuild", *(TOP / "selftests/module").iterdir()]
        for pattern in ("src/**/*.[ch]", "src/*/*.mk", "src/*/*.sh", "include/**/*.h"):
            sources += TOP.glob(pattern)
        for link in directory.rglob("*.[ch]"):
            if not link.exists():
                link.unlink()
        for source in sources:
            link = directory / source.relative_to(TOP)
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.is_symlink():
                link.symlink_to(source)

    def build_commands(self) -> list[list[str]]:
        self.link_sources(self.out)
        compat = f"-include {self.out}/sfu_features.h -include {TOP}/{BACKPORTS}"
        return [
            self.make_command(self.out, "W=1", "KCFLAGS=-Werror"),
            self.make_command(
                self.out / "selftests/module", f"KCFLAGS=-std=gnu11 {compat}"
            ),
        ]


class Clock(enum.Enum):
    """What a guest's time follows. With KVM, the first two are real time."""

    # The host's clock, on CPUs that run in parallel. Races need this, but an
    # emulated guest is then too slow for the module's default time-outs.
    HOST = enum.auto()
    # A nanosecond for each instruction, so that the host's load does not matter.
    # While the guest is idle, as it is during disk I/O, the host's clock.
    INSTRUCTIONS = enum.auto()
    # The same, but idle time is skipped and KVM is never used. For benchmarks.
    COUNTING = enum.auto()


@dataclass(frozen=True)
class Guest:
    cpus: int = 2
    clock: Clock = Clock.HOST
    disk: Path | None = None  # one with systemd, which keeps what is written
    wide: bool = False  # with Debian's codecs and runtimes, and with SVE
    runtimes: bool = False  # with Java and the others that generate code
    extra: Path | None = None  # a directory to put beside the tests
    efi_variables: Path | None = None  # to boot with Secure Boot, and these
    in_bochs: bool = False  # one CPU that has IBT, and whose clock counts instructions


ORDINARY = Guest()
ICOUNT = {
    Clock.INSTRUCTIONS: " -icount shift=0",
    Clock.COUNTING: " -icount shift=0,sleep=off",
}


@dataclass
class Outcome:
    output: str = ""
    problems: list[str] = field(default_factory=list)


def driver_files(kernel: Kernel, drivers: list[str]) -> list[Path]:
    """Those that are modules, each after what it needs."""
    modules = kernel.root / "usr/lib/modules" / kernel.release
    if not (modules / "modules.dep.bin").exists():
        subprocess.run(
            ["depmod", "-b", kernel.root, kernel.release],
            check=True,
            stderr=subprocess.DEVNULL,
        )
    listing = subprocess.run(
        ["modprobe", "-qaD", "-d", kernel.root, "-S", kernel.release, *drivers],
        check=False,
        capture_output=True,
        text=True,
    ).stdout
    paths = re.findall(r"^insmod (\S+)", listing, re.MULTILINE)
    return [Path(path) for path in dict.fromkeys(paths)]


def make_initramfs(kernel: Kernel, drivers: list[str], work: Path) -> Path:
    tree = work / "initramfs"
    for name in ("bin", "dev", "drivers", "root"):
        (tree / name).mkdir(parents=True)
    shutil.copy(CACHE / f"guest-{kernel.arch}/root/usr/bin/busybox", tree / "bin")
    shutil.copy(TOP / "selftests/vm/initramfs.sh", tree / "init")
    for number, path in enumerate(driver_files(kernel, drivers)):
        data = path.read_bytes()
        (tree / f"drivers/{number:02}.ko").write_bytes(
            lzma.decompress(data) if path.suffix == ".xz" else data
        )
    subprocess.run(
        "find . | cpio --quiet -o -H newc >../initramfs.cpio",
        shell=True,
        check=True,
        cwd=tree,
    )
    return work / "initramfs.cpio"


def backported_perf(arch: str) -> dict[str, Path]:
    """For the payload. It may need libraries that the guest's own perf does not."""
    root = CACHE / f"perf-{arch}"
    libraries = f"usr/lib/{CROSS[arch].removesuffix('-')}"
    files = {"bin/perf": root / "usr/bin/perf"}
    for path in (root / libraries).glob("lib*.so.*"):
        if not (CACHE / f"guest-{arch}/root" / libraries / path.name).exists():
            files[f"perf-libraries/{path.name}"] = path
    return files


def make_payload(kernel: Kernel, job: str, work: Path, guest: Guest) -> Path:
    def as_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = "root"
        member.mode |= 0o555 if member.mode & 0o100 else 0o444
        return member

    (work / "job.sh").write_text(job)
    files = {
        ".": BUILD / kernel.arch / "install",
        "init.sh": TOP / "selftests/vm/init.sh",
        "job.sh": work / "job.sh",
    }
    if guest.extra:
        files[guest.extra.name] = guest.extra
    if not guest.disk:
        files["sframe_unwind.ko"] = kernel.out / "sframe_unwind.ko"
        files["sfu_test.ko"] = kernel.out / "selftests/module/sfu_test.ko"
    if kernel.name == "newest":
        files |= backported_perf(kernel.arch)
    with tarfile.open(work / "payload.tar", "w", dereference=True) as archive:
        for name, path in files.items():
            archive.add(path, name, filter=as_root)
    return work / "payload.tar"


@functools.cache
def kvm_boots(kernel: Kernel) -> bool:
    """/dev/kvm may open and yet be unable to run a stock kernel, so try one."""
    if kernel.arch != os.uname().machine or os.environ.get("SFU_KVM") == "0":
        return False
    if not re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text()):
        return False
    command = [
        *("timeout", "-s", "KILL", str(KVM_BOOT_SECONDS), *KVM_MACHINE.split()),
        *("-nodefaults", "-display", "none", "-no-reboot", "-m", "512M"),
        *("-kernel", str(kernel.image), "-append", "console=ttyS0 panic=-1"),
        *("-serial", "stdio"),
    ]
    boot = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    return b"Unable to mount root fs" in boot.stdout


def uses_kvm(kernel: Kernel, guest: Guest) -> bool:
    return guest.clock != Clock.COUNTING and not guest.in_bochs and kvm_boots(kernel)


def machine_options(kernel: Kernel, guest: Guest) -> list[str]:
    machine = MACHINES[kernel.arch] + ICOUNT.get(guest.clock, "")
    if uses_kvm(kernel, guest):
        machine = KVM_MACHINE
    elif guest.wide:
        machine = machine.replace("sve=off", "sve256=on")
    return [*machine.split(), "-smp", str(guest.cpus)]


def kernel_command_line(kernel: Kernel, guest: Guest) -> str:
    console = "ttyS0" if kernel.arch == "x86_64" else "ttyAMA0"
    return (
        f"console={console} loglevel=5 oops=panic panic=-1 "
        "softlockup_panic=1 hung_task_panic=1 panic_print=0x41 cryptomgr.notests"
        + " panic_on_warn=1" * (kernel.name != "kcsan")
        + " irqchip.gicv3_pseudo_nmi=1" * (kernel.part == "debug-arm64")
        # These only slow an emulator down, but they are part of what is counted.
        + " mitigations=off init_on_alloc=0" * (guest.clock != Clock.COUNTING)
    )


def stock_disk(kernel: Kernel, guest: Guest) -> Path:
    kind = "wide-" * guest.wide + "runtimes-" * guest.runtimes
    return CACHE / f"{kind}guest-{kernel.arch}" / "disk.img"


def qemu_command(kernel: Kernel, job: str, work: Path, guest: Guest) -> list[str]:
    disk = guest.disk or f"{stock_disk(kernel, guest)},snapshot=on"
    payload = make_payload(kernel, job, work, guest)
    initramfs = make_initramfs(kernel, DRIVERS, work)
    line = kernel_command_line(kernel, guest)
    boot = ["-kernel", str(kernel.image), "-initrd", str(initramfs), "-append", line]
    if variables := guest.efi_variables:
        boot = firmware.boot_options(variables, kernel.image, initramfs, line, work)
    return [
        *machine_options(kernel, guest),
        *("-nodefaults", "-display", "none", "-no-reboot", "-m", "3G"),
        *("-drive", f"file={disk},format=raw,if=virtio"),
        *("-drive", f"file={payload},format=raw,if=virtio"),
        *boot,
        *("-serial", f"file:{work}/console", "-device", "virtio-serial-pci"),
        *("-chardev", "stdio,id=job,signal=off"),
        *("-device", "virtserialport,chardev=job,nr=1"),
    ]


def bochs_command(kernel: Kernel, job: str, work: Path, guest: Guest) -> list[str]:
    initramfs = make_initramfs(kernel, bochs.DRIVERS, work)
    bochs.make_cd(kernel.image, initramfs, kernel_command_line(kernel, guest), work)
    payload = make_payload(kernel, job, work, guest)
    return bochs.command(stock_disk(kernel, guest), payload, work)


def only_our_race(report: re.Match[str]) -> str:
    """Ours: the module made one of the accesses, or called the function that did."""
    accesses = "".join(KCSAN_ACCESS.findall(report[0]))
    return report[0] if "[sframe_unwind]" in accesses else ""


def run(
    kernel: Kernel,
    job: str,
    timeout: int,
    show: Callable[[str], None],
    guest: Guest = ORDINARY,
) -> Outcome:
    """Runs the shell script `job`, and passes each line it prints to `show`."""
    outcome = Outcome()
    status = None
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        emulator = bochs_command if guest.in_bochs else qemu_command
        command = emulator(kernel, job, work, guest)
        with subprocess.Popen(
            ["timeout", "--foreground", str(timeout), *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            errors="replace",
        ) as qemu:
            assert qemu.stdout
            for line in qemu.stdout:
                if verdict := re.fullmatch(r"job exited with (\d+)\n", line):
                    status = int(verdict[1])
                else:
                    outcome.output += line
                    show(line.rstrip("\n"))
        log = work / "console"
        as_logged = log.read_text(errors="replace") if log.exists() else ""

    console = KCSAN_REPORT.sub(only_our_race, OOM_TRACE.sub(r"\1", as_logged))
    if trouble := KERNEL_TROUBLE.search(console):
        (BUILD / f"console-{kernel}.log").write_text(as_logged)
        start = max(console.rfind("\n", 0, trouble.start()), 0)
        outcome.problems.append("the kernel complained:" + console[start:][:8000])
    elif status is None or qemu.returncode:
        outcome.problems.append("the guest hung or died:\n" + console[-4000:])
    elif status:
        outcome.problems.append(f"the job exited with {status}")
    return outcome
