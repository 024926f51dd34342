# SPDX-License-Identifier: GPL-2.0-only
"""Converts every ELF file of the wide roots, and finds the code that gets no rule.

Code is what lies in a file's executable sections, or in its executable segments if
it has no sections. All of it that has a rule counts as function bytes. What has
none is given to LLVM's disassembler, which owes nothing to the converter, and is
cut into runs that each end where control cannot pass on to the next instruction:

* No-ops, traps and zeros at the start of a run are padding.
* A run is data if a symbol says so, if any of it does not decode, or if it is short
  and lies between two runs of data.
* Every other run is function bytes without a rule. Some data happens to decode, so
  the figure errs on the high side.
"""

import ctypes
import json
import re
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

import vm

SFRAMECTL = vm.BUILD / "x86_64/install/bin/sframectl"
MACHINES = {"x86_64": 62, "arm64": 183}
WORST_FILES = 15
LARGEST_GAPS = 5
SHORT_RUN = 64

ET_EXEC, ET_DYN = 2, 3
PT_LOAD, PF_X = 1, 1
SHT_PROGBITS, SHT_SYMTAB, SHT_DYNSYM, SHF_EXECINSTR = 1, 2, 11, 4
STT_OBJECT = 1

PADDING = re.compile(rb"\s*((data16|cs)\s+)*(nop[wl]?|int3|ud2|udf|brk)\b")
LAST_OF_RUN = re.compile(
    rb"\s*((rep|bnd|notrack)\s+)?"
    rb"(ret(q|aa|ab)?|jmpq?|b|br(aa|ab)?z?|hlt|ud2|int3|brk)(\s|$)"
)
# What zeros decode as on x86-64. No compiler or programmer writes it.
ZEROS = b"\0\0"


class Span(NamedTuple):
    address: int
    size: int


@dataclass
class Run:
    address: int
    size: int = 0
    is_data: bool = False


@dataclass
class Tally:
    """Bytes of code, by kind."""

    file: str
    with_rule: int = 0
    without_rule: int = 0
    padding: int = 0
    data: int = 0
    problem: str = ""  # why it has no table
    largest_gaps: list[Span] = field(default_factory=list)

    @property
    def percent(self) -> float:
        return 100 * self.without_rule / max(self.with_rule + self.without_rule, 1)


class Elf:
    def __init__(self, path: Path) -> None:
        self.bytes = path.read_bytes()
        segments_at, sections_at = struct.unpack_from("<QQ", self.bytes, 32)
        nr_segments, _, nr_sections = struct.unpack_from("<3H", self.bytes, 56)
        self.segments = self.records("<IIQQQQQQ", segments_at, 56 * nr_segments)
        self.sections = self.records("<IIQQQQIIQQ", sections_at, 64 * nr_sections)

    def records(self, layout: str, offset: int, size: int) -> list[tuple[int, ...]]:
        return list(struct.iter_unpack(layout, self.bytes[offset : offset + size]))

    def code(self) -> Iterator[tuple[Span, int]]:
        """Each range of code, and its offset in the file."""
        for _, kind, flags, address, offset, size, *_ in self.sections:
            if kind == SHT_PROGBITS and flags & SHF_EXECINSTR:
                yield Span(address, size), offset
        for kind, flags, offset, address, _, size, *_ in self.segments:
            if not self.sections and kind == PT_LOAD and flags & PF_X:
                yield Span(address, size), offset

    def data_in_code(self) -> list[Span]:
        is_code = {n for n, s in enumerate(self.sections) if s[2] & SHF_EXECINSTR}
        return [
            Span(address, size)
            for _, kind, _, _, offset, length, *_ in self.sections
            if kind in (SHT_SYMTAB, SHT_DYNSYM)
            for _, info, _, section, address, size in self.records(
                "<IBBHQQ", offset, length
            )
            if info & 15 == STT_OBJECT and section in is_code
        ]


class Disassembler:
    def __init__(self, arch: str) -> None:
        llvm = ctypes.CDLL(str(max(Path("/usr/lib").glob("x86_64*/libLLVM.so.*"))))
        target = "X86" if arch == "x86_64" else "AArch64"
        for part in ("TargetInfo", "TargetMC", "Disassembler"):
            llvm[f"LLVMInitialize{target}{part}"]()
        create = llvm.LLVMCreateDisasmCPUFeatures
        create.restype = ctypes.c_void_p
        triple = vm.CROSS[arch].rstrip("-").encode()
        features = b"+all" if arch == "arm64" else b""
        self.context = create(triple, b"", features, None, 0, None, None)
        self.decode = llvm.LLVMDisasmInstruction
        word, pointer = ctypes.c_uint64, ctypes.c_void_p
        self.decode.argtypes = [pointer, pointer, word, word, pointer, word]
        self.text = ctypes.create_string_buffer(256)
        self.smallest = 4 if arch == "arm64" else 1

    def runs(self, code: bytes, address: int) -> list[Run]:
        """Splits `code` into runs, and leaves out the padding between them."""
        runs: list[Run] = []
        run = None
        at = 0
        while at < len(code):
            insn = code[at : at + 16]
            size = self.decode(self.context, insn, len(insn), 0, self.text, 256)
            text = self.text.value if size and insn[:size] != ZEROS else b""
            size = size if text else min(self.smallest, len(insn))
            if not run and any(insn[:size]) and not PADDING.match(text):
                run = Run(address + at)
                runs.append(run)
            at += size
            if run:
                run.size += size
                run.is_data |= not text
                run = None if LAST_OF_RUN.match(text) else run
        return runs


def functions_of(table: bytes) -> list[Span]:
    """Reads the index of a converted table. All of each function has rules."""
    count, _, _, index = struct.unpack_from("<4I", table, 8)
    index += 28 + table[7]
    entries = struct.iter_unpack("<qII", table[index : index + 16 * count])
    return [
        Span(start + index + 16 * number, size)
        for number, (start, size, _) in enumerate(entries)
    ]


def gaps_in(code: Span, functions: list[Span]) -> Iterator[Span]:
    at, end = code.address, code.address + code.size
    for start, size in functions:
        if start >= end:
            break
        if start > at:
            yield Span(at, start - at)
        at = max(at, start + size)
    if at < end:
        yield Span(at, end - at)


def mark_data(runs: list[Run], objects: list[Span]) -> None:
    for run in runs:
        run.is_data |= any(0 <= run.address - at < size for at, size in objects)
    doubtful: list[Run] | None = None
    for run in runs:
        if run.is_data:
            for between in doubtful or []:
                between.is_data = True
            doubtful = []
        elif doubtful is not None and run.size < SHORT_RUN:
            doubtful.append(run)
        else:
            doubtful = None


def convert(path: Path) -> tuple[list[Span], str]:
    """The functions that get rules, or why there are none."""
    with tempfile.TemporaryDirectory() as work:
        table = Path(work) / "table"
        command = [str(SFRAMECTL), "convert", str(path), "-o", str(table)]
        result = subprocess.run(command, check=False, capture_output=True, text=True)
        if result.returncode < 0:
            raise RuntimeError(f"the converter crashed on {path}")
        if result.returncode:
            return [], result.stderr.rpartition(f"{path}: ")[2].strip()
        return functions_of(table.read_bytes()), ""


def survey_file(path: Path, name: str, disassembler: Disassembler) -> Tally:
    functions, problem = convert(path)
    tally = Tally(name, problem=problem)
    elf = Elf(path)
    objects = None
    for code, offset in elf.code():
        tally.with_rule += code.size
        for gap in gaps_in(code, functions):
            start = offset + gap.address - code.address
            runs = disassembler.runs(elf.bytes[start : start + gap.size], gap.address)
            if runs:
                objects = elf.data_in_code() if objects is None else objects
                mark_data(runs, objects)
            data = sum(run.size for run in runs if run.is_data)
            missed = sum(run.size for run in runs) - data
            tally.with_rule -= gap.size
            tally.without_rule += missed
            tally.data += data
            tally.padding += gap.size - data - missed
            tally.largest_gaps += [Span(gap.address, missed)] * (missed > 0)
    tally.largest_gaps.sort(key=lambda gap: -gap.size)
    del tally.largest_gaps[LARGEST_GAPS:]
    return tally


def programs_in(root: Path, arch: str) -> Iterator[Path]:
    """Programs and libraries, each once however many names it has."""
    seen = set()
    for directory, _, names in root.walk():
        for path in sorted(directory / name for name in names):
            if path.is_symlink() or not path.is_file() or path.stat().st_ino in seen:
                continue
            seen.add(path.stat().st_ino)
            with path.open("rb") as file:
                head = file.read(20).ljust(20)
            kind, machine = struct.unpack_from("<HH", head, 16)
            is_ours = head[:6] == b"\x7fELF\2\1" and machine == MACHINES[arch]
            if is_ours and kind in (ET_EXEC, ET_DYN):
                yield path


def survey_root(arch: str) -> list[Tally]:
    """The files' tallies, those with the most bytes without a rule first."""
    root = vm.CACHE / f"wide-guest-{arch}/root"
    disassembler = Disassembler(arch)
    tallies = [
        survey_file(path, f"/{path.relative_to(root)}", disassembler)
        for path in programs_in(root, arch)
    ]
    return sorted(tallies, key=lambda tally: (-tally.without_rule, tally.file))


def total_of(tallies: list[Tally]) -> Tally:
    return Tally(
        f"all {len(tallies)} files",
        with_rule=sum(tally.with_rule for tally in tallies),
        without_rule=sum(tally.without_rule for tally in tallies),
        padding=sum(tally.padding for tally in tallies),
        data=sum(tally.data for tally in tallies),
    )


def show(arch: str, total: Tally, tallies: list[Tally]) -> None:
    print(f"\n{arch}\n{'function bytes':>14} {'without a rule':>15} {'share':>9}")
    for tally in (total, *(t for t in tallies[:WORST_FILES] if t.without_rule)):
        print(
            f"{tally.with_rule + tally.without_rule:14,} {tally.without_rule:15,}",
            f"{tally.percent:8.3f}%  {tally.file} {tally.problem}".rstrip(),
        )
    print(f"Not counted: {total.padding:,} bytes of padding, {total.data:,} of data.")


def as_json(tally: Tally) -> dict[str, object]:
    gaps = [{"address": hex(at), "bytes": size} for at, size in tally.largest_gaps]
    return asdict(tally) | {"largest_gaps": gaps, "percent": round(tally.percent, 4)}


def run() -> bool:
    report = {}
    for arch in MACHINES:
        tallies = survey_root(arch)
        if not tallies:
            print(f"the wide root for {arch} has no ELF files")
            return False
        total = total_of(tallies)
        show(arch, total, tallies)
        report[arch] = {"total": as_json(total), "files": [*map(as_json, tallies)]}
    (vm.BUILD / "survey.json").write_text(json.dumps(report, indent=1) + "\n")
    return True
