"""Bringing the record up to date with the runs' ledgers."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from inspan.core.model.errors import StorageError
from inspan.core.model.folder import LaunchFolder
from inspan.core.seams.meter import Charge
from inspan.core.seams.stream import Follower
from inspan.core.store import database
from inspan.core.store.ledger import Ledger
from inspan.core.store.records import Launch
from inspan.launch import record as launch_record
from inspan.runs import lock
from inspan.runs.outlook import project_of
from inspan.runs.places import UNRECORDED, home, ref_of, runs_folder, top_of
from inspan.runs.settings import Settings, opened
from inspan.runs.spending.record import FILE, Record, RecordError
from inspan.runs.status import launch_state
from inspan.runs.workers import find_worker


def catch_up(record: Record) -> list[str]:
    """Copy from every ledger that has changed. Returns the errors of those that cannot be read."""
    known = {runs_folder() / run.ref: run for run in record.runs()}
    stored = {it.parent for name in ("[!.]*", f"{UNRECORDED}*") for it in runs_folder().glob(f"{name}/{database.FILE}")}
    errors = []
    for folder in sorted(stored | known.keys()):
        run, stamp = known.get(folder), _stamp(folder)
        if run and not stamp:
            record.close_run(run.id)
        elif stamp and not (run and run.stamp == stamp):
            errors += _copy_from(folder, record)
    return errors


def catch_up_with_orphans(record: Record) -> None:
    """The launches of a killed controller go on spending, and nobody enters it."""
    for run in record.runs(unended=True):
        if not _stamp(folder := runs_folder() / run.ref):
            record.close_run(run.id)
        elif not lock.is_held(folder):
            _copy_from(folder, record)


def register(record: Record, ledger: Ledger, settings: Settings) -> int:
    """The run's number in the record, which then has its ended launches. For its controller."""
    if (run := record.find_run(ref_of(ledger.path.parent), settings.created)) is None:
        return copy(record, ledger, settings, locked=True)
    record.strike_unended(run, but=[launch.id for launch in ledger.live_launches()])
    return run


def copy(record: Record, ledger: Ledger, settings: Settings, *, locked: bool, charges: Sequence[Charge] = ()) -> int:
    """Returns the run's number in the record. `locked` says that the caller holds the run's lock."""
    folder = ledger.path.parent
    stamp, is_watched = _stamp(folder), not locked and lock.is_held(folder)
    project, charges = _project(ledger, settings), charges or list(charges_of(ledger, is_watched))
    unended = [it.launch for it in charges if it.ended is None]
    with record.transaction():
        # Unless the ledger has stood still, the record may be ahead of it.
        is_still = locked or not (is_watched or lock.is_held(folder) or _stamp(folder) != stamp)
        run = record.add_run(ref_of(folder), settings.created, project, stamp if is_still and not unended else None)
        for charge in charges:
            if is_still or (charge.ended is not None and not record.has_ended(charge.launch)):
                record.enter(run, charge)
        if is_still:
            record.strike_unended(run, but=unended)
    return run


def keep_on_record(ledger: Ledger, settings: Settings, charges: Sequence[Charge]) -> None:
    """For a run that is about to be deleted. On a full disk it fails only if the record lacks something."""
    if not (ledger.last_launch() or (home() / FILE).exists()):
        return  # A first call that was a bad one leaves nothing behind.
    try:
        with closing(Record()) as record:
            copy(record, ledger, settings, locked=True, charges=charges)
            record.sync()
    except StorageError:
        with closing(Record(scratch=True)) as record:
            if not all(map(record.has, charges)):
                raise


def _copy_from(folder: Path, record: Record) -> list[str]:
    try:
        with opened(folder) as (ledger, settings):
            copy(record, ledger, settings, locked=False)
    except RecordError:
        raise
    except StorageError as error:
        return [str(error)]
    return []


def charges_of(ledger: Ledger, is_watched: bool = False) -> Iterator[Charge]:
    """Without the live launches if a controller watches them, which enters them itself."""
    for launch in ledger.outlines():
        if launch.ended is not None:
            yield Charge(launch.id, launch.worker, launch.started, launch.ended, launch.usage, launch.was_cut_short)
        elif not is_watched and (charge := _from_its_files(ledger.path.parent, launch)):
            yield charge


def _from_its_files(run: Path, launch: Launch) -> Charge | None:
    """Of a launch whose end no controller has seen. None if it never started."""
    folder, usage, ended = LaunchFolder.of(run, launch.id), launch.usage, None
    with suppress(OSError):
        if launch_state(run, launch) != "running":
            exit = launch_record.read_exit(folder.path) or {}
            if exit.get("end") == "unstarted" or (folder.path.exists() and not launch_record.has_started(folder.path)):
                return None
            ended = exit.get("time", launch.started)
        if not launch.by_hand and (worker := find_worker(launch.worker)):
            reader = worker.reader(launch.fork)
            Follower(folder, reader).skim(ended=ended is not None)
            usage = replace(reader.usage, cost=usage.cost if reader.usage.cost is None else reader.usage.cost)
    return Charge(launch.id, launch.worker, launch.started, ended, replace(usage, launches=1), cut_short=True)


def _project(ledger: Ledger, settings: Settings) -> str:
    """Work inside the state folder, such as a probe's, is one project."""
    folder = Path(os.path.realpath(project_of(ledger, settings)))
    with suppress(OSError):
        folder = home() if folder.is_relative_to(home()) else top_of(folder)
    return str(folder)


def _stamp(folder: Path) -> str:
    """It changes with each commit, and is empty if there is no ledger. A reader makes an empty log."""
    marks = []
    for name in (database.FILE, f"{database.FILE}-wal"):
        with suppress(OSError):
            if (found := (folder / name).stat()).st_size:
                marks.append(f"{found.st_ino}:{found.st_size}:{found.st_mtime_ns}")
    return " ".join(marks)
