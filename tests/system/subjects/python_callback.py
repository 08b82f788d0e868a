"""libc calls back into Python, two levels deep. Prints a line, and naps there until its input ends."""

import ctypes
import select

libc = ctypes.CDLL(None)
comparison = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)


def wait(*_):
    print(flush=True)
    select.select([0], [], [])
    return 0


def search(*_):
    libc.bsearch(b"a", b"a", 1, 1, comparison(wait))
    return 0


def sort():
    libc.qsort(ctypes.create_string_buffer(2), 2, 1, comparison(search))


sort()
