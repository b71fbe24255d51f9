"""inspan, with nothing switched off: it has no such settings."""

import asyncio
import time

from worker import ARGV, FOLDER, JOBS, WIDTH, stop_at_end

from inspan import Command, Job, open_run


async def main():
    opened = open_run(FOLDER / "run", worker=Command(ARGV), concurrency=WIDTH)
    began = time.perf_counter()
    async with opened as run:
        jobs = (Job(f"job{number}", "Work.") for number in range(JOBS))
        results = [await run.do(job) for job in jobs] if WIDTH == 1 else await run.all(jobs)
        assert len(results) == JOBS
        stop_at_end(began)
    print(time.perf_counter() - began)


asyncio.run(main())
