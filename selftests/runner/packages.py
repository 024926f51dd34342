# SPDX-License-Identifier: GPL-2.0-only
"""The packages, from a clone to a guest with systemd, over three boots."""

import subprocess

import jobs
import vm

FIRST, SECOND = vm.Kernel("systemd", "x86_64"), vm.Kernel("second", "x86_64")
PARTS = [FIRST.part, SECOND.part, "kernel-6.12-x86_64"]
BOOTS = (
    (FIRST, "package-install"),
    (FIRST, "package-reboot"),
    (SECOND, "package-purge"),
)


def run(show: jobs.Show) -> jobs.Score:
    score = jobs.native_job("packages").run(show)
    if score.failed:
        return score
    disk = vm.BUILD / "packages/disk.img"
    subprocess.run(["cp", FIRST.root / "disk.img", disk], check=True)
    for kernel, test in BOOTS:
        score.add(jobs.guest_job(kernel, [test], vm.Guest(disk=disk)).run(show))
    disk.unlink()
    return score


def job() -> jobs.Job:
    return jobs.Job("packages", "x86_64", run, guest=vm.ORDINARY)
