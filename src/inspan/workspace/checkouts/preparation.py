"""Bringing a checkout to a commit, with all that the project needs beside its tracked files."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from inspan import Completed, Run, SetupFailed
from inspan._git import GitError
from inspan._threads import in_thread
from inspan.workspace.changes import changes, listed
from inspan.workspace.checkouts import inputs, inventory, redirection, submodules
from inspan.workspace.checkouts.files import Checkout, is_under
from inspan.workspace.checkouts.own_git import OwnGit
from inspan.workspace.kinds import MARKS_OF_A_TOOLS_FOLDER

RunSetup: TypeAlias = Callable[[str, Mapping[str, str]], Awaitable[Completed]]
"""Runs a command in the checkout, with those variables."""


@dataclass(frozen=True)
class Setup:
    command: str | None = None
    copy: Sequence[Path] = ()
    """Untracked files and folders of the user's checkout, from its top."""
    timeout: float | None = 1800
    may_fail: bool = False
    """Then the checkout is left without it."""


async def move(own: OwnGit, commit: str, *, throwaway: bool, guarded: bool, head: str | None = None) -> None:
    """Make the files those of `commit`. What the set-up made stays; unless `throwaway`, so do ignored files."""
    checkout = own.checkout
    await checkout.write(commit)
    kept = made(checkout) if throwaway else products(checkout)
    if throwaway:
        await checkout.delete(name for name in await checkout.untracked(ignored=True) if not is_under(name, kept))
        if kept and not await in_thread(inventory.restore, checkout, checkout.record["made"]):
            checkout.note(terms=None)
    else:  # A name with a slash is another repository, which cannot be saved and so is never deleted.
        strays = await checkout.untracked(ignored=False)
        await checkout.delete(name for name in strays if not (name.endswith("/") or is_under(name, kept)))
    await own.renew(head or commit, guarded=guarded)
    await submodules.check_out(checkout, force=throwaway)
    checkout.note(commit=commit)


async def start_afresh(own: OwnGit, commit: str, *, head: str | None = None) -> None:
    """`move` a throwaway checkout."""
    try:
        await move(own, commit, throwaway=True, guarded=True, head=head)
    except (GitError, OSError):  # Whatever has become of it, a new one may do.
        await own.checkout.remove()
        await move(own, commit, throwaway=True, guarded=True, head=head)


def made(checkout: Checkout) -> set[str]:
    """The untracked files that the set-up and the copies left, and the folders that hold nothing else."""
    return {*checkout.record.get("made", ()), *products(checkout)}


def products(checkout: Checkout) -> set[str]:
    """As `made`, but with no folder in which a worker's new file could be meant to ship."""
    return set(checkout.record.get("products", ()))


async def not_to_ship(own: OwnGit) -> set[str]:
    """The products, less any that git does not ignore and that a worker has changed and added, as a lockfile."""
    record = own.checkout.record
    copied = {name + end for name in record.get("copied", ()) for end in ("", "/")}
    plain = [name for name, ignored in record.get("products", {}).items() if not (ignored or is_under(name, copied))]
    if edited := await in_thread(inventory.changed, own.checkout, plain):
        edited &= set(await own.checkout.names("ls-files", index=own.folder / "index", ok=(0, 128)))
    return products(own.checkout) - edited


async def is_prepared(checkout: Checkout, setup: Setup) -> bool:
    record = checkout.record
    if record.get("terms", []) != _terms(checkout, setup):
        return False
    if not all(os.path.lexists(checkout.path / name) for name in record.get("made", ())):
        return False
    if not setup.command or record["prepared_at"] == checkout.commit:
        return True
    if not await checkout.repository.git("cat-file", "-t", record["prepared_at"], ok=(0, 128)):
        return False
    read = record["read"] and set(record["read"])
    changed = await changes(checkout.repository, record["prepared_at"], record["commit"])
    return not any(inputs.depends_on(read, change) for change in changed)


async def prepare(run: Run, own: OwnGit, setup: Setup) -> None:
    """`set_up` on this machine, where the commands in that checkout then run."""

    def run_setup(command: str, env: Mapping[str, str]) -> Awaitable[Completed]:
        run.say(f"setting up with `{command}`")
        return run.exec(redirection.keeping_the_hook(command), workdir=path, timeout=setup.timeout, env=env)

    run.carry(path := own.checkout.path, None)
    await set_up(own, setup, run_setup)


async def set_up(own: OwnGit, setup: Setup, run_setup: RunSetup) -> None:
    """Set up a checkout that holds no work, unless what was made for an earlier commit still holds."""
    commit = own.checkout.commit
    assert commit
    try:
        await _set_up(own, commit, setup, run_setup)
    except SetupFailed:
        if not setup.may_fail:
            raise
        await _set_up(own, commit, Setup(), run_setup)


async def _set_up(own: OwnGit, commit: str, setup: Setup, run_setup: RunSetup) -> None:
    checkout = own.checkout
    if await is_prepared(checkout, setup):
        return
    checkout.note(terms=None, made=[], products={}, commit=None)
    await checkout.delete(await checkout.untracked(ignored=True))
    for name in setup.copy:
        await in_thread(_copy, checkout, name)
    with own.trusting_its_index():
        read = await _run_command(checkout, setup.command, run_setup) if setup.command else None
    await checkout.write(commit)  # A lockfile that the set-up rewrote is neither the commit's nor a worker's.
    # Python trusts its cache if a source has the same size and was written in the same second.
    await checkout.delete(name for name in await checkout.untracked(ignored=True) if name.endswith("__pycache__/"))
    left = await checkout.untracked(ignored=True)
    if links := await redirection.links_home(checkout, left):
        raise SetupFailed(
            f"{listed(links)} leads to the code in {checkout.repository.root}, which would be tested in place of this "
            "checkout's. Have the set-up install it, as `npm ci` does, and neither link nor copy it"
        )
    await in_thread(inventory.take, checkout, left)
    checkout.note(
        copied=list(map(str, setup.copy)),
        terms=_terms(checkout, setup),
        made=left,
        products=await _products(checkout, left),
        read=read,
        prepared_at=commit,
        commit=commit,
    )
    own.exclude_what_was_made()


async def _products(checkout: Checkout, left: list[str]) -> dict[str, bool]:
    """Whether git ignores each. A tool's folder counts whole, with all that a worker may yet install there."""
    folders = {name for name in left if name.endswith("/") and _is_a_tools(checkout.path / name)}
    found = await checkout.untracked_by_rule()
    outside = {name: is_ignored for name, is_ignored in found.items() if not is_under(name, folders)}
    return outside | {name: found.get(name, False) for name in folders}


def _is_a_tools(folder: Path) -> bool:
    return folder.name == "node_modules" or any((folder / mark).exists() for mark in MARKS_OF_A_TOOLS_FOLDER)


async def _run_command(checkout: Checkout, command: str, run_setup: RunSetup) -> list[str] | None:
    """Returns the tracked files that it read, if that can be known."""
    if _needs_an_environment(checkout, command):
        command = f"python3 -m venv .venv && {{ {command}\n}}"
    env = await redirection.variables(checkout, sets_up=True)
    watch = await in_thread(inputs.Watch, checkout.path, await checkout.names("ls-files"))
    if failure := (await run_setup(command, env)).failure:
        raise SetupFailed(f"the set-up {failure}")
    return await in_thread(watch.read)


def _needs_an_environment(checkout: Checkout, command: str) -> bool:
    """With none in the checkout, pip would install into the user's, and may point that at this checkout."""
    if re.search(r"venv|virtualenv|\b(uv|poetry|pdm|pipenv|conda|mamba) |--target|--prefix", command):
        return False
    is_python = any((checkout.path / name).exists() for name in ("pyproject.toml", "setup.py"))
    return bool(re.search(r"\bpip[\d.]* install", command)) or (is_python and "VIRTUAL_ENV" in os.environ)


def _terms(checkout: Checkout, setup: Setup) -> list[object]:
    """All but the commit that a prepared checkout depends on. An environment holds the checkout's own path."""
    sources = (checkout.repository.root / name for name in setup.copy)
    copies = [[str(source), source.is_file() and source.stat().st_mtime_ns] for source in sources]
    return [str(checkout.path), setup.command, copies] if setup.command or copies else []


def _copy(checkout: Checkout, name: Path) -> None:
    source, target = checkout.repository.root / name, checkout.path / name
    if target.is_symlink() or not target.parent.resolve().is_relative_to(checkout.path.resolve()):
        raise SetupFailed(f"{name} cannot be copied: the commit has a link in its place")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
        else:
            shutil.copy2(source, target)
    except OSError as error:
        raise SetupFailed(f"{name} cannot be copied: {error}") from None
