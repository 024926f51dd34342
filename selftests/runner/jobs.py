# SPDX-License-Identifier: GPL-2.0-only
"""Runs test jobs side by side, and keeps the score."""

import os
import re
import shlex
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import bochs
import vm

Show = Callable[[str], None]
SCRIPT_START = re.compile(r"^# selftests: \w+: (.*)\.sh$", re.MULTILINE)
GUEST_TIMEOUT = 1600
LONG_JOB_FACTOR = 4
KVM_SPEED = 10  # roughly, against a guest that runs an instruction a nanosecond
RELOAD_SECONDS = 10000  # a round in a storm takes up to 10 s of an emulator's core
AT_ONCE = int(os.environ.get("SFU_JOBS", min(os.process_cpu_count() or 1, 4)))
MINUTES = int(os.environ.get("SFU_MINUTES", "30"))  # of stress, or of each fuzzer


@dataclass
class Score:
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def add(self, other: "Score", prefix: str = "") -> None:
        self.passed += other.passed
        self.failed += [prefix + name for name in other.failed]
        self.skipped += [prefix + name for name in other.skipped]

    def __str__(self) -> str:
        skipped = f", {len(self.skipped)} skipped" if self.skipped else ""
        return f"{self.passed} passed, {len(self.failed)} failed{skipped}"


@dataclass
class Job:
    group: str
    name: str
    run: Callable[[Show], Score]
    kernel: vm.Kernel | None = None  # for which the module must be built first
    guest: vm.Guest | None = None
    parts: Sequence[str] = ()  # of the cache, besides the usual and the kernel's

    @property
    def alone(self) -> bool:
        """A debug kernel that gets too little of the host only serves its ticks."""
        return bool(self.guest and self.guest.cpus > vm.ORDINARY.cpus)


def score_ktap(outcome: vm.Outcome) -> Score:
    """Counts the cases inside the kselftest runner's report."""
    score = Score()
    _, *parts = SCRIPT_START.split(outcome.output)
    cases = [
        (result, f"{script}: {name}")
        for script, report in zip(parts[::2], parts[1::2], strict=True)
        for result, name in re.findall(r"^# (ok|not ok) \d+ (.*)", report, re.MULTILINE)
    ]
    for result, name in cases:
        if result == "not ok":
            score.failed.append(name)
        elif "# SKIP" in name:
            score.skipped.append(name.replace("# SKIP", "").strip())
        else:
            score.passed += 1
    if score.failed:
        # A failed case explains the exit status, but no oops or hang.
        score.failed += [p for p in outcome.problems if " exited with " not in p[:80]]
    else:
        score.failed += outcome.problems
        verdicts = re.findall(r"^(ok|not ok) \d+ ", outcome.output, re.MULTILINE)
        if not cases or set(verdicts) != {"ok"}:
            score.failed.append("the test did not finish")
    return score


def run_here(command: list[str], show: Show) -> vm.Outcome:
    outcome = vm.Outcome()
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        assert process.stdout
        for line in process.stdout:
            outcome.output += line
            show(line.rstrip("\n"))
    if process.returncode:
        outcome.problems.append(f"{command[0]} exited with {process.returncode}")
    return outcome


def command_job(
    group: str, name: str, command: list[str], kernel: vm.Kernel | None = None
) -> Job:
    def run(show: Show) -> Score:
        problems = run_here(command, show).problems
        show(("not ok " if problems else "ok ") + name)
        return Score(failed=[f"{name}: {problems[0]}"]) if problems else Score(passed=1)

    return Job(group, name, run, kernel)


def native_job(test: str) -> Job:
    runner = vm.BUILD / "x86_64/install/run_kselftest.sh"
    command = ["timeout", str(GUEST_TIMEOUT), str(runner), "-t", f"native:{test}.sh"]
    return Job(
        "native",
        test,
        lambda show: score_ktap(run_here(command, show)),
        parts=[vm.RUNTIMES] * (test == "runtimes"),
    )


def guest_job(
    kernel: vm.Kernel, scripts: Sequence[str], guest: vm.Guest = vm.ORDINARY
) -> Job:
    """The scripts share one boot."""
    suite = "wide" if guest.wide else "runtimes" if guest.runtimes else "guest"

    def run(show: Show) -> Score:
        job = f"export SFU_MINUTES={MINUTES}\n"
        for name in ("SFU_CHECKS", "SFU_ALONE"):
            job += f"export {name}={shlex.quote(os.environ.get(name, ''))}\n"
        if vm.uses_kvm(kernel, guest):
            job += f"export SFU_SPEED={KVM_SPEED}\n"
        elif guest.clock == vm.Clock.HOST:
            job += "export SFU_REAL_TIME=1\n"
        job += "./run_kselftest.sh"
        job += "".join(f" -t {suite}:{name}.sh" for name in scripts)
        slow = kernel.checked or guest.disk or len(scripts) > 1
        timeout = GUEST_TIMEOUT * (LONG_JOB_FACTOR if slow else 1)
        timeout *= len(scripts) if kernel.checked else 1
        timeout += 60 * MINUTES * sum(name.endswith("stress") for name in scripts)
        timeout += RELOAD_SECONDS * ("reload" in scripts)
        outcome = vm.run(kernel, job, timeout, show, guest)
        for problem in outcome.problems:
            show(problem)
        return score_ktap(outcome)

    parts = [bochs.PART] * guest.in_bochs
    parts += [vm.RUNTIMES, f"runtimes-guest-{kernel.arch}"] * guest.runtimes
    return Job(str(kernel), ",".join(scripts), run, kernel, guest, parts)


def run_job(job: Job) -> Score:
    name = job.name

    def show(line: str) -> None:
        nonlocal name
        if script := SCRIPT_START.fullmatch(line):
            name = script[1]
        elif not re.fullmatch(
            r"(# )?(TAP version.*|1\.\.\d+|(# )?Totals.*|timeout set.*)", line
        ):
            print(f"[{job.group} {name}] {line.removeprefix('# ')}", flush=True)

    start = time.monotonic()
    score = job.run(show)
    name = job.name
    show(f"finished in {time.monotonic() - start:.0f} s")
    return score


def run_all(jobs: Iterable[Job]) -> bool:
    jobs = sorted(jobs, key=lambda job: not job.alone)
    groups = {job.group: Score() for job in jobs}
    total = Score()
    scores = [run_job(job) for job in jobs if job.alone]
    # Guests often sit idle, so the other jobs run beside them, in a smaller pool.
    beside = max(AT_ONCE - any(job.guest for job in jobs), 1)
    with ThreadPoolExecutor(AT_ONCE) as guests, ThreadPoolExecutor(beside) as others:
        running = [
            (guests if job.guest else others).submit(run_job, job)
            for job in jobs[len(scores) :]
        ]
    scores += [future.result() for future in running]
    for job, score in zip(jobs, scores, strict=True):
        groups[job.group].add(score)
        total.add(score, f"{job.group} ")

    print()
    for name in total.skipped:
        print("skipped:", name)
    for name in total.failed:
        print("FAILED:", name.splitlines()[0])
    print(f"\n{'':28} passed  failed  skipped")
    for group, score in groups.items():
        print(
            f"{group:28} {score.passed:6} {len(score.failed):7} {len(score.skipped):8}"
        )
    print(f"\n{total}")
    return total.passed > 0 and not total.failed
