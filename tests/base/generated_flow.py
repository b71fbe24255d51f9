"""The workflow that `test_generated.py` runs: it does what the tree in `plan.json` says.

Every node gets the value before it and gives a digest, so a wrong or stale result anywhere changes the run's value.
"""

import asyncio
import hashlib
import json
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from inspan import Job, JobFailed, Reject, Run


def digest(*parts):
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:10]


def task_of(node, given):
    """Stands for one piece of work: the same task must never be done twice."""
    return digest(node["name"], node["edits"], given)


def slowly(task: str) -> str:
    time.sleep(0.05)
    return task


@dataclass(frozen=True)
class Branch:
    run: Run
    own_locks: dict
    held: str = ""
    """The run's locks around this branch, each as LOCK:MODE:NODE and a comma."""

    async def do(self, node, given):
        return await getattr(self, node["kind"])(node, task_of(node, given))

    def each(self, node, task):
        return [self.do(child, task) for child in node["children"]]

    def job_for(self, node, task, **fields):
        return Job(node["name"], f"{task} {node['conduct']} {self.held}\n", **fields)

    async def job(self, node, task):
        try:
            return (await self.run.do(self.job_for(node, task))).text
        except JobFailed:
            return "failed"

    async def checked(self, node, task):
        async def check(result):
            inside = replace(self, run=self.run.scope(result.launch))
            result.note(found=await inside.do(node["children"][0], result.text))
            if node["rejects"] and result.text.endswith(".1"):
                raise Reject("again")

        result = await self.run.do(self.job_for(node, task, check=check))
        return digest(result.text, result.notes["found"])

    async def all(self, node, task):
        jobs = [self.job_for(job, task_of(job, task)) for job in node["jobs"]]
        results = await self.run.all(jobs, keep_going=True)
        return digest(*("failed" if isinstance(it, JobFailed) else it.text for it in results))

    async def first(self, node, task):
        await self.run.first(node["name"], [self.job_for(job, task_of(job, task)) for job in node["jobs"]])
        return task

    async def decide(self, node, task):
        return await self.run.decide(node["name"], "Which?", show=task, returns=str)

    async def command(self, node, task):
        return (await self.run.exec(["printf", task], name=node["name"])).output

    async def thread(self, node, task):
        return await self.run.step(node["name"], slowly, task)

    async def wait(self, node, task):
        return await asyncio.get_running_loop().run_in_executor(None, slowly, task)

    async def step(self, node, task):
        return await self.run.step(node["name"], self.do, node["children"][0], task)

    async def sequence(self, node, task):
        for child in node["children"]:
            task = await self.do(child, task)
        return task

    async def asyncio_gather(self, node, task):
        return digest(*await asyncio.gather(*self.each(node, task)))

    async def run_gather(self, node, task):
        return digest(*await self.run.gather(*self.each(node, task)))

    async def task_group(self, node, task):
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(branch) for branch in self.each(node, task)]
        return digest(*(it.result() for it in tasks))

    async def asyncio_lock(self, node, task):
        async with self.own_locks[node["lock"]]:
            return await self.do(node["children"][0], task)

    async def run_lock(self, node, task):
        held = f"{self.held}{node['lock']}:{'shared' if node['shared'] else 'alone'}:{node['name']},"
        async with self.run.lock(f"lock-{node['lock']}", shared=node["shared"]):
            return await replace(self, held=held).do(node["children"][0], task)


async def main(run):
    return await Branch(run, defaultdict(asyncio.Lock)).do(json.loads(Path("plan.json").read_text()), "")
