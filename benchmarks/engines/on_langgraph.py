"""LangGraph's functional API with its SQLite checkpointer and `durability="sync"`: one task for each job."""

import asyncio
import time

from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.func import entrypoint, task
from worker import FOLDER, JOBS, STOP_AT_END, WIDTH, stop_at_end, work

slots = asyncio.Semaphore(WIDTH)


@task
async def job(number):
    async with slots:
        return await work(number)


async def main():
    async with AsyncSqliteSaver.from_conn_string(f"{FOLDER}/langgraph.sqlite") as saver:

        @entrypoint(checkpointer=saver)
        async def flow(jobs):
            if WIDTH == 1:
                results = [await job(number) for number in range(jobs)]
            else:
                results = await asyncio.gather(*(job(number) for number in range(jobs)))
            if STOP_AT_END:
                await written(saver)
            stop_at_end(began)
            return len(results)

        config = {"configurable": {"thread_id": "bench"}}
        resuming = await saver.aget(config)
        began = time.perf_counter()
        await flow.ainvoke(None if resuming else JOBS, config, durability="sync")
        print(time.perf_counter() - began)


async def written(saver):
    """A task's result is written in the background, and those that are still queued would be lost."""
    while (await saver.conn.execute_fetchall("SELECT count(DISTINCT task_id) FROM writes"))[0][0] < JOBS:
        await asyncio.sleep(0.1)


asyncio.run(main())
