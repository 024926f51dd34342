# SPDX-License-Identifier: GPL-2.0-only
"""Which jobs each make target runs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import host_demo
import jobs
import lint
import packages
import release
import vm
from vm import Clock, Guest, Kernel

Wanted = Callable[[str, str], bool]

ARCHES = ("arm64", "x86_64")
MAIN = ARM64, X86_64 = [Kernel("6.12", arch) for arch in ARCHES]
# Most of the guest tests rely on deferral, which these lack.
OLDEST = [Kernel("5.10", arch) for arch in ARCHES]
NEWEST = [Kernel("newest", arch) for arch in ARCHES]
LONG_TERM = [Kernel("6.1", arch) for arch in ARCHES]
KCFI = Kernel("kcfi", "x86_64")
MATRIX = [
    *(Kernel("6.12-rt", arch) for arch in ARCHES),
    *LONG_TERM,
    *NEWEST,
    Kernel("6.12-16k", "arm64"),
    KCFI,
    *MAIN,
]
MAINLINE = [Kernel("6.12", arch, mainline_exports=True) for arch in ARCHES]
DEBUG = [Kernel("debug", arch) for arch in ARCHES]
KCSAN = Kernel("kcsan", "x86_64")

# The module runs with its default time-outs in these two.
ONE_CPU = Guest(cpus=1, clock=Clock.INSTRUCTIONS)
TWO_CPUS = Guest(cpus=2, clock=Clock.INSTRUCTIONS)
WITH_IBT = Guest(cpus=1, clock=Clock.INSTRUCTIONS, in_bochs=True)
WITH_RUNTIMES = Guest(cpus=2, clock=Clock.INSTRUCTIONS, runtimes=True)
PARALLEL = vm.ORDINARY

GUEST_TESTS = (
    *("stock", "consumers", "frames", "basics", "files", "library", "deferral"),
    *("loading", "hooks", "doctor", "full-size"),
    # These test code that is the same on both architectures.
    *("limits", "activation", "tables", "commands", "isolation", "waiting"),
    *("full-limits", "explain"),
)
# With longer time-outs, these would wait out each file that they make stall.
STALLING_TESTS = ("stalls", "cache")
# These take hundreds of samples a second. In real time, an emulated debug kernel
# would do little else.
TIMER_TESTS = ("stock", "consumers", "doctor", "tables", "waiting", "explain")
# These count instructions or rely on the default time-outs, and need only x86-64.
COUNTED_TESTS = (
    ("control", "copies", "digests"),
    ("bystanders", "containers"),
    ("sharing", "scale"),
)
NATIVE_TESTS = (
    *("steps", "converter", "assemblers", "commands"),
    *("manual", "unit", "layers"),
)
REFUSED = {
    "CONFIG_UPROBES=": "needs CONFIG_UPROBES",
    "CONFIG_LTO_CLANG_FULL=y": "with CONFIG_LTO_CLANG_FULL",
    "CONFIG_LTO_CLANG_THIN=y CONFIG_AUTOFDO_CLANG=y": "with CONFIG_AUTOFDO_CLANG",
}


def names_in(directory: str, pattern: str) -> list[str]:
    return sorted(path.stem for path in (vm.TOP / directory).glob(pattern))


def fuzz_job(group: str, name: str, *arguments: str) -> jobs.Job:
    return jobs.command_job(group, name, ["selftests/fuzz/run.sh", name, *arguments])


def inspect_job(kernel: Kernel) -> jobs.Job:
    command = ["selftests/native/inspect-module", str(kernel.out / "sframe_unwind.ko")]
    return jobs.command_job(str(kernel), "inspect", command, kernel)


def compile_each_series(show: jobs.Show) -> jobs.Score:
    score = jobs.Score()
    for path in sorted((vm.CACHE / "series").iterdir()):
        series, arch = path.name.split("-")
        kernel = Kernel(f"series/{series}", arch)
        command = kernel.build_commands()[0]
        score.add(jobs.command_job("", kernel.release, command).run(show))
    return score


def refusal_job(kernel: Kernel) -> jobs.Job:
    """The build stops at once, and names the option that is the trouble."""

    def run(show: jobs.Show) -> jobs.Score:
        score = jobs.Score()
        for options, message in REFUSED.items():
            command = kernel.make_command(kernel.out, *options.split())
            output = jobs.run_here(command, lambda _: None).output
            ours = [line for line in output.splitlines() if not line.startswith("make")]
            named = len(ours) == 1 and message in ours[0]
            show(f"ok {options}" if named else f"not ok {options}: {output}")
            score.add(jobs.Score(passed=1) if named else jobs.Score(failed=[options]))
        return score

    return jobs.Job(str(kernel), "refused options", run, kernel)


class Plan:
    """Each public method is a make target. Slow jobs come first, to end together."""

    def __init__(self, wanted: Wanted) -> None:
        self.wanted = wanted

    def _boot(
        self, kernels: Sequence[Kernel], scripts: Sequence[str], guest: Guest
    ) -> Iterator[jobs.Job]:
        """On each kernel, the scripts share one boot, and so sframed's cache."""
        for kernel in kernels:
            if chosen := [name for name in scripts if self.wanted(str(kernel), name)]:
                yield jobs.guest_job(kernel, chosen, guest)

    def _only(self, *candidates: jobs.Job) -> Iterator[jobs.Job]:
        return (job for job in candidates if self.wanted(job.group, job.name))

    def _other_kernels(self, kernels: Sequence[Kernel]) -> Iterator[jobs.Job]:
        yield from self._boot(kernels, ["smoke"], TWO_CPUS)
        yield from self._only(*map(inspect_job, kernels))
        yield from self._only(*map(refusal_job, kernels))

    def _x86_64_only(self, kernels: Sequence[Kernel]) -> Iterator[jobs.Job]:
        kernels = [kernel for kernel in kernels if kernel.arch == "x86_64"]
        for scripts in COUNTED_TESTS:
            yield from self._boot(kernels, scripts, ONE_CPU)
        yield from self._boot(kernels, ["pmu"], PARALLEL)

    def _checked_stress(self) -> Iterator[jobs.Job]:
        yield from self._boot([*DEBUG, KCSAN], ["checked-stress"], PARALLEL)

    def lint(self) -> Iterator[jobs.Job]:
        return self._only(*lint.lint_jobs(MAIN))

    def test(self) -> Iterator[jobs.Job]:
        yield from self._boot([X86_64], ["stock", "consumers", "frames"], ONE_CPU)
        yield from self._boot([ARM64], ["stock", "frames"], ONE_CPU)
        yield from self._boot([X86_64], ["basics", "limits", "activation"], ONE_CPU)
        yield from self._boot([X86_64], ["explain"], ONE_CPU)
        yield from self._boot([X86_64], ["deferral"], TWO_CPUS)
        yield from self._boot([X86_64], ["java-short", "names-short"], WITH_RUNTIMES)
        yield from self._only(*map(jobs.native_job, NATIVE_TESTS))
        yield from self._only(*map(inspect_job, MAIN))
        yield from self.lint()

    def test_all(self) -> Iterator[jobs.Job]:
        yield from self.test()
        for kernel, scripts in (
            (ARM64, ["basics", "consumers", "files", "library", "doctor", "full-size"]),
            (X86_64, ["waiting", "stalls", "cache", "tables"]),
            (ARM64, ["explain"]),
            (X86_64, ["files", "library", "commands", "doctor", "isolation"]),
            (X86_64, ["full-limits", "full-size"]),
        ):
            yield from self._boot([kernel], scripts, ONE_CPU)
        yield from self._x86_64_only([X86_64])
        yield from self._only(release.job(X86_64, ONE_CPU))
        yield from self._boot(MAIN, ["deferral", "loading", "hooks"], PARALLEL)
        yield from self._other_kernels([*OLDEST, *LONG_TERM, *NEWEST])

    def test_wide(self) -> Iterator[jobs.Job]:
        for script in names_in("selftests/wide", "*.sh"):
            # That one keeps the default time-outs while it converts large compilers.
            guest = TWO_CPUS if script == "side_by_side" else PARALLEL
            yield from self._boot(MAIN, [script], replace(guest, wide=True))

    def test_runtimes(self) -> Iterator[jobs.Job]:
        for script in ("java", "others", "steps"):
            yield from self._boot(MAIN, [script], WITH_RUNTIMES)
        yield from self._boot(MAIN, ["java-names"], WITH_RUNTIMES)
        for kernel in MAIN:
            other = vm.CACHE / f"python-{kernel.arch}"
            guest = replace(WITH_RUNTIMES, extra=other)
            for job in self._boot([kernel], ["python-names", "perf-maps"], guest):
                yield replace(job, parts=[*job.parts, other.name])
        for kernel in MAIN:
            nginx = vm.CACHE / f"nginx-{kernel.arch}"
            guest = replace(WITH_RUNTIMES, extra=nginx)
            for job in self._boot([kernel], ["explain-machine"], guest):
                yield replace(job, parts=[*job.parts, nginx.name])
        source = vm.CACHE / "java-source"
        for job in self._boot(MAIN, ["javac"], replace(WITH_RUNTIMES, extra=source)):
            yield replace(job, parts=[*job.parts, source.name])
        yield from self._only(jobs.native_job("runtimes"))

    def test_matrix(self) -> Iterator[jobs.Job]:
        yield from self._boot(MATRIX, GUEST_TESTS, PARALLEL)
        yield from self._boot(MATRIX, STALLING_TESTS, ONE_CPU)
        yield from self._x86_64_only(MATRIX)
        yield from self._boot([X86_64, Kernel("newest", "x86_64")], ["ibt"], WITH_IBT)
        yield from self._other_kernels(OLDEST)
        yield from self._boot(MAINLINE, ["smoke"], PARALLEL)
        yield from self._only(*map(inspect_job, MATRIX + MAINLINE))
        yield from self._only(
            jobs.Job("series", "compile", compile_each_series, parts=["series"])
        )

    def test_steps(self) -> Iterator[jobs.Job]:
        yield from self._only(jobs.native_job("steps-long"))
        yield from self._boot(MAIN, ["steps-long"], PARALLEL)

    def test_packages(self) -> Iterator[jobs.Job]:
        return self._only(packages.job(), host_demo.job(ONE_CPU))

    def test_debug(self) -> Iterator[jobs.Job]:
        yield from self._boot(DEBUG, ["stress"], Guest(cpus=4))
        yield from self._checked_stress()
        others = [name for name in GUEST_TESTS if name not in TIMER_TESTS]
        yield from self._boot(DEBUG, ["faults", *others], PARALLEL)
        yield from self._boot(DEBUG, [*TIMER_TESTS, *STALLING_TESTS], ONE_CPU)
        yield from self._x86_64_only(DEBUG)

    def stress(self) -> Iterator[jobs.Job]:
        yield from self._boot(DEBUG, ["stress"], Guest(cpus=4))
        yield from self._checked_stress()
        yield from self._boot([X86_64], ["checked-stress"], PARALLEL)
        yield from self._boot(MAIN, ["reload"], PARALLEL)

    def fuzz(self) -> Iterator[jobs.Job]:
        for name in names_in("selftests/fuzz", "*.c"):
            yield from self._only(fuzz_job("fuzz", name, str(60 * jobs.MINUTES)))

    def coverage(self) -> Iterator[jobs.Job]:
        return self._only(fuzz_job("coverage", "coverage"))
