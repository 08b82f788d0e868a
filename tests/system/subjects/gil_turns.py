"""Four threads compute in turns. Prints the pid, and how long they were off a CPU by their own clocks."""

import os
import threading
import time

SPAN_NS = 1_500_000_000
go = threading.Event()
off_cpu = []


def compute():
    go.wait()
    while time.monotonic_ns() < start + SPAN_NS:
        pass
    off_cpu.append(time.monotonic_ns() - start - time.thread_time_ns())


threads = [threading.Thread(target=compute) for _ in range(4)]
for thread in threads:
    thread.start()
start = time.monotonic_ns()
go.set()
for thread in threads:
    thread.join()
print(os.getpid(), sum(off_cpu))
