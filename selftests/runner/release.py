# SPDX-License-Identifier: GPL-2.0-only
"""Builds the first release from git history, to test that it still works."""

import dataclasses
import shutil
import subprocess

import jobs
import vm

COMMIT = "e909940"


def has_history() -> bool:
    command = ["git", "-C", str(vm.TOP), "cat-file", "-e", f"{COMMIT}^{{commit}}"]
    return not subprocess.call(command, stderr=subprocess.DEVNULL)


def run(kernel: vm.Kernel, guest: vm.Guest, show: jobs.Show) -> jobs.Score:
    if not has_history():
        why = f"this source tree has no git history with release {COMMIT}"
        show(f"skipped: {why}")
        return jobs.Score(skipped=[f"release: {why}"])
    tree = vm.BUILD / "release" / kernel.arch
    shutil.rmtree(tree, ignore_errors=True)
    tree.mkdir(parents=True)
    for command in (
        ["selftests/vm/release.sh", COMMIT, str(tree), vm.CROSS[kernel.arch]],
        kernel.make_command(tree),
    ):
        if problems := jobs.run_here(command, show).problems:
            return jobs.Score(failed=problems)
    shutil.copy(tree / "sframe_unwind.ko", tree / "release")
    with_release = dataclasses.replace(guest, extra=tree / "release")
    return jobs.guest_job(kernel, ["release"], with_release).run(show)


def job(kernel: vm.Kernel, guest: vm.Guest) -> jobs.Job:
    return jobs.Job(
        str(kernel), "release", lambda show: run(kernel, guest, show), kernel, guest
    )
