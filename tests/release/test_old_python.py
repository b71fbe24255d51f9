"""Faults of the oldest Python that inspan runs on, which a newer one would hide from the other tests."""

import re
from pathlib import Path

import inspan

POSSESSIVE_GROUP = re.compile(r"\)(?:[*+?]|\{+[\d,]+\}+)\+")


def test_no_pattern_repeats_a_group_possessively():
    """Before 3.11.5, as in Debian 12, `(?:...)*+` ends in the wrong place. `(?>(?:...)*)` means the same, and works."""
    found = [
        f"{file.name}:{number}"
        for file in Path(inspan.__file__).parent.rglob("*.py")
        for number, line in enumerate(file.read_text().splitlines(), 1)
        if POSSESSIVE_GROUP.search(line)
    ]
    assert found == []
