# SPDX-License-Identifier: GPL-2.0-only
"""Boots a kernel as a PC with Secure Boot does: OVMF, shim, and then GRUB."""

import shutil
import subprocess
import time
from pathlib import Path

PART = "firmware"
ROOT = Path("/cache") / PART
PACKAGES = ROOT / "enrolment/debs"
# With Microsoft's keys enrolled, as a PC is sold.
FACTORY_VARIABLES = ROOT / "usr/share/OVMF/OVMF_VARS_4M.ms.fd"
CODE = ROOT / "usr/share/OVMF/OVMF_CODE_4M.secboot.fd"
LOADERS = {
    "BOOTX64.EFI": "shim/shimx64.efi.signed",
    "mmx64.efi": "shim/mmx64.efi.signed",
    "grubx64.efi": "grub/x86_64-efi-signed/grubx64.efi.signed",
}
DOWN, ENTER = "\x1b[B", "\r"
DIALOGUE_SECONDS = 600


def shim_options(variables: Path, work: Path) -> list[str]:
    """For QEMU, after its other disks. The guest's changes go to `variables`."""
    directory = work / "esp/EFI/BOOT"
    directory.mkdir(parents=True)
    for name, path in LOADERS.items():
        shutil.copy(ROOT / "usr/lib" / path, directory / name)
    return [
        *("-M", "smm=on", "-global", "driver=cfi.pflash01,property=secure,value=on"),
        *("-drive", f"file={CODE},format=raw,if=pflash,readonly=on"),
        *("-drive", f"file={variables},format=raw,if=pflash"),
        *("-drive", f"file=fat:{work}/esp,format=raw,if=virtio,readonly=on"),
    ]


def boot_options(
    variables: Path, image: Path, initramfs: Path, command_line: str, work: Path
) -> list[str]:
    options = shim_options(variables, work)
    shutil.copy(image, work / "esp/vmlinuz")
    shutil.copy(initramfs, work / "esp/initrd")
    (work / "esp/EFI/debian").mkdir()
    (work / "esp/EFI/debian/grub.cfg").write_text(
        f"linux /vmlinuz {command_line}\ninitrd /initrd\nboot\n"
    )
    return options


def confirm_key(machine: list[str], variables: Path, password: str, work: Path) -> str:
    """Answers shim's questions after `mokutil --import`. Says what went wrong."""
    dialogue = (
        ("Press any key", [ENTER]),
        ("Enroll MOK", [DOWN, ENTER]),
        ("View key 0", [DOWN, ENTER]),
        ("Enroll the key(s)?", [DOWN, ENTER]),
        ("Password", [*password, ENTER]),
        ("Reboot", [ENTER]),
    )
    command = [
        *("timeout", "--foreground", str(DIALOGUE_SECONDS), *machine),
        *("-nodefaults", "-display", "none", "-no-reboot", "-m", "1G"),
        *("-serial", "stdio", *shim_options(variables, work)),
    ]
    with subprocess.Popen(
        command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as qemu:
        assert qemu.stdin and qemu.stdout
        for prompt, keys in dialogue:
            screen = b""
            while prompt.encode() not in screen:
                if not (more := qemu.stdout.read(4096)):
                    return f"the firmware never said {prompt!r}: {screen[-1000:]!r}"
                screen += more
            for key in keys:
                # It drops the keys that come while it draws.
                time.sleep(0.5)
                qemu.stdin.write(key.encode())
        qemu.stdout.read()
    return "the firmware did not reboot" if qemu.returncode else ""
