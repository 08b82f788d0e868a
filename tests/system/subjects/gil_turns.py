"""Four threads compute in turns. Prints the pid, and how long they were off a CPU by their own clocks."""

import os
import threading
import time

END = time.monotonic_ns() + 1_500_000_000
off_cpu = []


def compute():
    start = time.monotonic_ns() - time.thread_time_ns()
    while time.monotonic_ns() < END:
        pass
    off_cpu.append(time.monotonic_ns() - time.thread_time_ns() - start)


threads = [threading.Thread(target=compute) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(os.getpid(), sum(off_cpu))
