"""The runs in the state folder: making one, and finding them."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from inspan._disk import sync
from inspan.core.model.errors import BadCall, storage_errors
from inspan.core.store import database
from inspan.core.store.ledger import Ledger
from inspan.runs.flows import Flow
from inspan.runs.options import Options
from inspan.runs.places import home, runs_folder
from inspan.runs.settings import Settings, save_settings, with_options
from inspan.runs.stored import StoredRun
from inspan.runs.workers import parse_worker

_ID = re.compile(r"\w[\w.-]{0,79}")


def create(
    flow: str | Callable[..., Awaitable[Any]],
    args: Mapping[str, Any] | Sequence[str] = (),
    *,
    id: str | None = None,
    options: Options | None = None,
    cwd: Path | None = None,
) -> StoredRun:
    """Store a run without starting it. If `id` exists with the same workflow and arguments, that run is returned.

    `flow` is an address or a function at the top of a module. `args` are its values, or `NAME=VALUE` words.
    `cwd` is the directory that it starts in, by default the present one.
    """
    options, cwd = options or Options(), Path(cwd or "").absolute()
    loaded = Flow.load(flow, cwd)
    encoded = loaded.encode(args if isinstance(args, Mapping) else loaded.parse(args))
    loaded.decode(encoded)
    if id is None:
        id = f"{re.sub(r'[^0-9A-Za-z]+', '-', loaded.label).strip('-')[:40] or 'run'}-{os.urandom(3).hex()}"
    elif not _ID.fullmatch(id):
        raise BadCall(f"{id!r:.100} cannot be a run's id; use up to 80 letters, digits, dots, dashes and underscores")
    run = StoredRun(runs_folder() / id)
    if not run.folder.exists():
        worker = None if options.worker is None else parse_worker(options.worker).name
        settings = Settings(id=id, cwd=str(cwd), flow=loaded.address, args=encoded)
        _store(run.folder, with_options(settings, replace(options, worker=worker)), options.from_settings)
    stored = run.settings
    if (stored.flow, stored.args) != (loaded.address, encoded):
        had = f"the workflow {stored.flow}" if stored.flow != loaded.address else _difference(stored.args, encoded)
        raise BadCall(f"run {id} exists, with {had}; go on with it by `inspan resume {id}`, or choose another --id")
    return run


def find(ref: str | os.PathLike[str]) -> StoredRun:
    """The run with that id, or the one stored in that folder."""
    ref = os.fspath(ref)
    for folder in (*([runs_folder() / ref] if _ID.fullmatch(ref) else []), Path(ref)):
        if os.path.isfile(folder / database.FILE):  # noqa: PTH113 (Path.is_file raises on an overlong name)
            return StoredRun(folder.resolve())
    owner, _, task = ref.partition("/")
    if task and _ID.fullmatch(owner) and (runs_folder() / owner / database.FILE).is_file():
        raise BadCall(
            f"this command takes a whole run, so name {owner} alone. "
            "A backlog's RUN/TASK is for `lane show`, `lane allow`, `lane amend`, `tell`, `attach` and `logs`"
        )
    raise BadCall(f"there is no run {ref!r:.200}; `inspan status` lists the runs in {home()}")


def list_runs() -> list[StoredRun]:
    """Every run in the state folder, by id. None of them is opened."""
    ledgers = runs_folder().glob(f"[!.]*/{database.FILE}")
    return [StoredRun(folder) for folder in sorted(ledger.parent for ledger in ledgers)]


def _difference(stored: Mapping[str, Any], given: Mapping[str, Any]) -> str:
    name = next(name for name in (*stored, *given) if stored.get(name, ...) != given.get(name, ...))
    if name not in stored:
        return f"no argument {name}"
    if isinstance(stored[name], dict) and isinstance(given.get(name), dict):
        return _difference(stored[name], given[name])
    return f"other arguments: {name}={stored[name]!r:.200}"


def _store(folder: Path, settings: Settings, from_settings: Mapping[str, Any]) -> None:
    """The folder appears whole or not at all. Of two that make it at once, the second leaves the first's."""
    draft = folder.with_name(f".draft-{os.urandom(8).hex()}")
    try:
        with storage_errors():
            for private in (home(), folder.parent, draft):
                private.mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(Ledger(draft, create=True)) as ledger:
                save_settings(ledger, settings)
                ledger.put("from_settings", from_settings)
                ledger.commit()
            try:
                draft.rename(folder)
            except OSError:
                if not folder.exists():
                    raise
            sync(folder.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
