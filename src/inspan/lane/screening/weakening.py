"""Tests that a change takes out or switches off. Verify passes as before, so only the text shows it."""

from __future__ import annotations

import re
from collections.abc import Callable

from inspan.lane.screening.contents import MAX_READ_BYTES
from inspan.lane.screening.subject import Subject
from inspan.workspace.blobs import as_text
from inspan.workspace.kinds import is_test, matcher

_NAME_OF_A_TEST = re.compile(
    r"(?:\bdef (?=test)|\bfunc (?=Test)|#\[(?:\w+::)?test\]\s+(?:#.*\s+)?(?:async )?fn |@Test\s+(?:\w+ ){1,2})(\w+)"
    r"""|^[ \t]*(?:it|test)(?:\.\w+)?[( ]["'`](.{1,200}?)["'`]""",
    re.MULTILINE,
)
_SKIP = re.compile(
    r"\b(?:pytest\.(?:mark\.)?(?:skip|xfail|importorskip)|[sS]kipTest\b|collect_ignore|t\.Skip)"
    r"|@(?:unittest\.)?(?:skip|expectedFailure)|@(?:Disabled|Ignore)\b|#\[ignore\b"
    r"|--deselect\b|--ignore(?:-glob)?[= ]\S{0,99}test"
    r"|\b(?:it|test|describe)\.(?:skip|only|todo)\b|\bx(?:it|describe)\("
)
_may_hold_tests = matcher("*.rs conftest.py pyproject.toml setup.cfg tox.ini pytest.ini")


def weakened(subject: Subject, read: Callable[[str], bytes]) -> tuple[list[str], list[str]]:
    """The files that lose a test, and those that skip more than they did. A test may move to another file."""

    def text(blob: str | None) -> str:
        return (blob and subject.sizes[blob] <= MAX_READ_BYTES and as_text(read(blob))) or ""

    had: dict[str, set[object]] = {}
    kept: set[object] = set()
    skipping = []
    for change in subject.changes:
        if is_test(change.path) or _may_hold_tests(change.path):
            old, new = text(subject.before(change)), text(change.id if change.is_file else None)
            had[change.path] = set(_NAME_OF_A_TEST.findall(old))
            kept.update(_NAME_OF_A_TEST.findall(new))
            # A new file of tests can skip only its own.
            if (old or _may_hold_tests(change.path)) and len(_SKIP.findall(new)) > len(_SKIP.findall(old)):
                skipping.append(change.path)
    return [path for path, names in had.items() if names - kept], skipping
