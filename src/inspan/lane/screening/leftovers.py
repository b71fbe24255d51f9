"""What a builder saw in its checkout, and a fresh clone of its commit would not have."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from inspan._threads import in_thread
from inspan.lane.screening.names import is_left_by_a_tool, is_litter
from inspan.lane.screening.subject import Fault, Subject
from inspan.workspace.checkouts import preparation, submodules
from inspan.workspace.checkouts.files import Checkout, is_under
from inspan.workspace.kinds import is_test, matcher

_HIDDEN = (
    "ignored on this machine alone, not by the project's .gitignore, so it would be left out; "
    "`git add --force` it if it belongs to the change, and else delete it"
)
_EMPTY = "an empty folder, which git does not keep; put a .gitkeep in it, or delete it"
_INSIDE = "a submodule with uncommitted edits, which cannot ship from here; undo them"
_PLANTED = (
    "settings that would run outside the sandbox, which renamed them; delete this, and say in your last message "
    "that the change needs them"
)

_is_planted = matcher("*.planted *.planted[0-9]*")
_is_personal = matcher("""
    .idea .vscode .zed .history .direnv .envrc .cache .claude .codex .gemini .opencode .pi .cursor .serena
    *.local *.local.* tags TAGS
""")


async def leftovers(subject: Subject, checkout: Checkout) -> tuple[list[Fault], list[str]]:
    """The faults, and the paths that the project's own rules leave out. Those are often built, but may be needed."""
    products, made = preparation.products(checkout), preparation.made(checkout)

    async def untracked(*options: str) -> list[str]:
        names = await checkout.names("ls-files", "--others", *options)
        return [it for it in names if not (it in subject.modes or is_under(it, products) or _is_unwanted(it))]

    faults = [Fault(path, _INSIDE) for path in await _edited_submodules(checkout)]
    faults += [Fault(it.path, _PLANTED) for it in subject.changes if it.path in subject.modes and _is_planted(it.path)]
    if not await untracked("--directory"):
        return faults, []
    hidden = await _ignored(checkout, await untracked("--exclude-per-directory=.gitignore"))
    folders = [name for name in await untracked("--directory", "--exclude-standard") if name.endswith("/")]
    folders = [name for name in folders if not is_under(name, made)]
    empty = await in_thread(lambda: [it for folder in folders for it in _empty_folders(checkout.path, folder)])
    faults += [Fault(path, _HIDDEN) for path in hidden]
    faults += [Fault(path, _EMPTY) for path in sorted({*empty} - {*await _ignored(checkout, empty)})]
    return faults, await untracked("--ignored", "--exclude-per-directory=.gitignore", "--directory")


def _is_unwanted(path: str) -> bool:
    """A log among the tests may be their input, and must not be dropped without a word."""
    return (is_left_by_a_tool if is_test(path) else is_litter)(path) or _is_personal(path)


async def _ignored(checkout: Checkout, paths: list[str]) -> list[str]:
    names = "".join(f"./{path}\0" for path in paths)  # A name that begins with a colon would be read as a pattern.
    found = paths and await checkout.git("check-ignore", "--no-index", "-z", "--stdin", stdin=names, ok=(0, 1))
    return [name.removeprefix("./") for name in found.split("\0")[:-1]] if found else []


def _empty_folders(top: Path, start: str) -> Iterator[str]:
    """But not hidden ones, which agents' CLIs and other tools make for themselves."""
    for folder, children, files in os.walk(top / start):
        name = Path(folder).relative_to(top)
        if name.name.startswith(".") or _is_unwanted(str(name)):
            children.clear()
        elif not (children or files):
            yield f"{name}/"


async def _edited_submodules(checkout: Checkout) -> list[str]:
    """Files in the folder of one that is not checked out count too."""
    edited = []
    for path in await checkout.submodules():
        if await submodules.make_safe(checkout, folder := checkout.path / path):
            status = (
                "status",
                "--porcelain",
                "-z",
                "--no-renames",
                "--untracked-files=normal",
                "--ignore-submodules=dirty",
            )
            names = [
                it[3:] for it in (await checkout.repository.git(*status, cwd=folder, ok=(0, 128))).split("\0")[:-1]
            ]
        else:
            names = [file.name for file in folder.glob("*")]
        edited += [path] * any(not _is_unwanted(name) for name in names)
    return edited
