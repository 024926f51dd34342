# SPDX-License-Identifier: GPL-2.0-only
"""Runs "make demo HOST=1" with a guest as the host."""

import dataclasses
import shutil
import subprocess

import jobs
import vm

KERNEL = vm.Kernel("demo", "x86_64")
WORK = vm.BUILD / "host-demo"
TREE, DISK = WORK / "checkout", WORK / "disk.img"


def run(guest: vm.Guest, show: jobs.Show) -> jobs.Score:
    shutil.rmtree(WORK, ignore_errors=True)
    TREE.mkdir(parents=True)
    command = ["selftests/demo/prebuild.sh", str(KERNEL.root), str(TREE)]
    if problems := jobs.run_here(command, show).problems:
        return jobs.Score(failed=problems)
    subprocess.run(["cp", KERNEL.root / "disk.img", DISK], check=True)
    host = dataclasses.replace(guest, disk=DISK, extra=TREE)
    score = jobs.guest_job(KERNEL, ["host-demo"], host).run(show)
    DISK.unlink()
    return score


def job(guest: vm.Guest) -> jobs.Job:
    return jobs.Job(
        "demo", "host", lambda show: run(guest, show), guest=guest, parts=KERNEL.parts
    )
