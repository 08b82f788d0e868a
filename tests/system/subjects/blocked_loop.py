"""An event loop that a careless call blocks twice. Prints its pid, and for how long it was blocked."""

import asyncio
import os
import time


async def main():
    blocked_ns = 0
    for turn in range(60):
        await asyncio.sleep(0.015)
        if turn in (20, 40):
            start = time.monotonic_ns()
            time.sleep(0.25)
            blocked_ns += time.monotonic_ns() - start
    print(os.getpid(), blocked_ns)


asyncio.run(main())
