# SPDX-License-Identifier: GPL-2.0-only
"""no_blob.py LIBJVM: spins in a part of HotSpot's code heap that no blob describes."""

import ctypes
import os
import sys
from pathlib import Path

JNI_VERSION = 0x150000
LOOP = {"x86_64": "ebfe", "aarch64": "00000014"}

arguments = (ctypes.c_int * 6)(JNI_VERSION)
results = [ctypes.byref(ctypes.c_void_p()) for _ in range(2)]
assert not ctypes.CDLL(sys.argv[1]).JNI_CreateJavaVM(*results, arguments)
lines = Path("/proc/self/maps").read_text().splitlines()
ranges = [line.split()[0].split("-") for line in lines if " rwxp " in line]
end = max((int(end, 16) - int(start, 16), int(end, 16)) for start, end in ranges)[1]
code = bytes.fromhex(LOOP[os.uname().machine])
ctypes.memmove(end - 64, code, len(code))
print("spinning", flush=True)
ctypes.CFUNCTYPE(None)(end - 64)()
