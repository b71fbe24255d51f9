"""What a file is for, by its path."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache


def matcher(patterns: str) -> Callable[[str], bool]:
    """For patterns as in .gitignore, with white space between them. They are compiled on first use."""
    return lambda path: _compiled(patterns)(path)


@cache
def _compiled(patterns: str) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns.split()).match_file


MARKS_OF_A_TOOLS_FOLDER = ("pyvenv.cfg", "CACHEDIR.TAG", "CMakeCache.txt")

is_test = matcher("""
    test/ tests/ spec/ specs/ __tests__/ __mocks__/ __snapshots__/ e2e/ testdata/ fixtures/ *.Tests/ *.snap *.bats
    test_*.* test.* tests.* *_test.* *_tests.* *.test.* *.spec.* *_spec.* *Test.* *Tests.* *.feature
""")
