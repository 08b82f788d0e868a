"""A worker spends most of its time without the GIL, and the rest in render(). Prints the pid and the two tids."""

import hashlib
import os
import threading
import time


def for_a_while(seconds, work):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        work()


def digest(data=bytes(4 << 20)):
    hashlib.sha256(data)


def render():
    for _ in range(50000):
        pass


def work():
    for _ in range(4):
        for_a_while(0.15, digest)
        for_a_while(0.08, render)


worker = threading.Thread(target=work)
worker.start()
while worker.is_alive():
    time.sleep(0.002)
    time.sleep(0.002)
print(os.getpid(), worker.native_id)
