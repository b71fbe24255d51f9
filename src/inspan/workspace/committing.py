"""Committing the edits of an `Aside` on the user's branch, without any change of the user's own.

The hooks run in the copy, which has the user's tools, and where they cannot touch the user's files.
"""

from __future__ import annotations

import os
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from inspan import Completed, InspanError
from inspan._git import git
from inspan._threads import in_thread
from inspan.workspace.aside import Aside
from inspan.workspace.changes import LINK, listed
from inspan.workspace.checkouts import commits, hooks
from inspan.workspace.copies import Copy, top_of
from inspan.workspace.diff import Diff, Version
from inspan.workspace.repository import Repository, environment

_JUDGING_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg")
_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG", "rebase-merge", "rebase-apply")
_COMMIT = (
    'git -c core.hooksPath="$PWD/.git/chosen-hooks" -c i18n.commitEncoding=UTF-8 '
    "commit --quiet --allow-empty --cleanup=whitespace --file=.git/MESSAGE"
)
_MADE = "inspan made this commit:"


class _File(NamedTuple):
    """As git has it."""

    mode: str
    id: str


_Edits = Mapping[str, tuple[_File | None, _File | None]]
"""From the top of the repository, each path's file before and after."""


async def try_hooks(work: Aside, message: str, *, name: str) -> str | None:
    """Why the user's hooks would refuse the edits, if they would. What a formatter makes of them joins the edits."""
    repository = await Repository.open(work._snapshots.folder)
    source = await hooks.find(repository, *_JUDGING_HOOKS)
    if not source or top_of(work._snapshots.folder) != repository.root:  # Of the latter, `commit` tells.
        return None
    paths = [str((work._snapshots.folder / path).relative_to(repository.root)) for path in (await work.diff()).paths]
    stage = f"git --literal-pathspecs update-index --add --remove -- {shlex.join(paths)}"
    # A formatter's hook fails once it has mended the files, and a person would commit again.
    script = f"git read-tree HEAD && {stage} && {{ {_COMMIT} >/dev/null 2>&1 || {{ {stage} && {_COMMIT}; }}; }}"
    ran = await _with_hooks(work, repository, source, _JUDGING_HOOKS, script, message, name=name)
    return None if ran.ok else ran.output.strip() or "a hook failed, and printed nothing"


async def commit(work: Aside, message: str, verify: str | None) -> str:
    """Once the edits are applied. Returns the commit, or raises `InspanError` with the branch as it was."""
    repository, run = await Repository.open(work._snapshots.folder), work._run
    async with run.lock(repository.lock_name("merge")):
        edits = await in_thread(_stored_edits, repository.root, work._snapshots.folder, await work.diff())
        while True:
            await _refuse_if_under_way(repository)
            parent = await repository.git("rev-parse", "--verify", "HEAD")
            tree = await in_thread(_tree_with, repository.root, parent, edits)
            if tree == await commits.tree_of(repository, parent):  # As after a kill just after the branch had moved.
                return await repository.git("--literal-pathspecs", "rev-list", "-1", parent, "--", *edits)
            if verify:
                await _require_verified(work, repository, tree, verify)
            made = await commits.commit(repository, tree, [parent], await _hooked(work, repository, tree, message))
            await _refuse_if_under_way(repository)
            if await repository.git("rev-parse", "--verify", "HEAD") == parent:  # A person takes no turn.
                await in_thread(_stage, repository.root, edits, None)
                await repository.git("update-ref", "-m", "commit: " + message.partition("\n")[0], "HEAD", made, parent)
                return made


async def _refuse_if_under_way(repository: Repository) -> None:
    own = Path(await repository.git("rev-parse", "--absolute-git-dir"))
    if await repository.first_marker(own, _UNDER_WAY):
        raise InspanError("a merge, a rebase or the like is under way in your checkout; finish that first")


async def _require_verified(work: Aside, repository: Repository, tree: str, verify: str) -> None:
    """So far it has passed only beside the user's uncommitted files."""
    if top_of(work._snapshots.folder) != repository.root:
        raise InspanError(f"a commit in {repository.root} cannot be verified on a copy of only a part of that")
    only_the_commit = f'(cd "$(git rev-parse --show-toplevel)" && git read-tree --reset -u {tree} && git clean -fdq)'
    ran = await work.exec(f"{only_the_commit} || exit\n{verify}", only=(await work.diff()).paths)
    if not ran.ok:
        why = "verify fails on the commit, without your uncommitted files; commit those that it needs first"
        raise InspanError(f"{why}\n{ran.output}".strip())


async def _hooked(work: Aside, repository: Repository, tree: str, message: str) -> str:
    """The message as the user's hooks leave it."""
    names = (*_JUDGING_HOOKS, "post-commit")
    if not (source := await hooks.find(repository, *names)):
        return message
    told = f"git log -1 --no-show-signature --encoding=UTF-8 --format='%n{_MADE}%T%n%B'"
    script = f"git read-tree --reset -u {tree} && {_COMMIT} && {told}"
    ran = await _with_hooks(work, repository, source, names, script, message, only=(await work.diff()).paths)
    if not ran.ok:
        raise InspanError(f"your commit hooks refused it:\n{ran.output.strip()}".removesuffix(":\n"))
    hooked_tree, _, hooked_message = ran.output.rpartition(_MADE)[2].partition("\n")
    if hooked_tree != tree:
        raise InspanError("your commit hooks change the commit's files, so it would not be the repair that was judged")
    return hooked_message


async def _with_hooks(
    work: Aside, repository: Repository, source: hooks.Hooks, names: Sequence[str], script: str, message: str,
    *, name: str | None = None, only: Sequence[str] | None = None,
) -> Completed:  # fmt: skip
    def install(copy: Copy) -> None:
        if copy.top != repository.root:
            raise InspanError(f"the hooks of {repository.root} cannot run on a copy of only {copy.top}")
        top = Path(copy.inward(str(copy.top)))
        hooks.install_in(repository, top, source, names)
        (top / ".git/MESSAGE").write_bytes(f"{message}\n".encode(errors="replace"))

    identity = "".join(f"export {key}={value}; " for key, value in (await commits.identity(repository)).items())
    script = f'cd "$(git rev-parse --show-toplevel)" || exit; {identity}{script}'
    return await work.exec(script, name=name, only=only, _prepare=install)


def _stored_edits(root: Path, folder: Path, diff: Diff) -> _Edits:
    """Both versions go through the user's filters, so that they have the line endings of a commit."""

    def stored(path: str, version: Version) -> _File | None:
        how = "--no-filters" if version and version[0] == LINK else f"--path={path}"
        return version and _File(version[0], _hash(root, version[1], how))

    paths = {name: str((folder / name).relative_to(root)) for name in diff._changes}
    ignored = _ignored(root, [paths[name] for name, change in diff._changes.items() if not change.old])
    versions = ((paths[name], old, new) for name, old, new in diff._versions() if paths[name] not in ignored)
    return {path: (stored(path, old), stored(path, new)) for path, old, new in versions}


def _ignored(root: Path, paths: Sequence[str]) -> set[str]:
    """A repair may move a secret to a new file, and add a rule for that."""
    asked = os.fsencode("".join(f"./{path}\0" for path in paths))
    found = git("check-ignore", "--no-index", "--stdin", "-z", cwd=root, env=environment(), stdin=asked, ok=(0, 1))
    return {path.removeprefix("./") for path in os.fsdecode(found.stdout).split("\0")}


def _tree_with(root: Path, parent: str, edits: _Edits) -> str:
    with tempfile.TemporaryDirectory(prefix="inspan-") as scratch:
        index = Path(scratch, "index")
        _git(root, "read-tree", parent, index=index)
        _stage(root, edits, index)
        return _git(root, "write-tree", index=index).decode().strip()


def _stage(root: Path, edits: _Edits, index: Path | None) -> None:
    """Make the edits to the files of that index, or of the user's. To do so twice changes nothing."""
    listing = os.fsdecode(_git(root, "--literal-pathspecs", "ls-files", "-z", "--stage", "--", *edits, index=index))
    rows = [row.split("\t", 1) for row in listing.split("\0")[:-1]]
    if unmerged := sorted({path for facts, path in rows if not facts.endswith(" 0")}):
        raise InspanError(f"you have a conflict in {listed(unmerged)}; settle that first")
    held = {path: _File(*facts.split()[:2]) for facts, path in rows}
    lines, entangled = [], []
    for path, (old, new) in sorted(edits.items(), key=lambda edit: edit[1][1] is not None):  # Deletions make room.
        try:
            file = _merged(root, old, held.get(path), new)
        except _Entangled:
            entangled.append(path)
            continue
        if entry := file or (path in held and held[path]._replace(mode="0")):
            lines.append(f"{entry.mode} {entry.id}\t{path}\0")
    if entangled:
        raise InspanError(f"it rests on work of yours that is not committed, in {listed(entangled)}; commit that first")
    _git(root, "update-index", "-z", "--index-info", stdin=os.fsencode("".join(lines)), index=index)


class _Entangled(Exception):
    """The edit cannot be made without the user's own."""


def _merged(root: Path, old: _File | None, held: _File | None, new: _File | None) -> _File | None:
    """`held`, with the change from `old` to `new`."""
    if not (old and held and new):
        if (held and held.id) in (old and old.id, new and new.id):
            return new
        raise _Entangled
    mode = held.mode if old.mode == new.mode else new.mode
    if held.id in (old.id, new.id):
        return _File(mode, new.id)
    with tempfile.TemporaryDirectory(prefix="inspan-") as scratch:
        files = [Path(scratch, name) for name in ("held", "old", "new")]
        for file, version in zip(files, (held, old, new), strict=True):
            file.write_bytes(_git(root, "cat-file", "blob", version.id))
        merge = git("merge-file", "--stdout", *files, cwd=root, ok=range(256))
    if merge.returncode:
        raise _Entangled
    return _File(mode, _hash(root, merge.stdout, "--no-filters"))


def _hash(root: Path, content: bytes, how: str) -> str:
    return _git(root, "hash-object", "-w", "--stdin", how, stdin=content).decode().strip()


def _git(root: Path, *args: str, stdin: bytes = b"", index: Path | None = None) -> bytes:
    # A split index would leave a part of the temporary one in the user's repository.
    env = environment({"core.splitIndex": "false"}) | {"GIT_INDEX_FILE": str(index)} if index else environment()
    return git(*args, cwd=root, env=env, stdin=stdin).stdout
