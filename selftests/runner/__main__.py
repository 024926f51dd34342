# SPDX-License-Identifier: GPL-2.0-only
"""runner [--needs] TARGET [PATTERN]: does a make target's work in the build root.

PATTERN selects jobs by "GROUP NAME", as in "6.12-arm64 frames". With --needs,
prints the parts of the cache that the target uses instead.
"""

import re
import subprocess
import sys

import bench
import jobs
import lint
import vm
from vm import Kernel

ARCHES = ("arm64", "x86_64")
# Slowest first, so that the two at a time finish together.
GUEST_TESTS = ("demand", "consumers", "deferral", "basics", "stock", "files", "frames")
NATIVE_TESTS = ("steps", "converter", "assemblers", "commands", "unit")
MAIN = [Kernel("6.12", arch) for arch in ARCHES]
OLDEST_AND_NEWEST = [
    Kernel(name, arch) for name in ("6.1", "newest") for arch in ARCHES
]
MATRIX = [
    *MAIN,
    *OLDEST_AND_NEWEST,
    *(Kernel("6.12-rt", arch) for arch in ARCHES),
    Kernel("6.12-16k", "arm64"),
]
MAINLINE = [Kernel("6.12", arch, mainline_exports=True) for arch in ARCHES]


def compile_job(kernel: Kernel) -> jobs.Job:
    command = ["selftests/native/inspect-module", str(kernel.out / "sframe_unwind.ko")]
    return jobs.command_job(str(kernel), "inspect", command)


def plan(target: str) -> list[tuple[Kernel | None, jobs.Job]]:
    def in_guests(
        kernels: list[Kernel], tests: tuple[str, ...]
    ) -> list[tuple[Kernel | None, jobs.Job]]:
        return [(k, jobs.guest_job(k, test)) for test in tests for k in kernels]

    linters = [(MAIN[1], job) for job in lint.lint_jobs(MAIN)]
    if target == "lint":
        return [*linters]
    if target == "test":
        return [
            *in_guests(MAIN, GUEST_TESTS),
            *in_guests(OLDEST_AND_NEWEST, ("smoke",)),
            *((None, jobs.native_job(test)) for test in NATIVE_TESTS),
            *((k, compile_job(k)) for k in MAIN + OLDEST_AND_NEWEST),
            *linters,
        ]
    if target == "test-matrix":
        return [
            *in_guests(MATRIX, GUEST_TESTS),
            *in_guests(MATRIX + MAINLINE, ("smoke",)),
            *((k, compile_job(k)) for k in MATRIX + MAINLINE),
        ]
    assert target == "test-steps"
    return [(None, jobs.native_job("steps-long")), *in_guests(MAIN, ("steps-long",))]


def build(kernels: list[Kernel], arches: set[str], goal: str, sanitized: bool) -> None:
    make = ["make", "-s", "-j2", "-f", "selftests/Makefile"]
    steps = [(f"tests for {a}", [[*make, f"ARCH={a}", goal]]) for a in arches]
    steps += [("sanitized tests", [[*make, "SANITIZE=1", "sanitized"]])] * sanitized
    steps += [(f"the module for {k}", k.build_commands()) for k in kernels]
    for title, commands in steps:
        print("building", title, flush=True)
        for command in commands:
            if subprocess.run(command, check=False).returncode:
                sys.exit(f"could not build {title}\n0 passed, 1 failed")


def demo(kernel: Kernel) -> bool:
    outcome = vm.run(kernel, "demo/demo.sh", 1200, lambda s: print(s, flush=True))
    print(*outcome.problems, sep="\n", end="")
    return not outcome.problems


def main(arguments: list[str]) -> bool:
    needs = arguments[0] == "--needs"
    target, *pattern = arguments[needs:]
    chosen: list[jobs.Job] = []
    kernels = {"bench": MAIN, "demo": MAIN[1:], "format": []}.get(target)
    if kernels is None:
        selected = [
            (kernel, job)
            for kernel, job in plan(target)
            if re.search(" ".join(pattern), f"{job.group} {job.name}")
        ]
        chosen = [job for _, job in selected]
        kernels = list(dict.fromkeys(k for k, _ in selected if k))
    native = any(job.group == "native" for job in chosen)
    arches = set(ARCHES) if native else {kernel.arch for kernel in kernels}

    if needs:
        parts = ["source", *(f"guest-{arch}" for arch in sorted(arches))]
        parts += ["binutils"] * (target not in ("demo", "bench"))
        print(*parts, *dict.fromkeys(kernel.part for kernel in kernels), sep="\n")
        return True
    if target == "format":
        return lint.reformat()
    if target != "lint":
        build(kernels, arches, "benchmarks" if target == "bench" else "install", native)
    if target == "demo":
        return demo(kernels[0])
    if target == "bench":
        return bench.run(kernels, " ".join(pattern))
    return jobs.run_all(chosen)


sys.exit(not main(sys.argv[1:]))
