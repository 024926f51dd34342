# SPDX-License-Identifier: GPL-2.0-only
"""seeds.py TARGET DIR: makes a target's first inputs from the tests' programs."""

import random
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

BUILD = Path("/src/build")
PACK = "/src/selftests/programs/wide/pack.py"
MAX_PROGRAM = 320 << 10
# These have the C library's and Go's faulty CFI.
LARGE_BUT_WANTED = ("libc.so.6", "mixed")
SIGRETURN = {
    "x86_64": bytes.fromhex("48c7c00f0000000f05"),
    "arm64": bytes.fromhex("681180d2010000d4"),
}


def programs():
    for arch in ("x86_64", "arm64"):
        libraries = Path(f"/cache/guest-{arch}/root/usr/lib")
        for path in (
            *sorted((BUILD / arch / "install/programs").rglob("*")),
            *libraries.glob("*-gnu/ld-linux*"),
            *libraries.glob("*-gnu/libc.so.6"),
        ):
            if (
                path.is_file()
                and (path.stat().st_size < MAX_PROGRAM or path.name in LARGE_BUT_WANTED)
                and (path.parent.name != "tiny" or path.name == "1")
            ):
                yield arch, path


def output_of(*command):
    return subprocess.run(command, capture_output=True, check=False).stdout


def section(path, name):
    return output_of("llvm-objcopy", f"--dump-section={name}=-", path, "/dev/null")


def tables():
    sframectl = BUILD / "x86_64/install/bin/sframectl"
    for arch, path in programs():
        for flags in ([], ["--strict"]):
            yield arch, output_of(sframectl, "convert", *flags, path, "-o/dev/stdout")
        yield arch, section(path, ".sframe")


def scene(arch):
    def word():
        return random.choice((0x600, 0x1000, 0x4000, 0x4000)) + random.randrange(0x200)

    options = (arch == "arm64") | random.choice((2, 2, 4, 12, 16))
    words = [word() for _ in range(1 + 32 + 4 + 64)]
    code = random.randbytes(64)
    if random.randrange(2):
        # Return addresses then lead to signal trampolines, and records repeat.
        code = SIGRETURN[arch].ljust(16) * 4
        words = [w & ~15 for w in words[:37]] + [0x4400, 0x1000] * 32
        words[1 + 29] = 0x4400
    return struct.pack("<BB101H", options, 20, *words) + code


def archive(kind, prefix):
    library = BUILD / "x86_64/install/programs/libplain.so"
    with tempfile.NamedTemporaryFile() as file:
        path = Path(file.name)
        path.write_bytes(library.read_bytes() * prefix)
        subprocess.run([sys.executable, PACK, kind, path, library, library], check=True)
        return path.read_bytes()


def seeds(target):
    if target == "archive":
        return [archive(kind, prefix) for kind in ("zip", "plain") for prefix in (0, 1)]
    if target in ("elf", "convert"):
        limit = 1024 if target == "elf" else None
        return [path.read_bytes()[:limit] for _, path in programs()]
    if target == "cfi":
        return [
            bytes([(arch == "arm64") | kind]) + section(path, name)[:8192]
            for arch, path in programs()
            for kind, name in ((0, ".eh_frame"), (2, ".debug_frame"))
        ]
    small = [(arch, table) for arch, table in tables() if 0 < len(table) < 8192]
    if target == "cache":
        header = b"SFUCACHE" + struct.pack("<II80xII96x", 1, 1, 0, 1)
        return [header + bytes(24) + table for _, table in small[:4]]
    return [(scene(arch) if target == "walk" else b"") + table for arch, table in small]


random.seed(1)
for number, seed in enumerate(seeds(sys.argv[1])):
    Path(sys.argv[2], f"seed-{number}").write_bytes(seed)
