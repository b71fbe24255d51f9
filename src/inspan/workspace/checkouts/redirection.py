"""A command in a checkout must use that checkout's code, however the user's shell and tools point at their own."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from inspan._deleting import delete
from inspan.workspace.checkouts.files import Checkout
from inspan.workspace.checkouts.sitecustomize import clone_around
from inspan.workspace.repository import Repository

_NOT_THE_PROJECTS = re.compile(r"HOME|(OLD)?PWD|_|(XDG|INSPAN|GIT)_\w+")
_HOME = re.compile(r"^(~|\$HOME|\$\{HOME\})(?=/|$)")
_SHARED_BUILDS = re.compile(rb"^\s*(build\.)?(target|build)-dir\s*=", re.MULTILINE)
_SHUTS_OUT_THE_HOOK = re.compile(r"\bpython[\d.]* +-[A-Za-z]*[IE]|\benv +(-i|-u +PYTHONPATH)|\bunset PYTHONPATH")
_RECORDED_PATH = re.compile(r"""^/.*|(?<=['"])/[^'"\n]+|(?<=file://)/[^"\n]+""", re.MULTILINE)
_HOOK = "INSPAN_PYTHON_HOOK"
_LINK_DEPTH = 2
"""As deep as node_modules/@scope/name."""


async def variables(checkout: Checkout, *, sets_up: bool = False) -> dict[str, str]:
    """Those that differ from the controller's. A set-up is pointed at an environment that it has yet to make."""
    repository, own_venv = checkout.repository, sets_up or (checkout.path / ".venv/bin").is_dir()
    homes = [repository.root, *await worktrees_of(repository)]
    return pointing_at(checkout.path, homes, checkout.for_commands(""), own_venv=own_venv)


def pointing_at(path: Path, homes: Sequence[Path], tools: Path, *, own_venv: bool) -> dict[str, str]:
    """Variables under which `path` is used in place of `homes`, the first of which is the user's. Writes in `tools`."""
    named = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if "-packages" not in entry]
    root, venv = homes[0], path / ".venv"
    hook = _python_hook(tools / "python", [path, *homes, *_clones_around(named, path)])

    def moved(entry: str) -> str:
        there = path / os.path.relpath(entry, root) if Path(entry).is_relative_to(root) else None
        return str(there) if there and there.exists() else entry

    found = {
        name: elsewhere
        for name, value in os.environ.items()
        if str(root) in value and not _NOT_THE_PROJECTS.fullmatch(name)
        if (elsewhere := os.pathsep.join(map(moved, value.split(os.pathsep)))) != value
    }

    def put_first(name: str, folder: Path) -> None:
        found[name] = os.pathsep.join(filter(None, (str(folder), found.get(name) or os.environ.get(name))))

    if own_venv:  # Else an installer would write to the environment that the user has active.
        put_first("PATH", venv / "bin")
        if "VIRTUAL_ENV" in os.environ:
            found["VIRTUAL_ENV"] = str(venv)
    if "UV_PROJECT_ENVIRONMENT" in os.environ:  # `uv run` would point the user's at this checkout.
        found["UV_PROJECT_ENVIRONMENT"] = str(venv)
    if Path(os.environ.get("GOWORK", "")).is_absolute():  # Its modules are the user's.
        found.setdefault("GOWORK", "off")
    if _cargo_shares_builds():
        found |= dict.fromkeys(("CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"), str(tools / "cargo"))
    put_first("PYTHONPATH", hook)
    return found | {_HOOK: str(hook)}


def keeping_the_hook(command: str) -> str:
    """A command that sets PYTHONPATH would otherwise take the hook off it."""
    return re.sub(r"\bPYTHONPATH=", f"PYTHONPATH=${_HOOK}:", command)


def script_of(checkout: Checkout) -> Path:
    """A file that gives a worker's shell those variables."""
    return checkout.for_commands("env.sh")


async def write_script(checkout: Checkout) -> None:
    named = {name: value for name, value in (await variables(checkout)).items() if name.isidentifier()}
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in named.items())
    _cleared(script_of(checkout)).write_bytes(os.fsencode(exports))


def python_that_escapes(checkout: Checkout, command: str) -> Path | None:
    """An environment that has the user's code in it, if the command uses one in a way that shuts the hook out."""
    if not _SHUTS_OUT_THE_HOOK.search(command):
        return None
    named = [path.parent.parent for path in paths_read(command)]
    if not (checkout.path / ".venv/bin").is_dir():
        named += [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if name in os.environ]
    home = re.compile(re.escape(os.fsencode(checkout.repository.root)) + rb"(?![\w.-])")
    for environment in named:
        records = ("*.pth", "*editable*.py", "*.dist-info/direct_url.json")
        files = (file for name in records for file in environment.glob(f"lib/*/site-packages/{name}"))
        text = b"\n".join(file.read_bytes() for file in files)
        if home.search(text) or _clones_around(_RECORDED_PATH.findall(unquote(os.fsdecode(text))), checkout.path):
            return environment
    return None


def _clones_around(paths: Iterable[str], checkout: Path) -> list[Path]:
    """Other copies of the checkout's project, which hold some of the paths."""
    real = checkout.resolve()
    places = (os.path.realpath(path) for path in paths if path.startswith("/"))
    tops = (clone_around(place, str(real)) for place in places if not Path(place).is_relative_to(real))
    return [Path(top) for top in tops if top]


def paths_read(command: str) -> list[Path]:
    """The absolute paths among its words, less those that it writes to or asks git about."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = ["", "", *lexer]
    except ValueError:  # The shell will say what is wrong with it.
        return []
    read = (
        word
        for earlier, before, word in zip(words, words[1:], words[2:], strict=False)
        if ">" not in before and (earlier, before) != ("git", "-C")
    )
    parts = (part for word in read for part in {word, *re.split("[=: ]", word)})
    # Any other variable is pointed at the checkout.
    paths = (_HOME.sub(lambda _: str(Path.home()), part) for part in parts)
    return [Path(path) for path in paths if path.startswith("/")]


async def links_home(checkout: Checkout, made: list[str]) -> list[str]:
    """Those among `made` through which the user's own code is reached, as in a linked node_modules with workspaces."""
    repository, found = checkout.repository, []
    for link in (link for name in made for link in _links(checkout.path / name, _LINK_DEPTH)):
        target = Path(os.path.realpath(link))
        is_home = target.is_relative_to(repository.root) and not target.is_relative_to(checkout.path)
        if is_home and await repository.git("ls-files", "--", f":(literal){target}", ok=(0, 128)):
            found.append(str(link.relative_to(checkout.path)))
    return found


def _links(path: Path, depth: int) -> Iterator[Path]:
    if path.is_symlink():
        yield path
    if depth and path.is_dir() and (depth == _LINK_DEPTH or path.name.startswith("@")):
        for child in path.iterdir():
            yield from _links(child, depth - 1)


def _cleared(path: Path) -> Path:
    """One of `Checkout.for_commands`, free to be made. A worker may have left a link on the way to it."""
    for folder in (path.parent.parent, path.parent):
        if folder.is_symlink() or not folder.is_dir():
            delete(folder)
            folder.mkdir(parents=True)
    delete(path)
    return path


def _cargo_shares_builds() -> bool:
    """Cargo takes another checkout's build in a shared folder for this one's, if that build is the newer."""
    if {"CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"} & os.environ.keys():
        return True
    with suppress(OSError):
        settings = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo", "config.toml")
        return bool(_SHARED_BUILDS.search(settings.read_bytes()))
    return False


async def worktrees_of(repository: Repository) -> list[Path]:
    listing = (await repository.git("worktree", "list", "--porcelain")).split("\n")
    return [Path(line.removeprefix("worktree ")) for line in listing if line.startswith("worktree ")]


def _python_hook(folder: Path, places: Sequence[Path]) -> Path:
    _cleared(folder).mkdir()
    (folder / "places").write_bytes(b"\0".join(os.fsencode(place.resolve()) for place in places))
    (folder / "sitecustomize.py").write_bytes(Path(__file__).with_name("sitecustomize.py").read_bytes())
    return folder
