"""The diff that reviewers judge: all that a commit changes and nothing else, whatever git's settings say."""

from __future__ import annotations

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from inspan._disk import replacing
from inspan._git import failure, git, start_git
from inspan._threads import in_thread
from inspan.workspace import GitError, Repository, blobs
from inspan.workspace.changes import Change, changes

_DEEPENINGS = ("--deepen=50", "--deepen=1000", "--unshallow")
_DECODED_BYTES = 5_000_000


async def fork_point(repository: Repository, base_tip: str, commit: str) -> str:
    """The last commit of the base that `commit` has. A shallow clone is deepened until that is known."""
    for deepening in (*_DEEPENINGS, None):
        since = await repository.git("merge-base", base_tip, commit, ok=(0, 1))
        if since in (base_tip, commit) or not deepening:
            break
        if not (
            (cut := await _cut_off(repository, base_tip, commit, since)) and await _deepen(repository, deepening, cut)
        ):
            break
    if since:
        return since
    if (repository.git_dir / "shallow").exists():
        cause = "that this shallow clone has; run `git fetch --unshallow` there"
    else:
        cause = "at all; rebase it onto the base"
    raise GitError(f"in {repository.root}, commit {commit:.12} shares no history with the base {cause}")


async def _cut_off(repository: Repository, base_tip: str, commit: str, since: str) -> set[str]:
    """The commits whose missing parents may hide a later fork point than `since`."""
    if not (shallow := repository.git_dir / "shallow").exists():
        return set()
    roots = await repository.git("rev-list", "--max-parents=0", base_tip, commit, *([f"^{since}"] if since else []))
    return set(roots.split()) & set(shallow.read_text().split())


async def _deepen(repository: Repository, deepening: str, commits: set[str]) -> bool:
    options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune", "--refmap=")
    for remote in (await repository.git("remote")).split():
        with suppress(GitError):
            await repository.git("fetch", *options, deepening, "--", remote, *commits)
            return True
    return False


async def write_diff(repository: Repository, since: str, commit: str, file: Path) -> str:
    """Returns its size in words, which is empty if the commit changes nothing."""
    changed = await changes(repository, since, commit)
    # A partial clone fetches what it lacks now, while it has its settings.
    sizes = await blobs.sizes(repository, {blob for change in changed for blob in change.blobs})
    small = [it for it in changed if all(sizes.get(blob, 0) <= _DECODED_BYTES for blob in it.blobs)]
    file.parent.mkdir(exist_ok=True)
    return await in_thread(_write, repository, since, commit, small, file)


def _write(repository: Repository, since: str, commit: str, small: list[Change], file: Path) -> str:
    """Git runs in an empty repository that has the objects alone: no setting, attribute or .gitmodules can reach it."""
    with tempfile.TemporaryDirectory(dir=file.parent) as name, replacing(file) as diff:
        folder = Path(name)
        env: dict[str, str | None] = {variable: None for variable in os.environ if variable.startswith("GIT_")}
        env |= {"HOME": None, "XDG_CONFIG_HOME": None, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
        env |= {"GIT_DIR": name, "GIT_CONFIG_PARAMETERS": "'core.quotePath=false'"}
        hashing = "sha1" if len(commit) == 40 else "sha256"
        git("init", "--bare", "--template=", f"--object-format={hashing}", cwd=folder, env=env)
        env["GIT_OBJECT_DIRECTORY"] = str(repository.git_dir / "objects")

        def append(*args: str) -> None:
            with start_git(*args, cwd=folder, env=env, stdout=diff) as process:
                _, stderr = process.communicate()
            if process.returncode not in (0, 1):
                raise failure(args[0], repository.root, stderr)

        compare = ("diff-tree", "-r", "--find-renames", since, commit)
        append(*compare, "--patch")
        if _decode(repository, small, folder):
            append("diff", "--no-index", "--no-prefix", "--text", "a", "b")
        return git(*compare, "--shortstat", cwd=folder, env=env).stdout.decode().strip()


def _decode(repository: Repository, changed: list[Change], folder: Path) -> bool:
    """Put the text files that git takes for binary under a/ and b/, as UTF-8. Whether there are any."""
    found = False
    with blobs.reading(repository) as read:
        for change in changed:
            sides = {"a": (change.was_file, change.old_id), "b": (change.is_file, change.id)}
            contents = {side: read(blob) for side, (is_file, blob) in sides.items() if is_file}
            is_inside = ".." not in change.path.split("/") and not change.path.startswith("/")  # A tree can be forged.
            if is_inside and any(b"\0" in content[:8000] for content in contents.values()):
                for side, content in contents.items():
                    if (text := blobs.as_text(content)) is not None:
                        (folder / side / change.path).parent.mkdir(parents=True, exist_ok=True)
                        (folder / side / change.path).write_bytes(text.replace("\0", "\\0").encode())
                        found = True
    for side in "ab":
        (folder / side).mkdir(exist_ok=True)
    return found
