"""A launch was written with the controller's paths. A host puts its own in their place."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from inspan.core.model.errors import BadCall, InspanError
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.policy import Policy
from inspan.core.seams.launcher import Process
from inspan.core.store.files import walk
from inspan.launch.temporal.request import Request


class NoWorkdir(InspanError):
    """The launch's work directory is not on this host."""


@dataclass(frozen=True)
class Workdir:
    """One `--workdir`. With no `theirs`, it stands for the work directory of whichever run sends a launch."""

    theirs: Path | None
    ours: Path

    @classmethod
    def parse(cls, text: str) -> Workdir:
        theirs, paired, ours = ("", "", text) if Path(text).is_dir() else text.rpartition("=")
        if paired and not Path(theirs).is_absolute():
            raise BadCall(f"in --workdir {text}, the part before = must be the absolute path that runs name")
        if not ours or not (folder := Path(ours).expanduser().absolute()).is_dir():
            raise BadCall(f"the work directory {ours!r} is not a folder on this host; create it, or name another")
        return cls(Path(os.path.normpath(theirs)) if paired else None, folder)


def localise(
    folder: LaunchFolder, request: Request, workdirs: Sequence[Workdir], checkout: Workdir | None = None
) -> Process:
    """Rewrite the unpacked launch for this host. Inputs are the user's, and stay as they are."""
    places = {Path(request.folder): folder.path}
    if checkout and checkout.theirs:
        places[checkout.theirs], workdirs = checkout.ours, [*workdirs, checkout]
    # Adapters also write the folder's path into JSON settings and file: addresses.
    spellings = {spell(a): spell(b) for a, b in places.items() for spell in (_in_json, Path.as_uri, str)}
    any_spelling = re.compile("|".join(map(re.escape, spellings)))

    def moved(text: str) -> str:
        return any_spelling.sub(lambda match: spellings[match[0]], text)

    for _, entry in walk(folder.path.resolve(), without=folder.inputs.resolve()):
        if entry.is_file(follow_symlinks=False):
            text = os.fsdecode(Path(entry).read_bytes())
            if (rewritten := moved(text)) != text:
                Path(entry).write_bytes(os.fsencode(rewritten))

    mapping = {it.theirs or Path(os.path.normpath(request.run_workdir)): it.ours for it in workdirs}
    argv = [moved(word) for word in request.argv]
    if request.workdir is None:
        (workdir := folder.path / ".scratch").mkdir()
    else:
        workdir = _mapped(request.workdir, mapping) or Path(request.workdir)
        if request.checkout and request.checkout["is_workdir_empty"]:
            workdir.mkdir(parents=True, exist_ok=True)
        if checkout and not workdir.is_dir():
            raise NoWorkdir(f"hosts are not sent {request.workdir}, since git ignores it; have the command make it")
        if not workdir.is_dir():
            raise NoWorkdir(f"the work directory {workdir} is not there; create it, or map it with `host --workdir`")
        argv = [str(path) if (path := _mapped(word, mapping)) and os.path.lexists(path) else word for word in argv]
    if argv[0] == request.python and not Path(argv[0]).exists():
        argv[0] = sys.executable
    env = {"PWD": str(workdir)} | {name: moved(value) for name, value in request.env.items()}
    policy = None if request.policy is None else policy_here(request.policy, mapping)
    if policy and request.workdir is None:
        # What stood for the run's own directory, which the launch was not given, stands for its empty folder.
        theirs = _mapped(request.run_workdir, mapping) or Path(request.run_workdir)
        write, read = ([workdir if it == theirs else it for it in paths] for paths in (policy.write, policy.read))
        policy = replace(policy, write=write, read=read)
    return Process(argv, env, workdir, request.timeout, request.stall, policy)


def policy_here(sent: Mapping[str, Any], mapping: Mapping[Path, Path]) -> Policy:
    def ours(path: str) -> Path:
        return _mapped(path, mapping) or Path(path)

    paths = {kind: [ours(path) for path in sent[kind]] for kind in ("write", "read", "hide")}
    return Policy(**{**sent, **paths, "project": sent["project"] and ours(sent["project"])})


def _mapped(word: str, mapping: Mapping[Path, Path]) -> Path | None:
    path = Path(os.path.normpath(word))
    theirs = next((it for it in (path, *path.parents) if it in mapping), None)
    return theirs and mapping[theirs] / path.relative_to(theirs)


def _in_json(path: Path) -> str:
    return json.dumps(str(path))[1:-1]
