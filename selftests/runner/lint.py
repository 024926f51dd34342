# SPDX-License-Identifier: GPL-2.0-only
"""The linters and type checkers."""

import subprocess
from pathlib import Path

import jobs
import vm

CHECKPATCH = [
    *("perl", "/cache/source/scripts/checkpatch.pl", "--no-tree", "--terse"),
    *("--show-types", "--no-summary", "--ignore"),
]
KERNEL_IGNORED = (
    # clang-format decides on white space, and the SPDX check needs a kernel tree.
    "LEADING_SPACE,CODE_INDENT,SUSPECT_CODE_INDENT,LINE_SPACING,SPDX_LICENSE_TAG,"
    # These take macros that make lists for expressions.
    "COMPLEX_MACRO,MACRO_ARG_UNUSED,TRAILING_SEMICOLON,"
    # <sfu/types.h> is what defines them outside the kernel.
    "PREFER_DEFINED_ATTRIBUTE_MACRO"
)
# Advice to use what only the kernel has, and to keep strings of hex on one line.
USER_IGNORED = (
    f"{KERNEL_IGNORED},PREFER_KERNEL_TYPES,VOLATILE,STRCPY,STRNCPY,ARRAY_SIZE,"
    "SSCANF_TO_KSTRTO,NAKED_SSCANF,AVOID_EXTERNS,SPLIT_STRING,MISSING_SPACE,"
    # Outside the kernel, error numbers are positive.
    "USE_NEGATIVE_ERRNO,ENOSYS"
)
RUFF = ["selftests/lib/binutils", "v3", "ruff"]


def files(patterns: str, *directories: str) -> list[str]:
    return sorted(
        str(path)
        for directory in directories
        or ("include", "src", "tools", "selftests", "examples")
        for pattern in patterns.split()
        for path in Path(directory).rglob(pattern)
    )


def scripts() -> list[str]:
    unnamed = ["selftests/lib/binutils", "selftests/native/inspect-module", ".ci/run"]
    return files("*.sh *.postinst *.postrm *.prerm") + unnamed


def sparse_job(kernel: vm.Kernel) -> jobs.Job:
    def run(show: jobs.Show) -> jobs.Score:
        directory = vm.BUILD / "sparse" / str(kernel)
        kernel.link_sources(directory)
        outcome = jobs.run_here(kernel.make_command(directory, "C=2"), lambda _: None)
        # Sparse also finds fault with the kernel's own headers.
        ours = [line for line in outcome.output.splitlines() if "/src/" in line[:5]]
        problems = ours + outcome.problems
        for line in problems:
            show(line)
        return jobs.Score(failed=problems[:1]) if problems else jobs.Score(passed=1)

    return jobs.Job("lint", f"sparse {kernel.arch}", run, kernel)


def lint_jobs(kernels: list[vm.Kernel]) -> list[jobs.Job]:
    kernel_code = files("*.[ch]", "src", "include", "selftests/module")
    user_code = sorted(set(files("*.[ch]")) - set(kernel_code))
    commands = {
        "checkpatch, kernel": [*CHECKPATCH, KERNEL_IGNORED, "-f", *kernel_code],
        "checkpatch, user": [*CHECKPATCH, USER_IGNORED, "-f", *user_code],
        "clang-format": ["clang-format", "-n", "-Werror", *files("*.[ch] *.cc")],
        "layers": ["python3", "selftests/runner/layers.py"],
        "shellcheck": ["shellcheck", "-x", *scripts()],
        "ruff check": [*RUFF, "check", "-q", "--no-cache", "selftests"],
        "ruff format": [*RUFF, "format", "-q", "--no-cache", "--check", "selftests"],
        "mypy": ["mypy", "--strict", "--cache-dir=/tmp/mypy", "selftests/runner"],
        "man pages": [
            "mandoc",
            "-Tlint",
            "-Wwarning",
            *files("*.[38]", "Documentation"),
        ],
        "docs": [
            *("sh", "-ec", 'for page; do rst2html --strict "$page" /dev/null; done'),
            *("sh", *files("*.rst", "Documentation")),
        ],
    }
    return [
        *(jobs.command_job("lint", name, words) for name, words in commands.items()),
        *(sparse_job(kernel) for kernel in kernels),
    ]


def reformat() -> bool:
    commands = [
        ["clang-format", "-i", *files("*.[ch] *.cc")],
        [*RUFF, "format", "-q", "--no-cache", "selftests"],
    ]
    return not any(subprocess.call(command) for command in commands)
