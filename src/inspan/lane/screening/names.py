"""Faults that the list of files shows: litter, clashing names and huge files."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from posixpath import basename, dirname, splitext

from inspan.lane.screening.subject import Fault, Subject, folders_of, is_fixture
from inspan.workspace.kinds import MARKS_OF_A_TOOLS_FOLDER, matcher
from inspan.workspace.spelling import folded

MAX_FILE_BYTES = 5_000_000
_OF_THE_LANE = ("already-done.txt", "commit-message.txt", "change.diff")

is_left_by_a_tool = matcher(r"""
    __pycache__ *.py[co] .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .ipynb_checkpoints .venv htmlcov
    .coverage .coverage.* .nyc_output .eslintcache .next .turbo .parcel-cache *.tsbuildinfo .gradle .terraform
    .DS_Store ._* Thumbs.db *.sw[op] *~ .\#* \#*\# nohup.out core.[0-9]* nul =[0-9]*
    .aider.chat.* .aider.input.* .aider.tags.* **/.claude/settings.local.json **/.claude/worktrees
""")
_may_also_be_a_fixture = matcher("""
    node_modules *.egg-info *.orig *.rej *.bak *.tmp *.log *.pid *.o *.class *_BACKUP_[0-9]* *_BASE_[0-9]*
    .env .env.local .env.*.local .netrc .pypirc .git-credentials *.tfstate
""")


def is_litter(path: str) -> bool:
    return is_left_by_a_tool(path) or (_may_also_be_a_fixture(path) and not is_fixture(path))


def litter(subject: Subject) -> Iterator[Fault]:
    marked = {dirname(path) for path in subject.added if basename(path) in MARKS_OF_A_TOOLS_FOLDER} - {""}
    found = {
        path: next(it for it in folders_of(path) if it in marked or is_litter(it))
        for path in subject.added
        if is_litter(path) or not marked.isdisjoint(folders_of(path))
    }
    # A project that keeps such files in that place means to.
    kept = {_kind(it) for path in subject.in_base for it in folders_of(path)} if found else set()
    for path, top in found.items():
        moved = (source := subject.sources.get(path)) and is_litter(source.path)
        if _kind(top) not in kept and not moved:
            reason = "litter, or a file for one machine alone; delete it, or list it in .gitignore"
            yield Fault(path, reason, place=top if top == path else f"{top}/")


def misplaced(subject: Subject) -> Iterator[Fault]:
    reason = "it belongs in the input or the output folder, not in the checkout; move it there, or delete it"
    return (Fault(path, reason) for path in subject.added if path in _OF_THE_LANE)


def _kind(path: str) -> tuple[str, str]:
    name = basename(path)
    is_by_ending = is_litter(f"any{splitext(name)[1]}")
    return dirname(path), splitext(name)[1] if is_by_ending else name


def clashes(subject: Subject) -> Iterator[Fault]:
    """macOS and Windows hold names that differ in letter case, or in how an accent is encoded, to be one."""
    spellings: dict[str, set[str]] = {folded(name): set() for name in _with_folders(subject.added)}
    for name in _with_folders(subject.modes) if spellings else ():
        if (key := folded(name)) in spellings:
            spellings[key].add(name)
    if clashing := {name for names in spellings.values() if len(names) > 1 for name in names}:
        clashing -= _with_folders(subject.in_base)
    for path in subject.added:
        if clash := next((it for it in folders_of(path) if it in clashing), None):
            reason = "another name differs only in letter case, so macOS and Windows get just one; rename it"
            yield Fault(path, reason, place=clash)


def _with_folders(paths: Collection[str]) -> set[str]:
    parents = {path.rpartition("/")[0] for path in paths} - {""}
    return {*paths, *(folder for parent in parents for folder in folders_of(parent))}


def huge(subject: Subject) -> Iterator[Fault]:
    for change in subject.changes:
        size, before = subject.sizes.get(change.id, 0), subject.sizes.get(subject.before(change) or "", 0)
        if size > max(MAX_FILE_BYTES, 2 * before):
            limit = MAX_FILE_BYTES // 1_000_000
            yield Fault(
                change.path, f"over {limit} MB, which every clone would carry for ever; delete it, or use Git LFS"
            )
