"""When checkouts, copies, snapshots and refs may go. See `runs/upkeep.py`."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from inspan import InspanError, runs
from inspan._deleting import delete, empty, set_aside
from inspan.runs.places import checkouts_folder, stores_folder
from inspan.runs.settings import opened
from inspan.runs.shipped import Account, Json
from inspan.runs.upkeep import HEX, Item, Kept, Survey, half_deleted, holding_lock
from inspan.workspace import applying, records, stores
from inspan.workspace.checkouts import preparation
from inspan.workspace.checkouts.files import is_under
from inspan.workspace.checkouts.site import Site
from inspan.workspace.checkouts.working import Working
from inspan.workspace.repository import Repository


async def work_left_by(run: Account) -> str | None:
    """What a finished run has that reached neither the user's folder nor their repository."""
    if patch := min(run.folder.glob("snapshots/*/discarded/*.patch"), default=None):
        return f"it has the only copy of work that was refused or undone, as {patch}"
    for file in run.folder.glob(f"snapshots/*/work/{HEX * 16}.json"):
        work = records.load(file) or {}
        if not work["ended"] and (work["pending"] or (work["begun"] and work["copy"])):
            return "it has edits that were never applied"
    for worktree in _worktrees(run):
        if (folder := checkouts_folder() / worktree["site"]).exists() and (reason := await _work_in(folder)):
            return f"its checkout {folder} {reason}"
    return None


async def repositories(survey: Survey) -> list[Repository]:
    """Those that runs have worked in, each once."""
    found: dict[Path, Repository] = {}
    for folder in sorted(survey.projects | {site.repository.root for site in Site.on_disk()}):
        with suppress(InspanError, OSError):
            repository = await Repository.open(folder)
            found.setdefault(repository.git_dir, repository)
    return list(found.values())


async def leftovers(survey: Survey, known: Iterable[Repository]) -> list[Item]:
    items = [*half_deleted(checkouts_folder()), *half_deleted(stores_folder()), *_stores(survey)]
    items += [item async for item in _checkouts(survey)]
    for repository in known:
        with suppress(InspanError):
            items += [item async for item in _refs(survey, repository)]
    why = "it has versions of files that are nowhere else"
    return items + [Item("work", str(it), [it], why) for it in sorted(runs.home().glob("kept/*"))]


def _worktrees(run: Account) -> list[Json]:
    values = (step["value"] for step in run.steps if step["name"].rpartition("/")[2] == "worktree")
    return [it for it in values if isinstance(it, dict) and it.keys() >= {"site", "branch", "base"}]


# Checkouts


async def _checkouts(survey: Survey) -> AsyncIterator[Item]:
    """One whose run stays is a part of that run."""
    owners = {checkouts_folder() / it["site"] for run in survey.staying for it in _worktrees(run)}
    for folder in sorted({*checkouts_folder().glob("[!.]*")} - owners):
        site = Site.at(folder)
        with suppress(InspanError):  # Its run cannot be read, and is listed for that.
            if site and site.owner not in survey.going and _has_a_run(site):
                continue
            reason = await _work_in(folder)
            reason = reason and f"it {reason}"
            if site and site.owner not in survey.going:
                reason = reason or survey.if_recent(folder)
            yield Item("checkout", str(folder), [folder], reason, partial(_close, folder))


def _has_a_run(site: Site) -> bool:
    """As `not is_abandoned`, which may migrate a ledger."""
    if not any(site.owner.glob("ledger.*")):
        return False
    with opened(site.owner, scratch=True) as (_, settings):
        return settings.created == site.created


async def _work_in(folder: Path) -> str | None:
    """It only reads, and runs no git that a worker could have configured."""
    if not (site := Site.at(folder)):
        return "has no record that tells what is in it"
    checkout, repository = site.checkout().checkout, site.repository
    if not checkout.exists:
        return None
    if not checkout.commit:
        return "was left half made"
    try:
        products = preparation.products(checkout)
        new = [name for name in await checkout.untracked(ignored=False) if not is_under(name, products)]
        if new or await checkout.names("ls-files", "--modified"):
            return "has uncommitted files"
        refs = await repository.git("ls-remote", checkout.path / ".git", "HEAD", "refs/heads/*", "refs/stash")
        commits = "".join(f"{line.split()[0]}\n" for line in refs.splitlines())
        if "\trefs/stash" in refs or "missing" in await repository.git("cat-file", "--batch-check", stdin=commits):
            return "has commits that are nowhere else"
    except (InspanError, OSError):
        return f"cannot be compared with {repository.root}"
    return None


def _close(folder: Path) -> None:
    if not (site := Site.at(folder)):
        raise Kept("its record has gone")
    with holding_lock(site.repository.lock_name("worktrees")):
        if not site.is_abandoned:
            raise Kept("its run stays")
        if not site.checkout().checkout.exists:
            empty(set_aside(folder))
        elif not asyncio.run(Working(site).close()):
            raise Kept("it holds work that git cannot save")


# Refs


async def _refs(survey: Survey, repository: Repository) -> AsyncIterator[Item]:
    """Other state folders may share the repository, so only the refs of the runs that go are known to be void."""
    going = {it["site"]: (run.folder, it) for run in survey.going.values() for it in _worktrees(run)}
    branches = {f"refs/heads/{it['branch']}": it["base"] for _, it in going.values()}
    listing = await repository.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/inspan", "refs/heads")
    for commit, ref in (line.split(" ") for line in listing.split("\n") if line):
        name, (kind, _, site) = f"{ref} in {repository.root}", ref.removeprefix("refs/inspan/").partition("/")
        if kind == "saved":
            yield Item("ref", name, [], "it has work that was never committed")
        elif kind in ("held", "merged") and site in going:
            yield Item("ref", name, [], remove=partial(_delete_ref, repository, ref, commit, going[site][0]))
        elif ref in branches and not await repository.contains(await repository.tip(branches[ref]) or "HEAD", commit):
            yield Item("ref", name, [], f"it has commits that {branches[ref]} lacks")


def _delete_ref(repository: Repository, ref: str, commit: str, owner: Path) -> None:
    if owner.exists():
        raise Kept("its run stays")
    if asyncio.run(repository.git("for-each-ref", ref)):  # It may have gone with the checkout.
        asyncio.run(repository.git("update-ref", "-d", ref, commit))


# Snapshots and copies


def _stores(survey: Survey) -> Iterator[Item]:
    for store in sorted(stores_folder().glob(HEX * 16)):
        if stores.users(store) <= survey.going.keys():
            yield Item("snapshots", str(store), [store], remove=partial(_remove_store, store))
            continue
        yield from half_deleted(store)
        for copy in sorted(it for it in store.glob("*") if it.name.isdigit()):
            is_claimed = copy.with_suffix(".claim").exists()
            reason = "a run has work in it" if is_claimed else survey.if_recent(copy, copy.with_suffix(".stamps.json"))
            yield Item("copy", str(copy), [copy], reason, partial(_remove_copy, copy))


def _remove_store(store: Path) -> None:
    with stores.locked(stores_folder()):
        if not store.exists():
            return
        if stores.users(store):
            raise Kept("a run uses it")
        applying.settle(store)
        trash = set_aside(store)
    empty(trash)


def _remove_copy(copy: Path) -> None:
    with stores.locked(copy.parent):
        if copy.with_suffix(".claim").exists():
            raise Kept("a run has work in it")
        for what_it_had in (".stamps.json", ".status.json"):
            delete(copy.with_suffix(what_it_had))
        trash = set_aside(copy)
    empty(trash)
