"""Migrate each test file in a worktree of its own, eight at a time. Merge those that pass; list the others.

python make_project.py /tmp/shop
inspan run flow.py --workdir /tmp/shop -j 8 --worker 'cmd:./stand_in.py'   # no login, no model
inspan run flow.py --workdir /tmp/shop -j 8 --worker claude
"""

import asyncio
import shlex
from pathlib import Path

from inspan import Job, JobFailed, Run, shell
from inspan.workspace import MergeRefused, worktree

WORKERS = 8
PROMPT = "In {file}, replace unittest's removed assertEquals with assertEqual. Change no other file."


def files_to_migrate(root: Path) -> list[str]:
    return sorted(file.name for file in root.glob("test_*.py") if b"assertEquals" in file.read_bytes())


async def migrate(run: Run, file: str) -> str | None:
    """Why the file is not merged, or None if it is."""
    verify = f"! grep -n assertEquals {shlex.quote(file)} && python3 -B {shlex.quote(file)}"
    async with worktree(run) as tree:
        prompt = PROMPT.format(file=file)
        job = Job("edit", prompt, workdir=tree.path, prepare=tree.reset, check=shell(verify), attempts=2)
        try:
            commit = await tree.commit(f"Migrate {file}", after=await run.do(job))
            await tree.merge(commit, reverify=verify)
        except (JobFailed, MergeRefused) as failure:
            return str(failure)
    return None


async def main(run: Run) -> dict[str, object]:
    # A step, because the merges change what a second look would find.
    files = await run.step("files", files_to_migrate, run.workdir)
    desks = asyncio.Semaphore(WORKERS)  # -j limits the launches, and this the worktrees on disk.

    async def in_turn(file: str) -> str | None:
        async with desks:
            return await migrate(run.scope(file), file)

    failures = dict(zip(files, await asyncio.gather(*map(in_turn, files)), strict=True))
    return {
        "merged": [file for file, failure in failures.items() if failure is None],
        "failed": {file: failure for file, failure in failures.items() if failure},
    }
