"""Commands and copies that would reach the user's own checkout, refused before any of them runs."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path

from inspan import BadCall
from inspan.lane.spec import Lane
from inspan.workspace import Repository
from inspan.workspace.checkouts.preparation import Setup
from inspan.workspace.checkouts.redirection import paths_read

_INSTALLS_THE_PROJECT = re.compile(r"\bpip[\d.]* install\b[^;&|]*\s(-e\b|--editable|['\"]?\.(?=[\s\[;&'\"/]|$))")
_HAS_ITS_OWN_PLACE = re.compile(r"-m venv|uv (venv|sync)|virtualenv |(conda|mamba) (env )?create|--(target|prefix)")


async def refuse_bad_copies(repository: Repository, setup: Setup) -> None:
    for name in setup.copy:
        source = repository.root / name
        if not name.parts or name.parts[0] in ("..", ".git"):
            raise BadCall(f"--copy takes a file or a folder inside {repository.root}, not {source}")
        if not source.exists():
            raise BadCall(f"{source} does not exist; --copy takes a path from the top of the repository")
        if source.is_file() and await repository.git("ls-files", "--", f":(literal){name}"):
            raise BadCall(f"git tracks {name}, so every checkout has it as it was committed; drop it from --copy")


async def refuse_reaching_home(repository: Repository, spec: Lane) -> None:
    both = f"{spec.setup or ''}; {spec.verify}"
    if _INSTALLS_THE_PROJECT.search(both) and not _HAS_ITS_OWN_PLACE.search(both):
        raise BadCall(
            "that `pip install` would put the lane's code into your own Python environment. Make one for it, as in "
            "--setup 'python3 -m venv .venv && pip install -e .'; the checkout's .venv/bin is first on PATH"
        )
    for flag, command in (("--verify", spec.verify), ("--setup", spec.setup or "")):
        for path in (path.resolve() for path in paths_read(command)):
            is_inside = path.is_relative_to(repository.root)
            if is_inside and await repository.git("ls-files", "--", f":(literal){path}", ok=(0, 128)):
                relative = shlex.quote(f"./{path.relative_to(repository.root)}".removesuffix("/."))
                raise BadCall(
                    f"{flag} names {path}, which is your checkout's and not the lane's, so any change would pass. "
                    f"It runs at the top of the lane's checkout, so write {relative}"
                )
            if is_inside and path.is_file() and _is_a_script(path.relative_to(repository.root), path):
                relative = shlex.quote(str(path.relative_to(repository.root)))
                raise BadCall(
                    f"{flag} names {path}, a script that may test your checkout, so any change would pass. "
                    f"Give --copy {relative}, and write ./{relative}"
                )


def _is_a_script(name: Path, file: Path) -> bool:
    """Not a program that an environment has installed."""
    return (name.suffix == ".sh" or os.access(file, os.X_OK)) and not {"bin", "node_modules"} & set(name.parts[:-1])
