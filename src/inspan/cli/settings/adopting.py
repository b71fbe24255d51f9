"""A change that is adopted may be checked out. It must not choose the settings that judge it."""

from __future__ import annotations

from pathlib import Path

from inspan._git import git
from inspan.cli.settings.call import Call
from inspan.cli.settings.files import Reader
from inspan.runs.places import top_of
from inspan.runs.settings_file import on_disk


def without_the_change(call: Call) -> Reader:
    """The user's folder if the base is checked out there. Else the base's files, and those that git does not track."""
    top = top_of(call.folder)
    if not (top / ".git").exists():
        return on_disk

    def ask(*args: str) -> bytes | None:
        done = git(*args, cwd=top, ok=(0, 1, 128))
        return None if done.returncode else done.stdout

    def name(*args: str) -> str:
        return (ask(*args) or b"").decode(errors="surrogateescape").strip()

    def tip(branch: str) -> str:
        refs = (f"refs/{place}/{branch}" for place in ("heads", "remotes/upstream", "remotes/origin"))
        return next(filter(None, (name("show-ref", "--verify", "--hash", ref) for ref in refs)), "")

    current, adopted = name("branch", "--show-current"), call.typed.get("adopt") or ""
    usual = (name("symbolic-ref", "--short", "refs/remotes/origin/HEAD").removeprefix("origin/"), "main", "master")
    apart = adopted and tip(adopted) and ask("merge-base", "--is-ancestor", tip(adopted), "HEAD") is None
    base = call.typed.get("base") or (current if apart else "") or next((each for each in usual if tip(each)), "")
    if current and current == base:
        return on_disk
    base_tip = tip(base)

    def read(path: Path) -> bytes | None:
        inside = path.relative_to(top).as_posix()
        if path.is_file() and ask("cat-file", "-e", f"HEAD:{inside}") is None:
            return on_disk(path)
        return ask("cat-file", "blob", f"{base_tip}:{inside}") if base_tip else None

    return read
