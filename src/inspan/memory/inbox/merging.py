"""A person's edit, carried over to a note that has changed since."""

from __future__ import annotations

from difflib import SequenceMatcher
from typing import NamedTuple

from inspan.memory.inbox.splicing import lines_of, rewrite

CONFLICT = "<<<<<<< your edit"


class _Hunk(NamedTuple):
    """`lines` in place of `base[start:end]`."""

    start: int
    end: int
    of_note: bool
    lines: list[str]


def merge(base: str | None, edit: str, note: str) -> str:
    """`note` with what `edit` changed in `base`. Where both changed a line, or `base` is lost, both stand, marked.

    Unlike git, this lets changes touch: a correction of the last line and a link below it are no conflict.
    """
    if base is None:
        return rewrite(note, "\n".join(_marked(_lines(edit), _lines(note))))
    old = _lines(base)
    groups: list[list[_Hunk]] = []
    for hunk in sorted(_hunks(old, _lines(edit), of_note=False) + _hunks(old, _lines(note), of_note=True)):
        if groups and (hunk.start < max(each.end for each in groups[-1]) or _repeats(hunk, groups[-1][-1])):
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
    merged = list(old)
    for group in reversed(groups):
        start, end = group[0].start, max(each.end for each in group)
        ours, theirs = (_applied(old, start, end, [h for h in group if h.of_note == side]) for side in (False, True))
        if len(group) == 1:
            merged[start:end] = group[0].lines
        elif ours == theirs or (len(group) == 2 and _repeats(group[1], group[0])):
            merged[start:end] = ours
        else:
            merged[start:end] = _marked(ours, theirs)
    return rewrite(note, "".join(f"{line}\n" for line in merged))


def _repeats(hunk: _Hunk, last: _Hunk) -> bool:
    """Whether the note gained, just after a change of the edit's, only lines that this change has too."""
    follows = hunk.of_note and not last.of_note and hunk.start == hunk.end == last.end
    return follows and set(hunk.lines) <= {*last.lines, ""}


def _hunks(old: list[str], new: list[str], *, of_note: bool) -> list[_Hunk]:
    changes = SequenceMatcher(None, old, new).get_opcodes()
    return [_Hunk(i, j, of_note, new[k:m]) for change, i, j, k, m in changes if change != "equal"]


def _applied(old: list[str], start: int, end: int, hunks: list[_Hunk]) -> list[str]:
    lines = old[start:end]
    for hunk in reversed(hunks):
        lines[hunk.start - start : hunk.end - start] = hunk.lines
    return lines


def _marked(edit: list[str], note: list[str]) -> list[str]:
    return [CONFLICT, *edit, "=======", *note, ">>>>>>> the note now"]


def _lines(text: str) -> list[str]:
    return [line.rstrip("\r\n") for line in lines_of(text.removeprefix("\ufeff"))]
