"""Naps in many kinds of frame, and prints the callers of each nap as Python itself sees them.

It takes the number of rounds. It imports only built-in modules, so that a guest needs no library for it.
"""

import _thread
import posix
import sys
import time

seen = set()


def nap():
    frame, callers = sys._getframe(1), []
    while frame:
        code = frame.f_code
        name, file = getattr(code, "co_qualname", code.co_name), code.co_filename.rpartition("/")[2]
        callers.append(f"{name} ({file}:{frame.f_lineno})")
        frame = frame.f_back
    seen.add(";".join(reversed(callers)))
    time.sleep(0.002)
    return 0


def tell():
    while seen:
        posix.write(1, seen.pop().encode() + b"\n")


class Shop:
    def __init__(self, naps):
        if naps:
            nap()

    @property
    def price(self):
        def discount():
            return nap()

        return max(
            1,
            discount(),
        )


def größe():
    return 价格()


def 价格():
    return 𠀀()


def 𠀀():
    return nap()


def inner():
    try:
        yield nap()
    except KeyError:
        yield nap()


def outer():
    yield from inner()


async def fetch():
    return nap()


async def handle():
    await fetch()


def recurse(depth):
    return nap() if not depth else recurse(depth - 1) if depth % 3 else sum(map(recurse, [depth - 1]))


def made(number):
    """Its code is freed at once, and the next one's gets the same address."""
    names = {"nap": nap}
    exec(compile("\n" * (number % 3) + f"def made_{number}(): nap()", f"made_{number}.py", "exec"), names)
    names.pop(f"made_{number}")()


def in_a_thread(done):
    nap()
    done.release()


def in_a_child():
    if not posix.fork():
        seen.clear()
        nap()
        tell()
        posix._exit(0)
    posix.wait()


def one_round():
    # By the last, the interpreter has specialized the call.
    for count in range(100):
        Shop(count == 99)
    Shop(False).price
    größe()
    sorted([1], key=lambda _: nap())
    generator = outer()
    next(generator)
    generator.throw(KeyError)
    list(handle().__await__())
    recurse(60)
    exec(compile("x = 1\n" * 300 + "\n" * 300 + "for _ in 1, 2:\n nap()\n" + "x = 2\n" * 9, "long.py", "exec"))
    for number in range(10, 30):
        made(number)
    in_a_child()
    done = _thread.allocate_lock()
    done.acquire()
    _thread.start_new_thread(in_a_thread, (done,))
    done.acquire()


for _ in range(int(sys.argv[1])):
    one_round()
tell()
# A thread that meets the finalization calls pthread_exit(), which needs a library that a guest lacks.
posix._exit(0)
