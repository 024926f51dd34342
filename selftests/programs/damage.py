# SPDX-License-Identifier: GPL-2.0-only
"""damage.py HOW IN OUT: copies a program, with its V2 .sframe spoilt."""

import shutil
import struct
import sys
from pathlib import Path

PT_GNU_SFRAME = 0x6474E554

how, source, target = sys.argv[1:]
data = bytearray(Path(source).read_bytes())
(table,) = struct.unpack_from("<Q", data, 32)
(count,) = struct.unpack_from("<H", data, 56)
header = next(
    at
    for at in range(table, table + 56 * count, 56)
    if struct.unpack_from("<I", data, at)[0] == PT_GNU_SFRAME
)
start, _, _, size = struct.unpack_from("<4Q", data, header + 8)
functions, _, _, _, rows_at = struct.unpack_from("<5I", data, start + 8)
index = start + 28

if how == "truncated":
    struct.pack_into("<Q", data, header + 32, 40)
elif how == "empty":
    struct.pack_into("<Q", data, header + 32, 0)
elif how == "zeros":
    data[start : start + size] = bytes(size)
elif how == "counts":
    struct.pack_into("<I", data, start + 8, functions + 1000)
elif how == "unsorted":
    data[index : index + 40] = data[index + 20 : index + 40] + data[index : index + 20]
elif how == "overlapping":
    first, second = (struct.unpack_from("<i", data, index + n)[0] for n in (0, 20))
    struct.pack_into("<I", data, index + 4, second - first + 1)
elif how == "wrong":
    # Valid, but each function claims that its caller's frame is its own.
    for entry in range(index, index + 20 * functions, 20):
        (first_row,) = struct.unpack_from("<I", data, entry + 8)
        struct.pack_into("<I", data, entry + 12, 1)
        data[index + rows_at + first_row + (1 << (data[entry + 16] & 15)) + 1] = 32
else:
    sys.exit(f"unknown damage {how}")
Path(target).write_bytes(data)
shutil.copymode(source, target)
