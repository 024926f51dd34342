# SPDX-License-Identifier: GPL-2.0-only
"""raw_stacks.py PID MAPS: turns bpftrace's raw stacks of PID into perf's form."""

import sys

ranges = []
with open(sys.argv[2]) as maps:
    for line in maps:
        span, _, offset, _, _, *path = line.split()
        start, end = (int(word, 16) for word in span.split("-"))
        ranges.append((start, end, int(offset, 16), path[0] if path else "anon"))


def place(address):
    for start, end, offset, path in ranges:
        if start <= address < end:
            return f"{path}+{address - start + offset:#x}"
    return "unknown"


# The first and the last may be incomplete.
for stack in sys.stdin.read().split("\n\n")[1:-1]:
    pid, *frames = stack.split() or [""]
    if pid == sys.argv[1]:
        print(*(f"{frame} ({place(int(frame, 16))})" for frame in frames), sep="\n")
        print()
