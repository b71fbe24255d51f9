"""Printing, and exit codes. Results go to stdout and all else to stderr; a stream that has closed stops nothing."""

from __future__ import annotations

import errno
import json
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any, TextIO

from inspan._figures import money
from inspan.core.model.errors import BadCall, RunPaused

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_HARMLESS = b"\t\n" + bytes(range(0x20, 0x7F))


class ExitCode(IntEnum):
    DONE = 0
    FAILED = 1
    EXHAUSTED = 2
    WAITING = 3
    BAD_CALL = 64
    INTERRUPTED = 130


def exit_code_of(error: BaseException) -> ExitCode:
    if isinstance(error, RunPaused):
        return {"budget": ExitCode.EXHAUSTED, "cancelled": ExitCode.INTERRUPTED}.get(
            error.blocker.kind, ExitCode.WAITING
        )
    return ExitCode.BAD_CALL if isinstance(error, BadCall) else ExitCode.FAILED


def inert(text: str) -> str:
    """Text that cannot drive a terminal: control characters are spelled out."""
    if text.isascii() and not text.encode().translate(None, _HARMLESS):  # Many times faster than the pattern.
        return text
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 200) -> str:
    line = inert(" ".join(text[: width * 4].split()))
    return line if len(line) <= width and len(text) <= width * 4 else line[: width - 1] + "…"


def show(text: str) -> None:
    """A line of a report, on stdout."""
    _write(sys.stdout, inert(text) + "\n")


def show_result(text: str) -> None:
    """Text that a program may take from stdout: as it is in a pipe, inert on a terminal."""
    show_long_result([text])


def show_long_result(parts: Iterable[str]) -> None:
    part = ""
    for part in parts:
        _write(sys.stdout, inert(part) if sys.stdout.isatty() else part)
    if not part.endswith("\n"):
        _write(sys.stdout, "\n")


def show_json(value: object) -> None:
    # Indented only for a person: the compact encoder is many times faster.
    _write(sys.stdout, json.dumps(value, indent=2 if sys.stdout.isatty() else None) + "\n")


def show_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    cells = [list(header), *([one_line(cell) for cell in row] for row in rows)]
    widths = [min(max(map(len, column)), 60) for column in zip(*cells, strict=True)]
    show("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))


def tell(text: str) -> None:
    """A line of progress, on stderr."""
    _write(sys.stderr, inert(text) + "\n")


def complain(text: str) -> None:
    tell(f"inspan: {text}")


def spending(usage: Mapping[str, Any]) -> str:
    """The `usage` of a status, in words."""
    parts = [f"{usage['launches']:,} {'launch' if usage['launches'] == 1 else 'launches'}"]
    if usage["tokens"]:
        parts.append(f"{usage['tokens']:,} tokens")
    if usage["cost"] is not None:
        unknown = f" and {usage['unpriced']} of unknown cost" if usage["unpriced"] else ""
        parts.append(money(usage["cost"], usage["estimated"]) + unknown)
    return ", ".join(parts)


def _write(stream: TextIO, text: str) -> None:
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        silence(stream)
        if stream is sys.stdout and error.errno not in (errno.EPIPE, errno.EIO):  # A result lost to a full disk.
            raise


def silence(stream: TextIO) -> None:
    """Send all that is still written to a closed pipe or terminal to nowhere, the workflow's own prints too."""
    null = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, stream.fileno())
    os.close(null)
