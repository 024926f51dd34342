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


def switching_table(arch):
    """One function, with a row for each form that only large programs have."""
    sp, g = (7, 14) if arch == "x86_64" else (31, 28)
    pointer, at_cfa = 63 << 3 | 3, 2
    rules = (
        (0x3800, 0, 2 << 5 | g, 48, 8, pointer, 96, pointer, 56, pointer, 64),
        (0xC00, 16, 8, 1 << 5 | sp, 0, pointer, 8, at_cfa, -8),
        (
            0x204 | (46 if arch == "arm64" else 0) << 3,
            0,
            16,
            sp << 3 | 1,
            16,
            at_cfa,
            -8,
        ),
        (0, 0, g << 3 | 1, 16, at_cfa, -8),
    )
    rows = b"".join(
        struct.pack(f"<HB{len(words)}h", 0x80 * i, len(words) << 1 | 0x20, *words)
        for i, words in enumerate(rules)
    )
    data = struct.pack("<HBBB", len(rules), 1, 31, 0) + rows
    abi = (3, 0, -8) if arch == "x86_64" else (2, 0, 0)
    header = struct.pack("<HBBBbbB", 0xDEE2, 3, 1, *abi, 4)
    header += struct.pack("<5I", 1, len(rules), len(data), 0, 16) + b"SFU\2"
    return header + struct.pack("<QII", 0x1000, 0x200, 0) + data


def go_functions():
    """The runtime's functions that switch stacks, each in every role."""
    names = "systemstack asmcgocall mcall morestack clone asyncPreempt nanotime1"
    symbols = [
        f"runtime.{name}{abi}" for name in names.split() for abi in ("", ".abi0")
    ]
    for arch in ("x86_64", "arm64"):
        path = BUILD / arch / "install/programs/mixed"
        text = section(path, ".text")
        listing = [line.split() for line in output_of("nm", "-nS", path).splitlines()]
        start = next(int(f[0], 16) for f in listing if f[-2] in (b"t", b"T"))
        for fields in listing:
            if fields[-1].decode() in (*symbols, "crosscall2", "gogo"):
                code = text[int(fields[0], 16) - start :][: int(fields[1], 16)]
                depth = 16 if arch == "arm64" else 8
                for role in range(16):
                    yield (
                        bytes([arch == "arm64", role, 4, 1, 0, 255, depth, 0, 0]) + code
                    )


def tables():
    for arch in ("x86_64", "arm64"):
        yield arch, switching_table(arch)
    sframectl = BUILD / "x86_64/install/bin/sframectl"
    for arch, path in programs():
        for flags in ([], ["--strict"]):
            yield arch, output_of(sframectl, "convert", *flags, path, "-o/dev/stdout")
        yield arch, section(path, ".sframe")


def scene(arch):
    def word():
        return random.choice((0x600, 0x1000, 0x4000, 0x4000)) + random.randrange(0x200)

    options = (arch == "arm64") | random.choice((2, 34, 4, 12, 16))
    words = [word() for _ in range(1 + 32 + 4 + 64)]
    code = random.randbytes(64)
    if random.randrange(2):
        # Return addresses then lead to signal trampolines, and records repeat.
        code = SIGRETURN[arch].ljust(16) * 4
        words = [w & ~15 for w in words[:37]] + [0x4400, 0x1000] * 32
        words[1 + 29] = 0x4400
    return struct.pack("<BB101H", options, 20, *words) + code


def runtime_code(arch):
    """Functions that make a frame, call, and return, as both compilers write them."""
    if arch == "x86_64":
        return bytes.fromhex(
            "554889e54883ec10 7405 e800010000 0f1f840000000000 4883c410 5d c3"
            "58 4c89ec 50 6a00 48c745f000000000 c9 5f 4889dc ffe7 498ba720000000"
        )
    words = "d10083ff a9017bfd 910043fd b4000040 94000040 d503201f f280001f a9417bfd"
    words += " 910083ff d65f03c0 927ced1f f81f03bf d61f0100 f9401388 9100011f"
    return b"".join(struct.pack("<I", int(word, 16)) for word in words.split())


def runtime_scene(arch, kind):
    """Memory that is laid out as HotSpot's, with four blobs. See fuzz/runtime.c."""
    base, heap, stack = 0x10000, 0x400, 0x800
    memory = bytearray(0xC00)

    def put(at, *words):
        struct.pack_into(f"<{len(words)}Q", memory, at, *words)

    def code():
        return heap + 0x100 * random.randrange(4) + 64 + 4 * random.randrange(15)

    put(0x100, 0, 8, 0, 16, 32, 0, 8, 0, 8, 0, 8, 16, 24, 32)  # the fields' offsets
    put(0x180, base + 0x1A0, base + 0x200, base + code())  # the variables
    put(0x1A0, 1, base + 0x1B0, base + 0x1C0)  # the array of heaps
    put(0x1C0, base + heap, base + stack, base + 0x220, 0, 7)
    put(0x200, base + heap, 0x100)  # the interpreter
    memory[0x220:0x228] = bytes([0, 1] * 4)
    for blob in range(heap, stack, 0x100):
        put(blob + 8, random.choice((0, 4, 4)), base + blob // 0x200, 0xF8, 56, 8)
        memory[blob + 64 : blob + 0x100] = (runtime_code(arch) * 4)[:0xC0]
    for at in range(stack, len(memory), 8):
        choices = (0, base + code(), base + code(), base + at + 32, base + 16)
        put(at, random.choice(choices))
    layout = {
        2: (32, -8, -16),
        4: (0, 16, 8),
        5: (16, 0x180, 3, 64),
        6: (*range(0x100, 0x170, 8), 0x180, 0x188, 0x190, 2, 8, 64, 0),
    }.get(kind, ())
    registers = [stack + 16 * random.randrange(1, 16) for _ in range(32)]
    registers[7] = registers[31] = stack
    header = struct.pack("<BBH32H", arch == "arm64", 20, code(), *registers)
    descriptor = struct.pack(f"<I{len(layout)}i", kind, *layout).ljust(88, b"\0")
    return header + descriptor + memory + names_scene(kind, base + len(memory), stack)


def names_scene(kind, at, stack):
    """The rest of that memory: objects of Java or Python, and a name descriptor."""
    base = 0x10000
    if kind == 6:
        # One object serves as a method, its constant pool, its class and a symbol.
        offsets = (0x108, 0x100, *[0x100] * 5, 0x108, 0x118)
        words = (at, 5, 0x656D616E41, at)
        return struct.pack("<4QI9iI16x", *words, 2, *offsets, 24)
    thread, frame, code, text = at + 16, at + 48, at + 80, at + 112
    marker = base + stack + 8 * random.randrange(8)
    words = (
        at + 8,
        thread,
        0,
        1,
        frame,
        0,
        marker,
        code,
        0,
        0,
        0,
        base,
        text,
        text + 48,
    )
    string = struct.pack("<2QqqQ8s", 0, 0, 4, -1, 0x64, b"name")
    layout = (
        at - base,
        0,
        32,
        0,
        0,
        8,
        16,
        0,
        8,
        random.choice((0, 16)),
        16,
        24,
        40,
        56,
    )
    return struct.pack("<14Q", *words) + 2 * string + struct.pack("<I14i", 1, *layout)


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
    if target == "runtime":
        kinds = [*range(1, 8), *[6] * 30]
        return [runtime_scene(a, kind) for a in ("x86_64", "arm64") for kind in kinds]
    if target == "go":
        return list(go_functions())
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
