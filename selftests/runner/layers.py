# SPDX-License-Identifier: GPL-2.0-only
"""Checks that the #include lines of include/, src/ and tools/ go one way.

Usage: layers.py [TOP]

It reports an include that goes up a layer, a circle of includes between files,
a folder of C code that is in no layer, and a quoted include that it cannot find.
"""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Tree:
    # Lowest first. A file may include its own folder and those before it. A
    # sub-folder is a layer of its own, except under include/.
    layers: tuple[str, ...]
    # Where an include is looked for, after the including file's own folder.
    search_path: tuple[str, ...]
    # The folder that supplies <sfu_env.h>. The compiler searches it too.
    environment: str | None = None


TREES = {
    "include": Tree(layers=("include",), search_path=("include",)),
    "src": Tree(
        layers=(
            "include",
            "src/compat",
            "src/core",
            "src/core/runtime",
            "src/module/base",
            "src/module/table",
            "src/module/process",
            "src/module/unwind",
            "src/module/perf",
            "src/module/top",
        ),
        search_path=("include", "src", "src/module"),
        environment="src/module/unwind",
    ),
    "tools": Tree(
        layers=(
            "include",
            "tools/common",
            "tools/elf",
            "tools/cfi",
            "tools/sframe",
            "tools/libsframe-unwind",
            "tools/convert/analysis",
            "tools/convert/runtime",
            "tools/convert",
            "tools/sframed",
            "tools/sframectl/target",
            "tools/sframectl/report",
            "tools/sframectl/cmd",
            "tools/sframectl",
        ),
        search_path=("include", "tools"),
        environment="tools/common",
    ),
}

# The walker includes <sfu_env.h>, which whoever links it must supply: the module
# or the tools. <sfu/walk.h> declares that interface, so it is not a dependency
# of src/core on either of them.
DECLARED_INTERFACE = ("src/core", "<sfu_env.h>")

INCLUDE = re.compile(r'\s*#\s*include\s*("[^"]+"|<[^>]+>)')


@dataclass(frozen=True)
class Include:
    source: Path
    line: int
    name: str  # with its quotes or angle brackets
    target: Path | None  # None if it is not one of our files

    def problem(self, text: str) -> str:
        return f"{self.source}:{self.line}: {text}"


def tree_of(file: Path) -> Tree:
    return TREES[file.parts[0]]


def layer_of(file: Path) -> str:
    return "include" if file.parts[0] == "include" else str(file.parent)


def unit_of(file: Path) -> Path:
    """foo.c and foo.h are one unit."""
    return file.with_suffix("")


def resolve(top: Path, source: Path, name: str) -> Path | None:
    tree = tree_of(source)
    folders = list(tree.search_path)
    if name.startswith('"'):
        folders.insert(0, str(source.parent))
    elif tree.environment:
        folders.append(tree.environment)
    for folder in folders:
        file = Path(os.path.normpath(Path(folder, name[1:-1])))
        if (top / file).is_file():
            return file
    return None


def read_includes(top: Path, source: Path) -> Iterator[Include]:
    lines = (top / source).read_text(errors="replace").split("\n")
    for number, line in enumerate(lines, 1):
        match = INCLUDE.match(line)
        if match and (layer_of(source), match[1]) != DECLARED_INTERFACE:
            yield Include(source, number, match[1], resolve(top, source, match[1]))


def check_folders(files: list[Path]) -> Iterator[str]:
    unlisted: dict[str, Path] = {}
    for file in files:
        if layer_of(file) not in tree_of(file).layers:
            unlisted.setdefault(layer_of(file), file)
    for folder, file in unlisted.items():
        yield f"{file}:1: {folder} is in no layer; add it to layers.py"


def check_direction(include: Include) -> Iterator[str]:
    layers = tree_of(include.source).layers
    own = layer_of(include.source)
    if include.target is None:
        if include.name.startswith('"'):
            yield include.problem(f"cannot resolve {include.name}")
    elif own in layers:
        other = layer_of(include.target)
        if other not in layers:
            yield include.problem(f"{own} may not include {other}")
        elif layers.index(other) > layers.index(own):
            yield include.problem(f"{include.name} goes up a layer: {own} -> {other}")


def check_circles(includes: list[Include]) -> Iterator[str]:
    """A depth-first search, which reports each include that closes a circle."""
    edges: dict[Path, dict[Path, Include]] = {}
    for include in includes:
        if include.target and unit_of(include.target) != unit_of(include.source):
            targets = edges.setdefault(unit_of(include.source), {})
            targets.setdefault(unit_of(include.target), include)
    visited: set[Path] = set()

    def visit(path: list[Path]) -> Iterator[str]:
        if path[-1] in visited:
            return
        visited.add(path[-1])
        for target, include in edges.get(path[-1], {}).items():
            if target in path:
                circle = " -> ".join(map(str, [*path[path.index(target) :], target]))
                yield include.problem(f"circle of includes: {circle}")
            else:
                yield from visit([*path, target])

    for unit in edges:
        yield from visit([unit])


def check(top: Path) -> Iterator[str]:
    files = sorted(
        file.relative_to(top) for name in TREES for file in (top / name).rglob("*.[ch]")
    )
    includes = [include for file in files for include in read_includes(top, file)]
    yield from check_folders(files)
    for include in includes:
        yield from check_direction(include)
    yield from check_circles(includes)


def main(arguments: list[str]) -> int:
    top = Path(arguments[0]) if arguments else Path(__file__).resolve().parents[2]
    if len(arguments) > 1 or not all((top / name).is_dir() for name in TREES):
        print("usage: layers.py [TOP], the top of the source tree", file=sys.stderr)
        return 2
    problems = list(check(top))
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
