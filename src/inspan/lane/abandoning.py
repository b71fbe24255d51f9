"""Giving up a lane that will not be run again."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from inspan import Run
from inspan.lane.planning.claims import Claims
from inspan.lane.report import Report
from inspan.workspace import GitError, Repository
from inspan.workspace.checkouts.site import Site
from inspan.workspace.checkouts.working import Working


async def abandon(run: Run, report: Report) -> None:
    """Its issue is free again, and its checkouts go. Its branch stays, and uncommitted files are saved."""
    if run.dry_run:
        return
    with run.working, suppress(GitError):
        repository = await Repository.open(report.repo)
        await Claims(run, repository).release([f"issue #{report.issue}"])
        site = replace(Site.of(run, repository, report.base), branch=report.branch)
        await Working(site).close()
        report.worktree, report.saved = None, await site.saved()
    run.report(report)
