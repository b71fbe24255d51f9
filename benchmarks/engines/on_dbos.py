"""DBOS on SQLite, as it comes: one workflow, and one step for each job."""

import asyncio
import os
import time

from dbos import DBOS, SetWorkflowID
from worker import FOLDER, JOBS, WIDTH, stop_at_end, work

DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{FOLDER}/dbos.sqlite", "log_level": "ERROR"})
slots = asyncio.Semaphore(WIDTH)
began = []


@DBOS.step()
async def job(number):
    async with slots:
        return await work(number)


@DBOS.workflow()
async def flow():
    began.append(time.perf_counter())
    if WIDTH == 1:
        results = [await job(number) for number in range(JOBS)]
    else:
        results = await asyncio.gather(*(job(number) for number in range(JOBS)))
    stop_at_end(began[0])
    print(time.perf_counter() - began[0], flush=True)
    return len(results)


async def main():
    DBOS.launch()
    if await DBOS.get_workflow_status_async("bench"):  # Then `launch` has begun to recover it.
        await (await DBOS.retrieve_workflow_async("bench")).get_result()
    else:
        with SetWorkflowID("bench"):
            await flow()
    os._exit(0)  # Its orderly shutdown waits on pollers, which is no cost of the work.


asyncio.run(main())
