"""Faults inside files: conflict markers, secrets, built programs, line ends, and the path of the builder's checkout."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from inspan._secrets import find_secrets
from inspan.lane.screening.subject import Fault, Subject, is_fixture
from inspan.workspace import Repository
from inspan.workspace.blobs import as_text
from inspan.workspace.kinds import is_test, matcher

MAX_READ_BYTES = 50_000_000
_MAX_LEAKS_IN_A_FILE = 1000

_MARKER = re.compile(r"^(?:(?:<{7}|\|{7}|>{7})(?: .*)?|={7}|<{8,} \S+|>{8,} \S+)\r?$", re.MULTILINE)
_EXCUSED = re.compile(r"gitleaks:allow|pragma: allowlist secret")
_is_prose = matcher("*.md *.mdx *.markdown *.rst *.adoc *.txt *.org docs/ doc/ README* CHANGE* LICENSE* NEWS")
_is_sample = matcher("*.example *.example.* *.sample *.sample.* *.template *.lock *-lock.* go.sum")


@dataclass(frozen=True)
class Leak:
    kind: str
    fault: Fault
    parts: list[str] = field(repr=False)
    """Its lines, by which to look for it in the base."""
    commit: str | None = None
    """The one that brought it, if that ships as it is."""


@dataclass
class Contents:
    faults: list[Fault] = field(default_factory=list)
    leaks: list[Leak] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    """Paths that a diff cannot show."""
    encrypted: set[str] = field(default_factory=set)
    converted: list[str] = field(default_factory=list)
    """Paths with other line ends than they had, which a diff does not show either."""


def read_contents(subject: Subject, read: Callable[[str], bytes], checkout: Path | None) -> Contents:
    found = Contents()
    for change in subject.changes:
        path, before = change.path, subject.before(change)
        if not change.is_file or change.id == before:
            continue
        content = read(change.id) if subject.sizes[change.id] <= MAX_READ_BYTES else b"\0"
        if (text := as_text(content)) is None:
            found.unreadable.append(path)
            if content.startswith(b"\0GITCRYPT"):
                found.encrypted.add(path)
            if content.startswith(b"\x7fELF") and not (before or is_fixture(path)):
                found.faults.append(Fault(path, "a compiled program; delete it, or list it in .gitignore"))
            continue
        old = (before and subject.sizes[before] <= MAX_READ_BYTES and as_text(read(before))) or ""
        found.leaks += leaks_in(path, text, old)
        if (start := _new_marker(path, text, old)) is not None:
            found.faults.append(Fault(path, "conflict markers; resolve the conflict", _line(path, text, start)))
        if {line_ends(old), line_ends(text)} == {"LF", "CRLF"}:
            found.converted.append(path)
        if checkout and str(checkout) in text:
            reason = "the absolute path of this checkout, which will be gone; use a relative one"
            found.faults.append(Fault(path, reason, _line(path, text, text.index(str(checkout)))))
    return found


def leaks_in(path: str, text: str, old: str) -> Iterator[Leak]:
    # Blanking the old lines makes a large file with a small change quick. A new key may be under an old heading.
    had = {line for line in old.split("\n") if "PRIVATE KEY" not in line}
    text = "\n".join("" if line in had else line for line in text.split("\n"))
    guesses_count = not (is_test(path) or _is_prose(path) or _is_sample(path))
    new = (it for it in find_secrets(text) if (it.certain or guesses_count) and text[it.start : it.end] not in old)
    ends: set[int] = set()
    for secret in islice(new, _MAX_LEAKS_IN_A_FILE):
        if secret.end in ends:  # A token under a telling name is found twice.
            continue
        ends.add(secret.end)
        value, rest_of_line = text[secret.start : secret.end], text[secret.end : secret.end + 200].partition("\n")[0]
        reason = f"{secret.kind}; take it out, and have the code read it from the environment"
        fault = Fault(path, reason, _line(path, text, secret.start), allowed=bool(_EXCUSED.search(rest_of_line)))
        yield Leak(secret.kind, fault, re.findall(r"[\w+/=]{32,}", value) if "\n" in value else [value])


async def new_to(repository: Repository, base: str, leaks: list[Leak]) -> list[Fault]:
    """Those that no file of the commit `base` has already."""
    if not leaks:
        return []
    wanted = "".join(f"{part}\n" for leak in leaks for part in leak.parts)  # Not as arguments, which `ps` shows.
    search = ("grep", "--fixed-strings", "--only-matching", "--text", "-h", "-f", "-", "--no-recurse-submodules")
    plainly = ("--no-color", "--no-line-number", "--no-column")
    known = set((await repository.git(*search, *plainly, base, "--", stdin=wanted, ok=(0, 1))).split("\n"))
    return [leak.fault for leak in leaks if not known.issuperset(leak.parts)]


def line_ends(text: str) -> str | None:
    """Those of most lines, if it has any."""
    if not (lines := text.count("\n")):
        return None
    return "CRLF" if 2 * text.count("\r\n") > lines else "LF"


def _new_marker(path: str, text: str, old: str) -> int | None:
    """Where the first one is that the file did not have. A conflict may be half resolved, so one is enough."""
    had = Counter(marker[0].rstrip() for marker in _MARKER.finditer(old))
    for marker in _MARKER.finditer(text):
        line = marker[0].rstrip()
        had[line] -= 1
        if had[line] < 0 and not (line == "=======" and _is_a_heading(path, text, marker.start())):
            return marker.start()
    return None


def _is_a_heading(path: str, text: str, start: int) -> bool:
    above = text[max(0, start - 100) : max(0, start - 1)].rpartition("\n")[2]
    return _is_prose(path) or all(word.isalpha() for word in above.strip("\"'/* \t\r").split())


def _line(path: str, text: str, start: int) -> str:
    number = text.count("\n", 0, start) + 1
    return f"{path}:{number}"
