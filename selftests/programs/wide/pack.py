# SPDX-License-Identifier: GPL-2.0-only
"""pack.py zip|plain OUT FILE...: appends the files to OUT, each page-aligned.

A FILE that is a number stands for that many MiB of other data.
"""

import os
import struct
import sys
import zipfile
from pathlib import Path

ALIGNMENT = 16384
ZIP_HEADER_SIZE = 30
PADDING_FIELD = 0xD935

kind, target, *names = sys.argv[1:]
contents = [bytes(int(n) << 20) if n.isdigit() else Path(n).read_bytes() for n in names]

Path(target).touch()
# Not in append mode: zipfile goes back to finish each header.
with Path(target).open("r+b") as out:
    out.seek(0, os.SEEK_END)
    if kind == "plain":
        for data in contents:
            out.write(bytes(ALIGNMENT - out.tell() % ALIGNMENT) + data)
    else:
        with zipfile.ZipFile(out, "w") as archive:
            archive.writestr("packed", contents[-1], zipfile.ZIP_DEFLATED)
            for number, data in enumerate(contents):
                entry = zipfile.ZipInfo(f"lib/{number}")
                used = out.tell() + ZIP_HEADER_SIZE + len(entry.filename) + 4
                gap = -used % ALIGNMENT
                entry.extra = struct.pack("<HH", PADDING_FIELD, gap) + bytes(gap)
                archive.writestr(entry, data)
