"""A command in a checkout must use that checkout's code, however the user's shell and tools point at their own."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from inspan.workspace.checkouts.files import Checkout

_NOT_THE_PROJECTS = re.compile(r"HOME|(OLD)?PWD|_|(XDG|INSPAN|GIT)_\w+")
_LINK_DEPTH = 2
"""As deep as node_modules/@scope/name."""


async def variables(checkout: Checkout, *, sets_up: bool = False) -> dict[str, str]:
    """Those that differ from the controller's. A set-up is pointed at places that it has yet to make."""
    root, venv = checkout.repository.root, checkout.path / ".venv"

    def moved(entry: str) -> str:
        there = checkout.path / os.path.relpath(entry, root) if Path(entry).is_relative_to(root) else None
        return str(there) if there and there.exists() else entry

    found = {
        name: os.pathsep.join(map(moved, value.split(os.pathsep)))
        for name, value in os.environ.items()
        if str(root) in value and not _NOT_THE_PROJECTS.fullmatch(name)
    }
    found = {name: value for name, value in found.items() if value != os.environ[name]}

    def put_first(name: str, folder: Path) -> None:
        found[name] = os.pathsep.join(filter(None, (str(folder), found.get(name) or os.environ.get(name))))

    if sets_up or (venv / "bin").is_dir():  # Else an installer would write to the environment that the user has active.
        put_first("PATH", venv / "bin")
        if "VIRTUAL_ENV" in os.environ:
            found["VIRTUAL_ENV"] = str(venv)
    put_first("PYTHONPATH", await _python_hook(checkout))
    return found


def script_of(checkout: Checkout) -> Path:
    """A file that gives a worker's shell those variables."""
    return checkout.private / "env.sh"


async def write_script(checkout: Checkout) -> None:
    named = {name: value for name, value in (await variables(checkout)).items() if name.isidentifier()}
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in named.items())
    script_of(checkout).write_bytes(os.fsencode(exports))


async def links_home(checkout: Checkout, made: list[str]) -> list[str]:
    """Those among `made` through which the user's own code is reached, as in a linked node_modules with workspaces."""
    repository = checkout.repository
    targets = {link: link.resolve() for name in made for link in _links(checkout.path / name, _LINK_DEPTH)}
    home = {
        link: target
        for link, target in targets.items()
        if target.is_relative_to(repository.root) and not target.is_relative_to(checkout.path)
    }
    found = []
    for link, target in home.items():
        if (target.is_dir() or (checkout.path / target.relative_to(repository.root)).exists()) and await repository.git(
            "ls-files", "--", f":(literal){target}", ok=(0, 128)
        ):
            found.append(str(link.relative_to(checkout.path)))
    return found


def _links(path: Path, depth: int) -> Iterator[Path]:
    if path.is_symlink():
        yield path
    if depth and path.is_dir() and path.name != ".bin":
        for child in path.iterdir():
            if depth == _LINK_DEPTH or path.name.startswith("@"):
                yield from _links(child, depth - 1)


async def _python_hook(checkout: Checkout) -> Path:
    listing = (await checkout.repository.git("worktree", "list", "--porcelain")).split("\n")
    others = {Path(line.removeprefix("worktree ")) for line in listing if line.startswith("worktree ")}
    places = (checkout.path, checkout.repository.root, *others)
    folder = checkout.private / "python"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "places").write_bytes(b"\0".join(os.fsencode(place.resolve()) for place in places))
    (folder / "sitecustomize.py").write_bytes(Path(__file__).with_name("sitecustomize.py").read_bytes())
    return folder
