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
import packages
import vm
from vm import Kernel

ARCHES = ("arm64", "x86_64")
# Slowest first, so that the two at a time finish together.
GUEST_TESTS = (
    *("demand", "library", "consumers", "deferral", "basics", "commands"),
    *("safety", "stock", "files", "frames"),
)
# They test code that both architectures share, and arm64 is slower to emulate.
# To stay within half an hour, "make test" runs these only if a pattern asks.
LEFT_TO_MATRIX = {f"6.12-arm64 {test}" for test in ("demand", "commands", "safety")}
NATIVE_TESTS = (
    *("steps", "converter", "assemblers", "commands"),
    *("manual", "unit", "layers"),
)
WIDE_TESTS = sorted(path.stem for path in (vm.TOP / "selftests/wide").glob("*.sh"))
MAIN = [Kernel("6.12", arch) for arch in ARCHES]
OLDEST_AND_NEWEST = [
    Kernel(name, arch) for name in ("6.1", "newest") for arch in ARCHES
]
MATRIX = [
    *(Kernel("6.12-rt", arch) for arch in ARCHES),
    *OLDEST_AND_NEWEST,
    Kernel("6.12-16k", "arm64"),
    *MAIN,
]
MAINLINE = [Kernel("6.12", arch, mainline_exports=True) for arch in ARCHES]
DEBUG = [Kernel("debug", arch) for arch in ARCHES]
FUZZERS = sorted(path.stem for path in (vm.TOP / "selftests/fuzz").glob("*.c"))
VARIANTS = {
    "native": ("sanitize", "sanitized"),
    "fuzz": ("fuzz", "fuzzers"),
    "coverage": ("coverage", "fuzzers"),
}


def fuzz_job(group: str, name: str, *arguments: str) -> jobs.Job:
    return jobs.command_job(group, name, ["selftests/fuzz/run.sh", name, *arguments])


def compile_job(kernel: Kernel) -> jobs.Job:
    command = ["selftests/native/inspect-module", str(kernel.out / "sframe_unwind.ko")]
    return jobs.command_job(str(kernel), "inspect", command)


def compile_each_series(show: jobs.Show) -> jobs.Score:
    score = jobs.Score()
    for path in sorted((vm.CACHE / "series").iterdir()):
        series, arch = path.name.split("-")
        kernel = Kernel(f"series/{series}", arch)
        command = kernel.build_commands()[0]
        score.add(jobs.command_job("", kernel.release, command).run(show))
    return score


def missing_option_job(kernel: Kernel) -> jobs.Job:
    def run(show: jobs.Show) -> jobs.Score:
        output = jobs.run_here(
            kernel.make_command(kernel.out, "CONFIG_UPROBES="), show
        ).output
        ours = [line for line in output.splitlines() if not line.startswith("make")]
        named = len(ours) == 1 and "needs CONFIG_UPROBES" in ours[0]
        return jobs.Score(passed=1) if named else jobs.Score(failed=["not named"])

    return jobs.Job(str(kernel), "missing option", run)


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
            *((k, missing_option_job(k)) for k in OLDEST_AND_NEWEST),
            *linters,
        ]
    if target == "test-matrix":
        return [
            *in_guests(MATRIX, (" ".join(GUEST_TESTS),)),
            *in_guests(MAINLINE, ("smoke",)),
            *((k, compile_job(k)) for k in MATRIX + MAINLINE),
            (None, jobs.Job("series", "compile", compile_each_series)),
        ]
    if target == "test-wide":
        wide = vm.Guest(wide=True)
        return [(k, jobs.guest_job(k, test, wide)) for test in WIDE_TESTS for k in MAIN]
    stress = [(k, jobs.guest_job(k, "stress", vm.Guest(cpus=4))) for k in DEBUG]
    if target == "stress":
        return [*stress, *in_guests(MAIN, ("reload",))]
    if target == "test-debug":
        return [*stress, *in_guests(DEBUG, ("faults", *GUEST_TESTS))]
    if target == "fuzz":
        return [(None, fuzz_job("fuzz", f, str(60 * jobs.MINUTES))) for f in FUZZERS]
    if target == "coverage":
        return [(None, fuzz_job("coverage", "coverage"))]
    if target == "test-packages":
        return [(None, packages.job())]
    assert target == "test-steps"
    return [(None, jobs.native_job("steps-long")), *in_guests(MAIN, ("steps-long",))]


def is_selected(title: str, pattern: str) -> bool:
    return bool(re.search(pattern, title)) if pattern else title not in LEFT_TO_MATRIX


def build(kernels: list[Kernel], arches: set[str], goal: str, groups: set[str]) -> None:
    make = ["make", "-s", "-j2", "-f", "selftests/Makefile"]
    steps = [(f"tests for {a}", [[*make, f"ARCH={a}", goal]]) for a in arches]
    steps += [
        (f"the {variant} variant", [[*make, f"VARIANT={variant}", what]])
        for group, (variant, what) in VARIANTS.items()
        if group in groups
    ]
    steps += [(f"the module for {k}", k.build_commands()) for k in kernels]
    for title, commands in steps:
        print("building", title, flush=True)
        for command in commands:
            if subprocess.run(command, check=False).returncode:
                sys.exit(f"could not build {title}\n0 passed, 1 failed")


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
    kernels = {"bench": MAIN, "demo": MAIN[1:], "format": []}.get(target)
    if kernels is None:
        selected = [
            (kernel, job)
            for kernel, job in plan(target)
            if is_selected(f"{job.group} {job.name}", " ".join(pattern))
        ]
        chosen = [job for _, job in selected]
        kernels = list(dict.fromkeys(k for k, _ in selected if k))
    groups = {job.group for job in chosen}
    arches = set(ARCHES) if groups & {*VARIANTS} else {k.arch for k in kernels}
    arches |= {"x86_64"} if "packages" in groups else set()

    if needs:
        parts = ["source", *(f"guest-{arch}" for arch in sorted(arches))]
        parts += ["binutils"] * (target not in ("demo", "bench"))
        parts += [f"wide-guest-{arch}" for arch in arches if target == "test-wide"]
        parts += ["linux"] * bool({*DEBUG} & {*kernels})
        parts += ["series"] * ("series" in groups)
        parts += packages.PARTS * ("packages" in groups)
        print(*parts, *dict.fromkeys(kernel.part for kernel in kernels), sep="\n")
        return True
    if target == "format":
        return lint.reformat()
    if target != "lint":
        goal = {"bench": "benchmarks", "test-wide": "wide"}.get(target, "install")
        build(kernels, arches, goal, groups)
    if target == "demo":
        return demo(kernels[0])
    if target == "bench":
        return bench.run(kernels, " ".join(pattern))
    return jobs.run_all(chosen)


sys.exit(not main(sys.argv[1:]))
