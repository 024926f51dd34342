# SPDX-License-Identifier: GPL-2.0-only
"""Runs test jobs side by side, and keeps the score."""

import os
import re
import shlex
import subprocess
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import vm

Show = Callable[[str], None]
GUEST_TIMEOUT = 1600
LONG_JOB_FACTOR = 4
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
    alone: bool = False


def score_ktap(outcome: vm.Outcome) -> Score:
    """Counts the cases inside the kselftest runner's report."""
    score = Score()
    cases = re.findall(r"^# (ok|not ok) \d+ (.*)", outcome.output, re.MULTILINE)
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


def command_job(group: str, name: str, command: list[str]) -> Job:
    def run(show: Show) -> Score:
        problems = run_here(command, show).problems
        show(("not ok " if problems else "ok ") + name)
        return Score(failed=problems) if problems else Score(passed=1)

    return Job(group, name, run)


def native_job(test: str) -> Job:
    runner = vm.BUILD / "x86_64/install/run_kselftest.sh"
    command = ["timeout", str(GUEST_TIMEOUT), str(runner), "-t", f"native:{test}.sh"]
    return Job("native", test, lambda show: score_ktap(run_here(command, show)))


def guest_job(kernel: vm.Kernel, test: str, guest: vm.Guest = vm.ORDINARY) -> Job:
    """`test` may name several, which then share one boot."""

    suite = "wide" if guest.wide else "guest"

    def run(show: Show) -> Score:
        checks = shlex.quote(os.environ.get("SFU_CHECKS", "."))
        job = f"export SFU_CHECKS={checks} SFU_MINUTES={MINUTES}\n"
        job += "./run_kselftest.sh"
        job += "".join(f" -t {suite}:{name}.sh" for name in test.split())
        slow = kernel.name == "debug" or guest.disk or " " in test
        timeout = GUEST_TIMEOUT * (LONG_JOB_FACTOR if slow else 1)
        timeout += {"stress": 60 * MINUTES, "reload": RELOAD_SECONDS}.get(test, 0)
        outcome = vm.run(kernel, job, timeout, show, guest)
        for problem in outcome.problems:
            show(problem)
        return score_ktap(outcome)

    # A debug kernel that gets too little of the host only serves its own ticks.
    alone = guest.cpus > vm.ORDINARY.cpus
    return Job(str(kernel), "suite" if " " in test else test, run, alone)


def run_job(job: Job) -> Score:
    def show(line: str) -> None:
        if not re.fullmatch(r"(# )?(TAP version.*|1\.\.\d+|(# )?Totals.*)", line):
            print(f"[{job.group} {job.name}] {line.removeprefix('# ')}", flush=True)

    start = time.monotonic()
    score = job.run(show)
    show(f"finished in {time.monotonic() - start:.0f} s")
    return score


def run_all(jobs: Iterable[Job]) -> bool:
    jobs = sorted(jobs, key=lambda job: not job.alone)
    groups = {job.group: Score() for job in jobs}
    total = Score()
    scores = [run_job(job) for job in jobs if job.alone]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        scores += pool.map(run_job, jobs[len(scores) :])
    for job, score in zip(jobs, scores, strict=True):
        groups[job.group].add(score)
        total.add(score, f"{job.group} {job.name}: ")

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
