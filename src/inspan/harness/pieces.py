"""A message that an agent sends in pieces."""

from __future__ import annotations

import io

from inspan.core.model.worker import Report

_MAX_CHARS = 32 * 2**20
TOO_LONG = Report("crashed", reason=f"the final message is over {_MAX_CHARS:,} characters")


class Pieces:
    """It is true while it holds any text."""

    def __init__(self) -> None:
        self._text = io.StringIO()

    def __bool__(self) -> bool:
        return bool(self._text.tell())

    def __str__(self) -> str:
        return self._text.getvalue()

    @property
    def is_too_long(self) -> bool:
        return self._text.tell() > _MAX_CHARS

    def add(self, piece: str) -> None:
        if not self.is_too_long:
            self._text.write(piece)

    def take(self) -> list[str]:
        """The message, if there is one. The next piece begins another."""
        message, self._text = str(self), io.StringIO()
        return [message] if message else []
