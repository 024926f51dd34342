# SPDX-License-Identifier: GPL-2.0-only
"""Boots a guest in Bochs, which emulates indirect branch tracking. QEMU does not."""

import os
import shutil
import subprocess
from pathlib import Path

PART = "bochs"
ROOT = Path("/cache") / PART
LIBRARIES = ROOT / "usr/lib/x86_64-linux-gnu"
ENVIRONMENT = [
    "env",
    f"LD_LIBRARY_PATH={LIBRARIES}",
    f"LTDL_LIBRARY_PATH={LIBRARIES}/bochs/plugins",
    "TERM=vt100",
]
DRIVERS = ["ata_piix", "sd_mod", "crc32c_generic", "ext4"]
# Bochs has no virtio. A triple fault, unlike a reset, makes it exit.
KERNEL_OPTIONS = "disks=/dev/sd port=/dev/ttyS1 reboot=t"
CYLINDER = 16 * 63 * 512
CONFIGURATION = """
cpu: model=tigerlake, ips=500000000, reset_on_triple_fault=0
memory: guest=2048, host=2048
romimage: file={root}/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file={root}/usr/share/vgabios/vgabios.bin
display_library: term
ata0-master: type=disk, path={work}/disk.img, mode=volatile
ata0-slave: type=disk, path={payload}, mode=flat
ata1: enabled=1, ioaddr1=0x170, ioaddr2=0x370, irq=15
ata1-master: type=cdrom, path={work}/boot.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev={work}/console
com2: enabled=1, mode=file, dev=/dev/fd/3
sound: driver=dummy
log: {work}/bochs.log
"""


def make_cd(image: Path, initramfs: Path, command_line: str, work: Path) -> None:
    tree = work / "cd"
    tree.mkdir()
    shutil.copy(ROOT / "usr/lib/ISOLINUX/isolinux.bin", tree)
    shutil.copy(ROOT / "usr/lib/syslinux/modules/bios/ldlinux.c32", tree)
    shutil.copy(image, tree / "vmlinuz")
    shutil.copy(initramfs, tree / "initrd")
    (tree / "isolinux.cfg").write_text(
        f"default vmlinuz initrd=initrd {command_line} {KERNEL_OPTIONS}\n"
    )
    subprocess.run(
        [
            *(*ENVIRONMENT, f"{ROOT}/usr/bin/xorrisofs", "-quiet", "-no-emul-boot"),
            *("-b", "isolinux.bin", "-boot-load-size", "4", "-boot-info-table"),
            *("-o", work / "boot.iso", tree),
        ],
        check=True,
        stderr=subprocess.DEVNULL,
    )


def command(disk: Path, payload: Path, work: Path) -> list[str]:
    """After make_cd(). The command prints what the guest writes to its port."""
    # Bochs puts a lock file beside each disk.
    (work / "disk.img").symlink_to(disk)
    os.truncate(payload, (payload.stat().st_size // CYLINDER + 1) * CYLINDER)
    (work / "bochsrc").write_text(
        CONFIGURATION.format(root=ROOT, work=work, payload=payload)
    )
    bochs = " ".join([*ENVIRONMENT, f"{ROOT}/usr/bin/bochs-bin -q -f {work}/bochsrc"])
    # It needs a terminal for its screen, and it fails even when it is switched off.
    return ["sh", "-c", f"exec script -qc '{bochs}' /dev/null 3>&1 >{work}/screen"]
