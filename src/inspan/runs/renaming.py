"""Freeing a run's id for a new run, with nothing deleted."""

from __future__ import annotations

from dataclasses import fields, replace
from itertools import count
from typing import Any

from inspan._disk import sync
from inspan.core.model.errors import storage_errors
from inspan.runs import lock
from inspan.runs.allowances import combined
from inspan.runs.options import Options
from inspan.runs.settings import Settings, opened, save_settings
from inspan.runs.stored import StoredRun


def set_aside(run: StoredRun) -> StoredRun:
    """Give a run that has ended the first free id of ID.1, ID.2..."""
    with lock.hold(run.folder), storage_errors():
        places = (run.folder.with_name(f"{run.folder.name[:72]}.{number}") for number in count(1))
        folder = run.folder.rename(next(place for place in places if not place.exists()))
        sync(folder.parent)
        with opened(folder) as (ledger, settings):
            save_settings(ledger, replace(settings, id=folder.name))
            ledger.commit()
    return StoredRun(folder)


def inherited(settings: Settings, options: Options) -> Options:
    """For the run that takes its place: `options`, over what the old one kept."""
    names = {field.name for field in fields(Settings)} & {field.name for field in fields(Options)}
    kept: dict[str, Any] = {name: getattr(settings, name) for name in names if getattr(options, name) is None}
    return replace(options, **kept | combined(settings, options))
