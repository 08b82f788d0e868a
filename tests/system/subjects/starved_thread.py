"""One thread computes, and another needs the GIL after each nap. Prints the pid, their tids, and the latter's delay."""

import os
import threading
import time

NAP_NS = 2_000_000
is_done = False


def compute():
    while not is_done:
        pass


def serve():
    global is_done
    late_ns = 0
    for _ in range(150):
        start = time.monotonic_ns()
        time.sleep(NAP_NS / 1e9)
        late_ns += time.monotonic_ns() - start - NAP_NS
    is_done = True
    print(os.getpid(), *(thread.native_id for thread in threads), late_ns)


threads = [threading.Thread(target=work) for work in (compute, serve)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
