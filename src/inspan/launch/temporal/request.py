"""The archive that a controller sends: the command to run, and the launch's folder."""

from __future__ import annotations

import json
import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from inspan.core.model.folder import LaunchFolder
from inspan.core.model.policy import Policy
from inspan.core.model.source import Source, Submodule
from inspan.core.seams.launcher import Process
from inspan.core.store.files import walk
from inspan.launch.temporal import archives
from inspan.launch.temporal.blob_names import FROM_HOSTS, STOPS, TO_HOSTS, request_blob
from inspan.launch.temporal.protocol import VERSION, Seal
from inspan.launch.temporal.store import Store, seal_of

TOP = "."
"""The name of a checkout's own repository, among those of its submodules."""


@dataclass(frozen=True)
class History:
    chain: list[str]
    """The names of the packs that lead to a commit, first to last."""
    git_files: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Carried:
    """The checkout that a launch names, and where its objects are."""

    source: Source
    project: str
    store: str
    histories: dict[str, History]
    """Up to the source's anchor, and to each submodule's commit."""
    withheld: list[str]
    """The files of `--copy` that stayed at home."""
    setup_policy: dict[str, Any] | None = None
    is_command: bool = False
    is_workdir_empty: bool = False
    """Git carries no empty folder. One that has only ignored files must not pass for such a one."""

    @classmethod
    def read(cls, written: dict[str, Any]) -> Carried:
        source = written["source"] | {name: Path(written["source"][name]) for name in ("path", "root", "git_dir")}
        source["submodules"] = [Submodule(**it | {"git_dir": Path(it["git_dir"])}) for it in source["submodules"]]
        histories = {name: History(**it) for name, it in written["histories"].items()}
        return replace(cls(**written), source=Source(**source), histories=histories)


@dataclass(frozen=True, kw_only=True)
class Request:
    """The archive's label: a `Process`, and the controller's paths for which a host has its own."""

    argv: list[str]
    env: dict[str, str]
    workdir: str | None
    timeout: float | None
    stall: float | None
    folder: str
    run_workdir: str
    python: str
    policy: dict[str, Any] | None = None
    checkout: dict[str, Any] | None = None


def send_request(
    store: Store, folder: LaunchFolder, process: Process, run_workdir: Path, carried: Carried | None = None
) -> Seal:
    request = Request(
        argv=list(process.argv),
        env=dict(process.env),
        workdir=None if process.workdir is None else str(process.workdir),
        timeout=process.timeout,
        stall=process.stall,
        folder=str(folder.path),
        run_workdir=str(run_workdir),
        python=sys.executable,
    )
    label = {name: value for name, value in asdict(request).items() if name not in ("policy", "checkout")}
    label["version"] = VERSION
    if process.policy:
        label["policy"] = _as_json(process.policy)
    if carried:
        setup_policy = _as_json(process.setup_policy) if process.setup_policy else None
        is_empty = bool(process.workdir and all(it.is_dir() for it in process.workdir.rglob("*")))
        carried = replace(carried, setup_policy=setup_policy, is_command=process.is_command, is_workdir_empty=is_empty)
        label["checkout"] = _as_json(carried)
    with archives.spool(folder.path) as archive:
        archives.pack(archive, label, folder.path, [name for name, _ in walk(folder.path)])
        for name in (TO_HOSTS, STOPS, FROM_HOSTS):
            store.make_folder(name)
        store.put(request_blob(folder.id), archive)
        return seal_of(archive)


def _as_json(value: Policy | Carried) -> dict[str, Any]:
    return dict(json.loads(json.dumps(asdict(value), default=str)))
