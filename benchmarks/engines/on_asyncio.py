"""The floor: no durability at all."""

import asyncio
import time

from worker import JOBS, WIDTH, work


async def main():
    numbers = iter(range(JOBS))

    async def lane():
        return [await work(number) for number in numbers]

    began = time.perf_counter()
    await asyncio.gather(*(lane() for _ in range(WIDTH)))
    print(time.perf_counter() - began)


asyncio.run(main())
