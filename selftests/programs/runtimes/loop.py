# SPDX-License-Identifier: GPL-2.0-only
"""Calls, allocation and collection, for as many seconds as the argument says."""

import sys
import time


def make(i):
    return {"number": i, "text": str(i), "list": [i] * 5}


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


kept = [None] * 20000
end = time.time() + float(sys.argv[1])
while time.time() < end:
    for i in range(len(kept)):
        kept[i] = make(i)
    fibonacci(15)
