# SPDX-License-Identifier: GPL-2.0-only
"""named.py WHAT [NUMBER]: Python code whose stacks are known.

Each call of mark() prints the stack as the interpreter itself has it, innermost
first, and makes a system call that can be sampled.
"""

import os
import sys
import time

number = float(sys.argv[2]) if len(sys.argv) > 2 else 0


def mark():
    frame, names = sys._getframe(), []
    while frame:
        names.append(f"py::{frame.f_code.co_qualname}:{frame.f_code.co_filename}")
        frame = frame.f_back
    print(os.getpid(), *names, sep=";", flush=True)
    os.getppid()


def spin():
    for _ in range(200000):
        pass


def c(work):
    work()


def b(work):
    c(work)


def a(work):
    b(work)


def chain(work=spin):
    end = time.monotonic() + number
    while time.monotonic() < end:
        a(work)


def sleep():
    def nap():
        time.sleep(0.01)

    chain(nap)


def library():
    import ctypes

    path = os.path.dirname(__file__) + "/libcallback.so"
    return ctypes.CDLL(path), ctypes.CFUNCTYPE(ctypes.c_int)


def callback():
    code, wrap = library()

    def called_back():
        mark()
        return 0

    def calls_c():
        code.c_outer(wrap(called_back))

    a(calls_c)


def without_gil():
    import threading

    code, _ = library()

    def in_c():
        code.c_spin(1000000)

    never = threading.Event()
    worker = threading.Thread(target=chain, args=[in_c])
    worker.start()
    for _ in range(20):
        threading.Thread(target=never.wait, daemon=True).start()
    worker.join()


def kinds():
    import asyncio
    import threading

    def inner():
        yield mark()

    def outer():
        yield from inner()

    def catches():
        try:
            yield
        except KeyError:
            yield mark()

    async def leaf():
        await asyncio.sleep(0)
        mark()

    async def root():
        await leaf()

    class Shape:
        def __init__(self):
            mark()

        @property
        def área(self):
            return mark()

        def 面积(self):
            return [mark() for _ in "x"]

    # Often enough for the interpreter to specialise the calls.
    for _ in range(40):
        list(outer())
        for _ in inner():
            shape = Shape()
        sorted([shape.área], key=lambda _: shape.面积())
    thrown = catches()
    next(thrown)
    thrown.throw(KeyError())
    asyncio.run(root())
    thread = threading.Thread(target=a, args=[mark])
    thread.start()
    thread.join()


def workers():
    def only_in_child():
        time.sleep(0.1)
        a(mark)

    a(mark)
    for _ in range(3):
        if not os.fork():
            only_in_child()
            os._exit(0)
        os.wait()


def define(name, file):
    scope = {"mark": mark}
    exec(compile("def f(): mark()", "", "exec"), scope)
    function = scope.pop("f")
    function.__code__ = function.__code__.replace(co_qualname=name, co_filename=file)
    return function


def churn():
    """Each function is freed before the next is made, which gets its addresses."""
    for i in range(int(number)):
        define(f"f{i:06}", f"file{i % 7}")()


def hostile():
    define("a\n7000000000000002 2 forged\n\x1b[2J\x9b\u202e\ud800z", "f\0\r" * 900)()
    define("after", "file")()


def deep(depth=None):
    if depth == 0:
        return mark()
    return deep(int(number) if depth is None else depth - 1)


def own_stack():
    import ctypes

    frames = (ctypes.c_uint64 * 256)()
    mark()
    count = ctypes.CDLL("libsframe-unwind.so.1").sfu_backtrace(frames, 256, None)
    print(*(f"{frame:x}" for frame in frames[:count]), file=sys.stderr)


def blocked():
    def wait():
        mark()
        time.sleep(number)

    a(wait)


def cost():
    """Prints the nanoseconds of a sampled call, NUMBER frames further in."""

    def measure():
        least = None
        for _ in range(10):
            start = time.perf_counter_ns()
            for _ in range(50):
                os.getppid()
            took = time.perf_counter_ns() - start
            least = min(least or took, took)
        print(least / 50)

    # Two methods to a file, which share the string of its name as a module's do.
    files = [f"/srv/app/package/module_{i}.py" for i in range(int(number))]
    work = measure
    for i in range(int(number)):
        scope = {"work": work}
        text = f"class Class:\n def method_{i}(): work()"
        exec(compile(text, files[i // 2], "exec"), scope)
        work = getattr(scope["Class"], f"method_{i}")
    work()


globals()[sys.argv[1]]()
