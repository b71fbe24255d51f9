"""Which files an audit covers, and how they are shared among its readers."""

from __future__ import annotations

import codecs
import hashlib
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from inspan import BadCall
from inspan._git import git

PART_FILES = 40
PART_BYTES = 200_000
"""About 50,000 tokens, which leaves a reader room to follow calls into other files."""
MAX_PARTS = 1000
MAX_FILE_BYTES = 16 * 2**20
_BINARY = "binary"


def inside(folder: Path, paths: Iterable[str | Path]) -> list[str]:
    """`paths`, relative to `folder`. With none, the whole folder."""
    if isinstance(paths, str | Path):
        raise BadCall(f"the paths to audit must be a list, such as [{str(paths)!r}]")
    names = []
    for given in paths:
        path = Path(os.path.realpath(folder / given))
        if not path.is_relative_to(folder):
            raise BadCall(f"{given} is outside the workspace {folder}; name its project with --workspace")
        names.append(str(path.relative_to(folder)))
    return list(dict.fromkeys(names)) or ["."]


@dataclass(frozen=True)
class Plan:
    parts: list[list[str]]
    """The files of each reader."""
    skipped: dict[str, str]
    """Files, with the reason."""
    digests: dict[str, str] | None
    """Of each file that is to be read. None if an older release made the plan."""


def plan(folder: Path, files: Collection[str], paths: Sequence[str], since: str | None) -> Plan:
    """For those of `files` that are under `paths`, and with `since` only those that have changed."""
    reasons: dict[str, str | None] = {}
    for path in paths:
        found = {file: _why_skipped(folder / file) for file in under([path], files)}
        if not found:
            why = "is ignored, or an empty folder" if (folder / path).exists() else "does not exist"
            raise BadCall(f"nothing to audit: {folder / path} {why}")
        if all(found.values()) and since is None:
            file, reason = min(found.items())
            raise BadCall(f"nothing to audit in {folder / path}: {file} is {reason}")
        reasons |= found
    chosen = sorted(reasons if since is None else changed_since(folder, since, reasons))
    readable = [file for file in chosen if not reasons[file]]
    pictures_last = sorted(chosen, key=lambda file: reasons[file] == _BINARY)  # They must not hide a script.
    skipped = {file: reason for file in pictures_last if (reason := reasons[file])}
    return Plan(_split(folder, readable), skipped, digests(folder, readable))


def under(paths: Sequence[str], files: Iterable[str]) -> list[str]:
    return [file for file in files if any(path in (".", file) or file.startswith(f"{path}/") for path in paths)]


def digests(folder: Path, files: Iterable[str]) -> dict[str, str]:
    """Of those that a reader would be given."""
    readable = (file for file in files if not _why_skipped(folder / file))
    return {file: hashlib.sha256((folder / file).read_bytes()).hexdigest()[:16] for file in readable}


def changed_since(folder: Path, ref: str, files: Iterable[str]) -> list[str]:
    """Those that differ from where this branch left `ref`, as in a pull request, or are not committed."""

    def ask(*args: str, ok: Collection[int] = (0,)) -> str:
        return os.fsdecode(git(*args, cwd=folder, env={"GIT_OPTIONAL_LOCKS": "0"}, ok=ok).stdout)

    if not ask("rev-parse", "--git-dir", ok=(0, 128)):
        raise BadCall(f"--since needs git, and {folder} is in no repository")
    fetch = "In a shallow clone, fetch the history first: git fetch --unshallow, or fetch-depth: 0 in GitHub Actions"
    commit = ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}", ok=(0, 1, 128)).strip()
    if not commit:
        raise BadCall(f"--since {ref:.200}: git knows no such commit; check its spelling. {fetch}")
    if not (fork := ask("merge-base", commit, "HEAD", ok=(0, 1, 128)).strip()):
        raise BadCall(f"--since {ref:.200}: it has no history in common with HEAD. {fetch}")
    edited = ask("diff", "--name-only", "-z", "--relative", "--no-renames", "--ignore-submodules=none", fork, "--")
    new = ask("ls-files", "-z", "--others", "--exclude-standard")
    changed = set(map(Path, (edited + new).split("\0")[:-1]))
    # Git names a submodule, or any other repository inside this one, in place of its files.
    return [file for file in files if not changed.isdisjoint((Path(file), *Path(file).parents))]


def _split(folder: Path, files: Iterable[str]) -> list[list[str]]:
    """In parts that keep neighbours together."""
    parts: list[list[str]] = []
    room = 0
    for file in files:
        size = (folder / file).stat().st_size
        if not parts or size > room or len(parts[-1]) == PART_FILES:
            parts.append([])
            room = PART_BYTES
        parts[-1].append(file)
        room -= size
    if len(parts) > MAX_PARTS:
        raise BadCall(f"that scope needs {len(parts):,} readers, and the limit is {MAX_PARTS:,}; name fewer paths")
    return parts


def _why_skipped(path: Path) -> str | None:
    if path.is_symlink():
        return "a symbolic link"
    if not (os.access(path, os.R_OK) and path.is_file()):
        return "unreadable"
    with path.open("rb") as file:
        start = file.read(8000)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        return "UTF-16 or UTF-32 text, not UTF-8"
    if b"\0" in start:
        return _BINARY
    return f"over {MAX_FILE_BYTES // 2**20} MiB" if path.stat().st_size > MAX_FILE_BYTES else None
