# SPDX-License-Identifier: GPL-2.0-only
"""runner [--needs] TARGET [PATTERN]: does a make target's work in the build root.

PATTERN selects jobs by "GROUP NAME", as in "6.12-arm64 frames". With --needs,
prints the parts of the cache that the target uses instead.
"""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import bench
import jobs
import lint
import plan
import survey
import vm
from vm import Kernel

MAKE = ["make", "-s", "-j2", "-f", "selftests/Makefile"]
# The targets that are not tests, and the kernels that each needs.
WITHOUT_JOBS = {"bench": plan.MAIN, "demo": [plan.X86_64], "format": [], "survey": []}
VARIANTS = {
    "native": ("sanitize", "sanitized"),
    "fuzz": ("fuzz", "fuzzers"),
    "coverage": ("coverage", "fuzzers"),
}


def build_step(title: str, commands: list[list[str]]) -> None:
    print(f"building {title}\n", end="", flush=True)
    for command in commands:
        if subprocess.run(command, check=False).returncode:
            sys.exit(f"could not build {title}\n0 passed, 1 failed")


def build(
    kernels: list[Kernel], arches: set[str], goals: list[str], groups: set[str]
) -> None:
    steps = {f"tests for {a}": [[*MAKE, f"ARCH={a}", *goals]] for a in arches}
    steps |= {
        f"the {variant} variant": [[*MAKE, f"VARIANT={variant}", what]]
        for group, (variant, what) in VARIANTS.items()
        if group in groups
    }
    steps |= {f"the module for {k}": k.build_commands() for k in kernels}
    # Two at a time, since each has long stretches that use a single core.
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(build_step, steps, steps.values()))
    for arch in {kernel.arch for kernel in kernels}:
        build_step(f"tables for {arch}", [[*MAKE, f"tables-{arch}"]])


def choose_jobs(target: str, pattern: str) -> list[jobs.Job]:
    def wanted(group: str, name: str) -> bool:
        return bool(re.search(pattern, f"{group} {name}"))

    # A pattern may also name what the quick run leaves out.
    method = "test_all" if target == "test" and pattern else target.replace("-", "_")
    return list(getattr(plan.Plan(wanted), method)())


def demo(kernel: Kernel) -> bool:
    with subprocess.Popen(
        "selftests/demo/draw.sh", stdin=subprocess.PIPE, text=True, bufsize=1
    ) as draw:
        outcome = vm.run(
            kernel, "demo/demo.sh", 1200, lambda s: print(s, file=draw.stdin)
        )
    print(*outcome.problems, sep="\n", end="")
    return not outcome.problems and not draw.returncode


def main(arguments: list[str]) -> bool:
    needs = arguments[0] == "--needs"
    target, *pattern = arguments[needs:]
    chosen: list[jobs.Job] = []
    kernels = WITHOUT_JOBS.get(target)
    if kernels is None:
        chosen = choose_jobs(target, " ".join(pattern))
        kernels = list(dict.fromkeys(job.kernel for job in chosen if job.kernel))
    elif target == "bench":
        kernels = bench.kernels_for(kernels, " ".join(pattern))
    groups = {job.group for job in chosen}
    arches = set(plan.ARCHES) if groups & {*VARIANTS} else {k.arch for k in kernels}
    arches |= (
        {"x86_64"} if groups & {"packages", "demo"} or target == "survey" else set()
    )
    own_parts = [part for job in chosen for part in job.parts]
    if target == "bench":
        own_parts = bench.parts_for(kernels, " ".join(pattern))

    if needs:
        parts = ["source", *(f"guest-{arch}" for arch in sorted(arches))]
        parts += ["binutils"] * (target not in ("demo", "bench"))
        parts += [f"wide-guest-{arch}" for arch in arches if target == "test-wide"]
        parts += [f"wide-guest-{arch}" for arch in plan.ARCHES if target == "survey"]
        parts += own_parts
        parts += [part for kernel in kernels for part in kernel.parts]
        print(*dict.fromkeys(parts), sep="\n")
        return True
    if target == "format":
        return lint.reformat()
    if target != "lint":
        goal = {"bench": "benchmarks", "test-wide": "wide"}.get(target, "install")
        build(
            kernels, arches, [goal, *["runtimes"] * (vm.RUNTIMES in own_parts)], groups
        )
    if target == "demo":
        return demo(kernels[0])
    if target == "survey":
        return survey.run()
    if target == "bench":
        return bench.run(kernels, " ".join(pattern))
    return jobs.run_all(chosen)


sys.exit(not main(sys.argv[1:]))
