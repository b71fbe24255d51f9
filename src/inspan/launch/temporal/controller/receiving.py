"""Writing what a launch changed on its host into the checkout here, as if it had run here.

Only an ending that the controller has accepted gets this far, so the files of a launch that was lost never do.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from inspan._git import WHOLE_AND_EXACT, GitError, commands_to_set
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.source import Source
from inspan.launch.temporal import packs
from inspan.launch.temporal.packs import Objects
from inspan.launch.temporal.store import BadBlob

_FORMAT = 1
_ABSENT = b"000000"


def expect(folder: LaunchFolder, source: Source) -> None:
    """Note where the changes belong, for whichever controller sees the launch end."""
    noted = {name: str(getattr(source, name)) for name in ("path", "git_dir", "files", "branch")}
    folder.source.write_text(json.dumps({"version": _FORMAT, "heads": dict(source.heads), **noted}))


def receive(folder: LaunchFolder, tree: str, heads: Mapping[str, str] | None) -> list[str]:
    """Returns warnings. Safe to repeat after a crash. Files that the launch left alone are not touched. Blocks."""
    noted = json.loads(folder.source.read_bytes())
    objects, path = Objects(Path(noted["git_dir"])), Path(noted["path"])
    with (folder.path / packs.CHANGES).open("rb") as pack:
        try:
            objects.take(pack, "unpack-objects", "-q", "--strict")
        except GitError as error:
            if re.search("No space left|[Pp]ermission|Read-only", str(error)):
                raise  # The disk's fault, and not the pack's.
            raise BadBlob(f"git refuses its changes: {error!s:.300}") from None
    (folder.path / packs.CHANGES).unlink()
    if tree == noted["files"] and not heads:
        return []
    if path.is_symlink() or not path.is_dir():
        return [f"{path} is gone, so the files that came back are only in the git tree {tree}"]
    with TemporaryDirectory(dir=folder.path) as room:
        warnings = _write(objects, path, noted["files"], tree, Path(room))
    if heads and not _move_heads(Objects(path / ".git"), noted["branch"], noted["heads"], heads):
        warnings.append(f"{noted['branch']} moved while the launch ran, so its commit {heads['HEAD']} is not on it")
    return warnings


def _move_heads(own: Objects, branch: str, given: Mapping[str, str], heads: Mapping[str, str]) -> bool:
    """Unless the branch has moved here meanwhile."""
    try:
        tip = own.git("rev-parse", "--verify", f"refs/heads/{branch}").decode().strip()
        if tip not in (given["branch"], heads["branch"]):
            return False
        for command in commands_to_set(heads, branch, given):
            own.git(*command)
    except GitError:
        return False
    return True


def _write(objects: Objects, path: Path, before: str, after: str, room: Path) -> list[str]:
    """Git moves from an index of the changed files as they were to a tree of them as they are. It follows no link."""

    def git(index: Path, *args: str, stdin: bytes = b"") -> bytes:
        settings = (word for pair in WHOLE_AND_EXACT.items() for word in ("-c", "=".join(pair)))
        env = {"GIT_INDEX_FILE": str(index), "GIT_WORK_TREE": str(path)}
        return objects.git("-C", str(path), *settings, *args, stdin=stdin, env=env)

    listing = objects.git("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", before, after)
    fields = listing.split(b"\0")
    changes = [(facts[1:].split(), name) for facts, name in zip(fields[:-1:2], fields[1::2], strict=True)]
    old, new, whole, top = room / "old", room / "new", room / "whole", path.resolve()
    edited_here = {name for _, name in changes if _is_file(top / os.fsdecode(name))}
    for side, index in enumerate((old, new)):
        entries = (b"%s %s\t%s\0" % (it[side], it[side + 2], name) for it, name in changes if it[side] != _ABSENT)
        git(index, "update-index", "-z", "--index-info", stdin=b"".join(entries))
        git(index, "update-index", "-q", "--refresh")
        differing = set(git(index, "diff-files", "-z", "--name-only").split(b"\0"))
        edited_here -= {name for it, name in changes if it[side] != _ABSENT} - differing
    warnings = [
        f"{name} was changed here too while the launch ran, and has been replaced. To see what it was: "
        f"git show {git(old, 'hash-object', '-w', '--', name).decode().strip()}"
        for name in map(os.fsdecode, sorted(edited_here))
    ]
    git(old, "read-tree", "--reset", "-u", git(new, "write-tree").decode().strip())
    # The checkout's own index is how a worker asks for a file that git ignores.
    if (own := path / ".git").is_dir() and not own.is_symlink():
        git(whole, "read-tree", after)
        (own / "index").unlink(missing_ok=True)
        (own / "index").write_bytes(whole.read_bytes())
    return warnings


def _is_file(path: Path) -> bool:
    return path.is_file() and path.resolve() == path
