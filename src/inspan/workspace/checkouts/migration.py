"""Release 0.1.0 made linked worktrees. Each becomes a checkout of today's kind, under a live worker too."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from inspan import InspanError, runs
from inspan._deleting import delete
from inspan._threads import in_thread
from inspan.workspace import records
from inspan.workspace.checkouts.own_git import OwnGit
from inspan.workspace.checkouts.site import Site
from inspan.workspace.repository import Repository

_RECORDS = "inspan/worktrees/*.json"


def is_due(repository: Repository) -> bool:
    return any(repository.git_dir.glob(_RECORDS))


async def upgrade(repository: Repository, *, owner: Path) -> None:
    """The worktrees of that run, and of deleted runs. Those of others may be in use by the old release."""
    for file in repository.git_dir.glob(_RECORDS):
        record = None
        with suppress(OSError, InspanError):
            record = records.load(file)
        if not record or record["home"] != str(runs.home()):
            continue
        base = await repository.git("branch", "--show-current") or "main"  # It is only shown, and was not recorded.
        site = Site(repository, file.stem, record["branch"], base, Path(record["run"]), record["created"])
        with suppress(InspanError):
            if site.owner == owner or site.is_abandoned:
                await _upgrade_site(site)
                file.unlink(missing_ok=True)


async def _upgrade_site(site: Site) -> None:
    repository = site.repository
    await in_thread(site.make)
    for link in repository.git_dir.glob("worktrees/*/gitdir"):
        path = Path(link.read_text().strip()).parent
        if not path.is_relative_to(site.folder.resolve()):
            continue
        is_working = path.parent.parent == site.folder.resolve()
        own = site.checkout(None if is_working else path.parent.name)
        head = await repository.git(f"--git-dir={link.parent}", "rev-parse", "--verify", "HEAD", ok=(0, 128))
        if head and own.checkout.exists and (site.folder / "ready").exists():
            await _unlink(own, head)
        else:
            await own.checkout.remove()
        await in_thread(delete, link.parent)


async def _unlink(own: OwnGit, head: str) -> None:
    await own.checkout.measure_from(head)
    await own.renew(head, guarded=False)
