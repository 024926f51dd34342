# SPDX-License-Identifier: GPL-2.0-only
"""The packages, from a clone to a guest with systemd and Secure Boot."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import firmware
import jobs
import vm

FIRST, SECOND = vm.Kernel("systemd", "x86_64"), vm.Kernel("second", "x86_64")
PARTS = [FIRST.part, SECOND.part, firmware.PART, "kernel-6.12-x86_64"]
WORK = vm.BUILD / "packages"
DISK, VARIABLES, FILES = WORK / "disk.img", WORK / "variables.fd", WORK / "files"
PASSWORD = "secret"
LEGACY = vm.Guest(disk=DISK, extra=FILES)
SECURE = vm.Guest(disk=DISK, extra=FILES, efi_variables=VARIABLES)

Step = Callable[[jobs.Show], jobs.Score]


def make_machine(_: jobs.Show) -> jobs.Score:
    subprocess.run(["cp", FIRST.root / "disk.img", DISK], check=True)
    shutil.copy(firmware.FACTORY_VARIABLES, VARIABLES)
    FILES.mkdir()
    (FILES / "password").write_text(PASSWORD + "\n")
    for name, path in {
        "debs": WORK / "debs",
        "second-kernel": SECOND.root / "debs",
        "enrolment": firmware.PACKAGES,
        "packaging.rst": vm.TOP / "Documentation/packaging.rst",
    }.items():
        (FILES / name).symlink_to(path)
    return jobs.Score()


def confirm_key(show: jobs.Show) -> jobs.Score:
    machine = vm.machine_options(FIRST, vm.Guest(cpus=1))
    with tempfile.TemporaryDirectory() as work:
        problem = firmware.confirm_key(machine, VARIABLES, PASSWORD, Path(work))
    show(f"not ok {problem}" if problem else "ok the firmware enrols the key")
    return jobs.Score(failed=[problem]) if problem else jobs.Score(passed=1)


STEPS: list[Step] = [
    jobs.native_job("packages").run,
    make_machine,
    jobs.guest_job(FIRST, ["package-install"], LEGACY).run,
    jobs.guest_job(FIRST, ["package-enrol"], SECURE).run,
    confirm_key,
    jobs.guest_job(FIRST, ["package-reboot"], SECURE).run,
    jobs.guest_job(SECOND, ["package-purge"], SECURE).run,
]


def run(show: jobs.Show) -> jobs.Score:
    score = jobs.Score()
    for step in STEPS:
        score.add(step(show))
        if score.failed:
            return score
    DISK.unlink()
    return score


def job() -> jobs.Job:
    return jobs.Job("packages", "x86_64", run, guest=SECURE, parts=PARTS)
