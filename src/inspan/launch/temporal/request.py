"""The archive that a controller sends: the command to run, and the launch's folder."""

from __future__ import annotations

import json
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from inspan.core.model.folder import LaunchFolder
from inspan.core.seams.launcher import Process
from inspan.core.store.files import walk
from inspan.launch.temporal import archives
from inspan.launch.temporal.blob_names import FROM_HOSTS, TO_HOSTS, request_blob
from inspan.launch.temporal.protocol import VERSION, Seal
from inspan.launch.temporal.store import Store, seal_of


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


def send_request(store: Store, folder: LaunchFolder, process: Process, run_workdir: Path) -> Seal:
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
    label = {name: value for name, value in asdict(request).items() if name != "policy"}
    if process.policy:
        label |= {"version": VERSION, "policy": json.loads(json.dumps(asdict(process.policy), default=str))}
    with archives.spool(folder.path) as archive:
        archives.pack(archive, label, folder.path, [name for name, _ in walk(folder.path)])
        store.make_folder(TO_HOSTS)
        store.make_folder(FROM_HOSTS)
        store.put(request_blob(folder.id), archive)
        return seal_of(archive)
