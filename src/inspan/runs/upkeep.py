"""What `gc` finds on the disk, and when each thing may go. This layer knows the runs, and each above it its own files.

Everything is judged before anything is deleted, so a dry run says what a real one does. Each deletion then looks
again, under the lock that a user of the thing would hold.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from inspan._deleting import empty, set_aside, size_of
from inspan.core.model.errors import InspanError, RunBusy
from inspan.core.model.outcomes import Outcome
from inspan.core.store import database
from inspan.core.store.ledger import Ledger
from inspan.runs import lock
from inspan.runs.catalog import list_runs
from inspan.runs.lock_queue import StateLockQueue
from inspan.runs.places import UNRECORDED, home, ref_of, runs_folder
from inspan.runs.removal import account_of, has_workers, remove, wait_for
from inspan.runs.settings import Settings, opened
from inspan.runs.shipped import Account, Holder, descriptor_of

RECENT = "it is recent"
_RUNNING = "it is running"
HEX = "[0-9a-f]"
"""For patterns. Only names that inspan makes are looked at: the state folder may be one that has other files."""
_GRACE = 3600
"""For what has no lock to ask, and is in use for a moment only."""
_UNFINISHED = {
    "waiting": "it is waiting",
    "exhausted": "it has spent its budget, and is unfinished",
    "cancelled": "it was cancelled, and can be resumed",
    None: "it is unfinished",
}


class Kept(Exception):
    """Why something has to stay after all."""


@dataclass(frozen=True)
class Item:
    kind: str
    name: str
    paths: Sequence[Path]
    """For its size."""
    reason: str | None = None
    """Why it stays."""
    remove: Callable[[], object] = lambda: None
    """Raises `Kept` if that has changed."""
    next: str | None = None
    """The command that deletes it all the same."""


@dataclass
class Survey:
    """What has been decided about the runs."""

    before: float
    """What was last used after this time stays."""
    going: dict[Path, Account] = field(default_factory=dict)
    staying: list[Account] = field(default_factory=list)
    needed_by: dict[str, str] = field(default_factory=dict)
    """The ids of runs whose files an unfinished one names, each with the id of that."""
    projects: set[Path] = field(default_factory=set)
    """The folders that any run has worked in."""
    in_use: set[Path] = field(default_factory=set)
    """Those of the runs that may go on."""

    def if_recent(self, *paths: Path, is_unguarded: bool = False) -> str | None:
        before = min(self.before, time.time() - _GRACE) if is_unguarded else self.before
        for path in paths:
            with suppress(OSError):
                if path.lstat().st_mtime > before:
                    return RECENT
        return None


def carry_out(items: Iterable[Item], *, dry_run: bool) -> dict[str, Any]:
    """What `inspan gc --json` prints. One thing that cannot be deleted stops no other."""
    sized = [(item, sum(map(size_of, item.paths))) for item in items]  # First: a run's checkouts go with it.
    lists: dict[str, list[dict[str, Any]]] = {"removed": [], "kept": [], "failed": []}
    for item, size in sized:
        outcome, reason = "kept" if item.reason else "removed", item.reason
        try:
            if not (reason or dry_run) and all(map(os.path.lexists, item.paths)):
                item.remove()
        except Kept as why:
            outcome, reason = "kept", str(why)
        except (InspanError, OSError) as error:
            outcome, reason = "failed", str(error)
        entry = {"kind": item.kind, "name": item.name, "bytes": size, "reason": reason, "next": item.next}
        lists[outcome].append(entry)
    return {"dry_run": dry_run, "freed": sum(it["bytes"] for it in lists["removed"]), **lists}


def stored_runs(survey: Survey, holder: Holder) -> list[Item]:
    """Fills in the survey. `holder` knows what any workflow may have left in its checkouts and copies."""
    items = {run.folder: _judge(run.folder, survey, holder) for run in list_runs()}
    for folder in [it for it in survey.going if it.name in survey.needed_by]:
        items[folder] = replace(items[folder], reason=f"run {survey.needed_by[folder.name]} uses its files")
        survey.staying.append(survey.going.pop(folder))
    return list(items.values())


@contextmanager
def holding_lock(name: str) -> Iterator[None]:
    """That of `run.lock`, if it is free."""
    with closing(StateLockQueue(runs_folder() / "gc")) as queue:
        if queue.obstacle(ticket := queue.take(name, "", shared=False, holding=())):
            queue.give_back(ticket)
            raise Kept("it is in use")
        try:
            yield
        finally:
            queue.give_back(ticket)


def leftovers(survey: Survey) -> Iterator[Item]:
    """What kills have left in the state folder, and the runs that `doctor` kept to show."""
    for folder in (runs_folder(), home()):
        yield from half_deleted(folder)
    for draft in sorted(runs_folder().glob(".draft-*")):
        yield Item("leftover", str(draft), [draft], survey.if_recent(draft, is_unguarded=True), partial(empty, draft))
    for probe in sorted(home().glob("probe-*")):
        if (run := probe / "run").joinpath(database.FILE).exists():
            reason = _RUNNING if lock.is_held(run) else survey.if_recent(run, is_unguarded=True)
            yield Item("leftover", str(probe), [probe], reason, partial(_remove_probe, probe))


def unrecorded() -> list[Item]:
    return [Item("leftover", str(it), [it], remove=partial(remove, it)) for it in runs_folder().glob(f"{UNRECORDED}*")]


def half_deleted(folder: Path) -> Iterable[Item]:
    return [Item("leftover", str(it), [it], remove=partial(empty, it)) for it in sorted(folder.glob(".discarded-*"))]


def _judge(folder: Path, survey: Survey, holder: Holder) -> Item:
    check = partial(_require_finished, folder, survey.before, holder)
    item = Item("run", ref_of(folder), [folder], remove=partial(_remove_run, folder, check))
    by_hand = shlex.join(("inspan", "rm", item.name))
    try:
        with opened(folder, scratch=True) as (ledger, settings):
            account, is_done = account_of(folder, ledger, settings), _state(ledger) == "done"
            try:
                if lock.is_held(folder):
                    raise Kept(_RUNNING)
                check(ledger, settings)
            except (Kept, InspanError, OSError, LookupError, TypeError) as why:  # A newer inspan may have stored it.
                reason = str(why) if isinstance(why, Kept) else f"cannot tell where its work is: {why}"
                item = replace(item, reason=reason, next=None if reason in (RECENT, _RUNNING) else by_hand)
    except InspanError as error:
        return replace(item, reason=str(error), next=by_hand)
    survey.projects |= (projects := _projects(account, settings))
    if not item.reason:
        survey.going[folder] = account
        return item
    survey.staying.append(account)
    if not is_done or item.reason == _RUNNING:
        survey.in_use |= projects
        survey.needed_by |= dict.fromkeys(_runs_named_in(settings), item.name)
    return item


def _require_finished(folder: Path, before: float, holder: Holder, ledger: Ledger, settings: Settings) -> None:
    if has_workers(folder, ledger):
        raise Kept("it may have workers at work")
    if (state := _state(ledger)) not in ("done", "failed") or ledger.live_launches():
        raise Kept(_UNFINISHED.get(state, _UNFINISHED[None]))
    if max(ledger.get("ending")["time"], ledger.last_event()) > before:
        raise Kept(RECENT)
    if folder.is_symlink():
        raise Kept("its folder is a link")
    shipped, account = descriptor_of(settings.flow), account_of(folder, ledger, settings)
    if shipped and shipped.holds:
        reason = wait_for(shipped.holds(account))
    elif state == "failed" and any(it.outcome in (Outcome.ACCEPTED, Outcome.REJECTED) for it in ledger.outlines()):
        reason = "it failed, and a resume would go on from the work that it has"
    else:
        reason = None
    if reason := reason or wait_for(holder(account)):
        raise Kept(reason)


def _remove_run(folder: Path, check: Callable[[Ledger, Settings], None]) -> None:
    try:
        remove(folder, check=check)
    except RunBusy:
        raise Kept(_RUNNING) from None


def _remove_probe(probe: Path) -> None:
    remove(probe / "run")
    empty(set_aside(probe))


def _state(ledger: Ledger) -> str | None:
    return (ledger.get("ending") or {}).get("state")


def _projects(account: Account, settings: Settings) -> set[Path]:
    found = {account.workdir}
    if (shipped := descriptor_of(settings.flow)) and shipped.headline:
        with suppress(InspanError, LookupError, TypeError):  # A newer inspan may have stored it.
            found.add(Path(shipped.headline(account.value, account.args, "done").project or account.workdir))
    return found


def _runs_named_in(settings: Settings) -> list[str]:
    """As when one run's output is another's argument."""
    inside = re.escape(json.dumps(f"{runs_folder()}/", ensure_ascii=False)[1:-1])
    return re.findall(rf"{inside}([\w.-]+)", json.dumps(asdict(settings), ensure_ascii=False))
