# SPDX-License-Identifier: GPL-2.0-only
"""The benchmarks: each figure beside what it is compared with, from one run."""

import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import median

import jobs
import vm

Figures = dict[str, list[float]]
INSTALL = vm.BUILD / "x86_64/install"
ROUNDS = 5
MS = 1e6
COUNTING = vm.Guest(cpus=1, clock=vm.Clock.COUNTING)
STOCK = "no module"
# What a process does that did not ask to be profiled. Every file is a new one.
BYSTANDERS = {
    "start": "start a program",
    "behind": "start one behind 3 large files",
    "stopped": "start one, sframed stopped",
    "stopped-root": "start one as root, sframed stopped",
    "execs": "exec 20 programs",
    "dlopen": "dlopen a small library",
    "busy": "dlopen one at nice -20, CPU busy",
    "dlopens": "dlopen 20 of them",
    "crypto": "dlopen libcrypto",
    "llvm": "dlopen libLLVM",
}


@dataclass
class Row:
    what: str
    ours: float
    beside: float | None = None
    beside_what: str = ""
    at_most: float | None = None  # of the ratio, or else of the figure itself

    @property
    def judged(self) -> float:
        return self.ours / self.beside if self.beside else self.ours

    @property
    def met(self) -> bool | None:
        return None if self.at_most is None else self.judged <= self.at_most

    def __str__(self) -> str:
        def number(value: float) -> str:
            return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"

        text = f"{self.what:62} {number(self.ours):>11}"
        if self.beside:
            text += f" {number(self.beside):>11} {self.judged:6.3f}x {self.beside_what}"
        if self.at_most is not None:
            text += f" [{'met' if self.met else 'MISSED'}: {number(self.at_most)}]"
        return text


def parse(output: str) -> Figures:
    lines = re.findall(r"^figure (\S+) (.*)", output, re.MULTILINE)
    return {name: [float(word) for word in rest.split()] for name, rest in lines}


def in_guest(kernel: vm.Kernel, job: str, guest: vm.Guest = COUNTING) -> Figures:
    outcome = vm.run(kernel, job, 3000, lambda _: None, guest)
    if outcome.problems:
        raise SystemExit(f"{job} on {kernel}: {outcome.problems[0]}\n{outcome.output}")
    return parse(outcome.output)


def walks(kernel: vm.Kernel, setting: str = "") -> Iterator[Row]:
    figures = in_guest(kernel, f"{setting} bench/instructions.sh walks")

    def per_frame(name: str, bare: str = "bare") -> float:
        cost, frames = figures[f"sample.{name}"]
        return (cost - figures[f"sample.{bare}"][0]) / frames

    unit, stock = "instructions per frame", "stock walk"
    short = 0.9 if kernel.arch == "arm64" else 0.61
    for frames, limit in ((8, short), (32, 0.55), (127, 0.8)):
        ours, theirs = per_frame(f"ours.{frames}"), per_frame(f"stock.{frames}")
        yield Row(f"{unit}, {frames} frames", ours, theirs, stock, limit)
    for name, what in (
        ("forks", "32, 200 forks in turn"),
        ("turns", "32, 200 programs in turn"),
        ("go", "32 of Go"),
    ):
        ours, theirs = (
            per_frame(f"{run}.{name}", f"bare.{name}") for run in ("ours", "stock")
        )
        yield Row(f"{unit}, {what}", ours, theirs, stock, 0.55)
    theirs = per_frame("stock.32")
    yield Row(
        f"{unit}, 32 with frame pointers", per_frame("ours-on-fp.32"), theirs, stock
    )
    if per_frame("first.32") < 1.2 * per_frame("ours.32"):
        raise SystemExit("cost.c no longer makes the rule cache miss")
    yield Row(f"{unit}, 32, none in the rule cache", per_frame("first.32"), at_most=120)
    for name in ("python3", "sqlite3", "c++"):
        cost, depth = figures[f"real.{name}"]
        ours = (cost - figures[f"real.{name}.bare"][0]) / depth
        yield Row(f"{unit}, {name} ({depth:.0f} frames)", ours, at_most=75)


def bpf_walks(kernel: vm.Kernel) -> Iterator[Row]:
    return walks(kernel, "BPF=1")


def nginx(kernel: vm.Kernel) -> Iterator[Row]:
    guest = replace(COUNTING, extra=vm.CACHE / f"nginx-{kernel.arch}")
    figures = in_guest(kernel, "bench/nginx.sh", guest)
    alone = figures["alone"][0]
    yield Row("millions of instructions for nginx, not sampled", alone / MS)
    for rate in (99, 999):
        for name, what in (
            ("ours", "the module"),
            ("fp", "stock -g"),
            ("dwarf", "--call-graph dwarf"),
        ):
            server, perf, frames = figures[f"{name}.{rate}"]
            what = f"at {rate} Hz, {what} ({frames:.1f} frames)"
            yield Row(f"% added to nginx {what}", 100 * (server / alone - 1))
            yield Row(f"% in perf {what}", 100 * perf / alone)


def other_work(kernel: vm.Kernel) -> Iterator[Row]:
    figures = in_guest(kernel, "bench/instructions.sh other_work")
    for state, limit in (("idle", 1.01), ("profiling", 1.05)):
        for name in ("spawn", "map", "map-code"):
            ours, theirs = figures[f"{name}.{state}"][0], figures[f"{name}.stock"][0]
            yield Row(f"instructions per {name}, {state}", ours, theirs, STOCK, limit)
    yield Row("KiB held while idle", figures["memory.idle"][0] / 1024, at_most=1024)


def own_stack(kernel: vm.Kernel) -> Iterator[Row]:
    figures = in_guest(kernel, "bench/instructions.sh own_stack")
    for frames in (8, 32, 127):
        ours, what = figures[f"sfu.{frames}"][0], "instructions per sfu_backtrace()"
        for rival in ("libgcc", "libunwind"):
            theirs = figures[f"{rival}.{frames}"][0]
            yield Row(f"{what}, {frames} frames", ours, theirs, rival)


def growth(kernel: vm.Kernel) -> Iterator[Row]:
    figures = in_guest(kernel, "bench/instructions.sh growth")
    bare = figures["sample.bare"][0]
    for what, small, large in (
        ("rows", "small", "large"),
        ("mappings", "100", "1000"),
        ("processes", "200", "2000"),
    ):
        ten, one = (figures[f"growth.{what}.{n}"][0] - bare for n in (large, small))
        yield Row(
            f"instructions per walk, ten times the {what}", ten, one, "one time", 1.2
        )
    yield Row("instructions, worst walk in place", figures["hostile.in-place"][0])


def interrupts(kernel: vm.Kernel) -> Iterator[Row]:
    figures = in_guest(kernel, "bench/instructions.sh interrupts")
    for name, what in (
        ("rows", "the densest rows"),
        ("in-place", "the same, read in place"),
        ("registers", "rules that need saved registers"),
        ("searches", "guesses that search the stack"),
        ("jit", "JIT code with frame pointers"),
        ("jits", "the same, in two mappings"),
        ("beside", "the same, beside PCRE2"),
        ("emulated", "code that is emulated"),
        ("copy", "a copy of 32 KiB of stack"),
    ):
        cost, frames = figures[f"interrupt.{name}"]
        what += f" ({frames:.0f} frames)"
        yield Row(f"instructions per PMU interrupt, {what}", cost, at_most=100_000)


def java(kernel: vm.Kernel) -> Iterator[Row]:
    figures = in_guest(kernel, "bench/java.sh", replace(COUNTING, runtimes=True))
    for how in ("compiled", "interpreted"):
        (bare, _), (short, few), (long, many) = (
            figures[f"{how}.{name}"] for name in ("bare", "short", "long")
        )
        limit = 150 if how == "compiled" else None
        what = f"instructions per {how} Java frame"
        yield Row(f"{what}, one more", (long - short) / (many - few), at_most=limit)
        for cost, frames in ((short, few), (long, many)):
            yield Row(f"{what}, all {frames:.0f} frames", (cost - bare) / frames)
    for state, most in (("idle", 1.01), ("converting", None), ("tracking", 1.01)):
        ours, stock = (median(figures[f"run.{name}"]) / MS for name in (state, "stock"))
        yield Row(f"ms to run a JVM, {state}", ours, stock, STOCK, most)


def python(kernel: vm.Kernel) -> Iterator[Row]:
    other = vm.CACHE / f"python-{kernel.arch}"
    guest = replace(COUNTING, runtimes=True, extra=other)
    figures = in_guest(kernel, "bench/python.sh", guest)
    for version in ("3.11", "3.13"):
        (native, _), (short, few), (long, many) = (
            figures[f"{version}.{name}"] for name in ("native", "short", "long")
        )
        what = f"instructions per Python {version} frame"
        yield Row(f"{what}, one more", (long - short) / (many - few), at_most=150)
        for cost, frames in ((short, few), (long, many)):
            yield Row(f"{what}, all {frames:.0f} frames", (cost - native) / frames)


def bystanders(kernel: vm.Kernel) -> Iterator[Row]:
    figures = in_guest(kernel, "bench/delays.sh bystanders")
    for profiler in ("user", "root"):
        for name, what in BYSTANDERS.items():
            ours, stock = (
                median(figures[f"{run}.{name}"][::2]) / MS
                for run in (profiler, "stock")
            )
            yield Row(f"ms to {what}, {profiler} profiling", ours, stock, STOCK, 1.1)


def system_wide(kernel: vm.Kernel) -> Iterator[Row]:
    figures = in_guest(kernel, "bench/delays.sh system_wide")
    for profiler in ("stock", "perf", "bpftrace"):
        for name, what in BYSTANDERS.items():
            asleep = max(figures[f"{profiler}.{name}"][1::2]) / MS
            yield Row(f"most ms held, {profiler}: {what}", asleep, at_most=10)
    # These also count the time that sframed and the kernel take from the one CPU.
    for name, what in BYSTANDERS.items():
        ours, stock = (
            median(figures[f"{run}.{name}"][::2]) / MS for run in ("perf", "stock")
        )
        yield Row(f"ms to {what}, perf -a", ours, stock, STOCK)
    for profiler in ("perf", "bpftrace"):
        ours, stock = (
            figures[f"first.{run}.{profiler}"][0] / MS for run in ("stopped", "stock")
        )
        yield Row(f"ms for a first {profiler}, sframed stopped", ours, stock, STOCK)
        yield Row(f"ms added to that {profiler}", ours - stock, at_most=1000)


def mappings(kernel: vm.Kernel) -> Iterator[Row]:
    figures = in_guest(kernel, "bench/delays.sh mappings")
    for how in ("anonymous", "file", "mprotect"):
        total, early, late = figures[f"ours.{how}"]
        stock = figures[f"stock.{how}"][0]
        yield Row(f"ms for 10,000 ranges, {how}", total / MS, stock / MS, STOCK, 1.5)
        yield Row(f"instructions for one at 10,000, {how}", late, early, "at 1,000", 2)


def opening(kernel: vm.Kernel) -> Iterator[Row]:
    figures = in_guest(kernel, "bench/delays.sh opening")
    stock_work, stock_wait = (ns / MS for ns in figures["stock"])
    for cache in ("cold", "warm"):
        work, wait = (ns / MS for ns in figures[cache])
        files, processes = figures[f"{cache}.size"]
        what = f"{cache} ({processes:.0f} processes, {files:.0f} files)"
        yield Row(f"ms to open a profiler, {what}", wait, stock_wait, STOCK)
        yield Row(f"ms of work added, {what}", work - stock_work)
    yield Row(
        "ms of work added when warm, per distinct file",
        (work - stock_work) / files,
        at_most=2,
    )


def recording(kernel: vm.Kernel) -> Iterator[Row]:
    figures = in_guest(kernel, "bench/recording.sh", vm.ORDINARY)
    ours, dwarf = figures["recording.fp"], figures["recording.dwarf"]
    beside = "--call-graph dwarf"
    yield Row(
        "perf.data bytes per sample",
        ours[0] / ours[2],
        dwarf[0] / dwarf[2],
        beside,
        1 / 30,
    )
    yield Row("perf report seconds (emulated)", ours[1], dwarf[1], beside)


def preloaded(library: str) -> Iterator[tuple[str, Figures]]:
    query = "select count(distinct hex(value)) from generate_series(1, 9000)"
    programs = {
        "python3": (500, ["python3", "-c", "import json, re, decimal, argparse"]),
        "sqlite3": (60, ["sqlite3", ":memory:", query]),
        "clang": (
            500,
            ["clang", "-O2", "-w", "-S", "-o-", "selftests/programs/plugin.c"],
        ),
    }
    for name, (every, command) in programs.items():
        extra = {"LD_PRELOAD": str(INSTALL / "bin" / library), "PYTHONMALLOC": "malloc"}
        environment = os.environ | extra | {"RIVALS_EVERY": str(every)}
        result = subprocess.run(
            command, env=environment, capture_output=True, check=True, text=True
        )
        yield name, parse(result.stderr)


def touches() -> Iterator[Row]:
    for name, figures in preloaded("touches.so"):
        for rules, counts in figures.items():
            for what, count in zip(
                ("cache lines", "of those, stack", "pages"), counts, strict=True
            ):
                yield Row(f"{what} per frame, {name}, rules {rules}", count)


def rivals() -> Iterator[Row]:
    for name, figures in preloaded("rivals.so"):
        limits = {"libunwind": 1, "libgcc": 0.1, "libdw": 1, "frame-pointers": None}
        for column, caches in enumerate(("warm", "cold")):
            for rival, limit in limits.items():
                ours, theirs = figures["core"][column], figures[rival][column]
                most = 5 if limit is None and caches == "cold" else limit
                yield Row(f"ns per frame, {name}, {caches}", ours, theirs, rival, most)


def table_of(path: Path) -> list[float]:
    output = subprocess.check_output([INSTALL / "bin/build_table", path], text=True)
    return [float(word) for word in output.split()]


def table_sizes() -> Iterator[Row]:
    for arch in ("x86_64", "arm64"):
        root = vm.CACHE / f"guest-{arch}/root/usr"
        for pattern in (
            "lib/*-gnu/libc.so.6",
            "lib/*-gnu/libcrypto.so.?",
            "bin/python3.??",
        ):
            path = next(root.glob(pattern))
            rows, merged, size, _ = table_of(path)
            yield Row(
                f"bytes per SFrame row, {arch} {path.name}", size / rows, at_most=4
            )
            yield Row(f"bytes per row of the table, {arch} {path.name}", size / merged)


def timed(*command: str | Path) -> tuple[float, float]:
    """The least seconds of several runs, and the most KiB of memory."""
    seconds = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        seconds.append(time.perf_counter() - start)
    peak = subprocess.check_output([INSTALL / "bin/peak_memory", *command], text=True)
    return min(seconds), float(peak)


def converting() -> Iterator[Row]:
    def convert(path: Path) -> tuple[float, float]:
        return timed(INSTALL / "bin/sframectl", "convert", path, "-o", "/dev/null")

    llvm = next(Path("/usr/lib/x86_64-linux-gnu").glob("libLLVM.so.*"))
    seconds, memory = convert(llvm)
    readelf = timed("readelf", "--debug-dump=frames-interp,no-follow-links", llvm)[0]
    headers = subprocess.check_output(["readelf", "-SW", llvm], text=True)
    size = int(re.findall(r"\.eh_frame +(?:\S+ +){3}(\S+)", headers)[0], 16) / 1024
    yield Row("seconds to convert libLLVM", seconds, readelf, "readelf", 0.1)
    yield Row("peak KiB converting libLLVM", memory, size, "its .eh_frame", 3)

    large, small = INSTALL / "programs/libhuge.so", INSTALL / "programs/libtenth.so"
    what = "seconds to {} ten times the rows"
    yield Row(
        what.format("convert"), convert(large)[0], convert(small)[0], "one time", 10
    )
    yield Row(
        what.format("load"), table_of(large)[3], table_of(small)[3], "one time", 10
    )


COUNTED = (
    growth,
    walks,
    bpf_walks,
    other_work,
    nginx,
    interrupts,
    own_stack,
    system_wide,
    bystanders,
    mappings,
    opening,
    java,
    python,
)


def kernels_for(kernels: list[vm.Kernel], pattern: str) -> list[vm.Kernel]:
    """The last is always needed, since the timed parts use its programs."""
    return [
        kernel
        for kernel in kernels
        if kernel == kernels[-1]
        or any(re.search(pattern, f"{kernel} {part.__name__}") for part in COUNTED)
    ]


def parts_for(kernels: list[vm.Kernel], pattern: str) -> list[str]:
    parts = []
    for kernel in kernels:
        if any(re.search(pattern, f"{kernel} {name}") for name in ("java", "python")):
            guest = f"runtimes-guest-{kernel.arch}"
            parts += [vm.RUNTIMES, guest, f"python-{kernel.arch}"]
        if re.search(pattern, f"{kernel} nginx"):
            parts.append(f"nginx-{kernel.arch}")
    return parts


def run(kernels: list[vm.Kernel], pattern: str) -> bool:
    def bound(
        part: Callable[[vm.Kernel], Iterator[Row]], kernel: vm.Kernel
    ) -> Iterator[Row]:
        yield from part(kernel)

    counted = {f"{k} {p.__name__}": bound(p, k) for p in COUNTED for k in kernels}
    timed_parts = {
        f"native {p.__name__}": p() for p in (rivals, touches, table_sizes, converting)
    }
    timed_parts[f"{kernels[-1]} recording"] = recording(kernels[-1])

    def measure(item: tuple[str, Iterator[Row]]) -> tuple[str, list[Row]]:
        rows = list(item[1]) if re.search(pattern, item[0]) else []
        if rows:
            print(f"\n{item[0]}", *rows, sep="\n  ", flush=True)
        return item[0], rows

    # Counts do not depend on the host's load. Timings do, so those run alone.
    with ThreadPoolExecutor(jobs.AT_ONCE) as pool:
        results = dict(pool.map(measure, counted.items()))
    results |= map(measure, timed_parts.items())
    report = {
        name: [asdict(row) | {"met": row.met} for row in rows]
        for name, rows in results.items()
        if rows
    }
    (vm.BUILD / "bench.json").write_text(json.dumps(report, indent=1) + "\n")
    print("\nThe same is in build/bench.json.")
    return bool(report)
