"""The files that a report is written to. None takes the place of a file of the user's."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from inspan import BadCall, InspanError
from inspan._disk import holds_other_than, write_private
from inspan._secrets import masked_json
from inspan.audit import code_scanning, formats
from inspan.audit.report import Report


@dataclass(frozen=True)
class _Form:
    name: str
    opening: str
    text: Callable[[Report], str]


_MARKDOWN = _Form("Markdown", formats.MARKDOWN_OPENING, formats.markdown)
_SARIF = _Form("SARIF", code_scanning.SARIF_OPENING, lambda it: json.dumps(code_scanning.sarif(it), indent=2) + "\n")


@dataclass(frozen=True)
class Destinations:
    markdown: Path | str | None
    sarif: Path | str | None

    def check(self) -> None:
        """Before anything is paid for."""
        if self.markdown and self.sarif and os.path.realpath(self.markdown) == os.path.realpath(self.sarif):
            raise BadCall("--markdown and --sarif name the same file; give each its own")
        for file, form in self._named():
            if not file.parent.is_dir():
                raise BadCall(f"there is no folder {file.parent} for the report; create it first")
            if file.is_dir() or holds_other_than(file, form.opening):
                raise BadCall(f"{_taken(file, form)}; name another file for the report, or delete that one")

    def write(self, report: Report) -> None:
        try:
            for file, form in self._named():
                # It may have been saved since the check. A link is replaced, so what it leads to is safe.
                if not file.is_symlink() and holds_other_than(file, form.opening):
                    raise InspanError(f"{_taken(file, form)}; move that file, and resume to write the report")
                write_private(file, form.text(masked_json(report)).encode(errors="backslashreplace"))
        except OSError as error:
            raise InspanError(f"cannot write the report: {error}") from None

    def inside(self, folder: Path) -> set[str]:
        """Their names from `folder`. The last report is no code to audit."""
        return {os.path.relpath(os.path.realpath(file), folder) for file, _ in self._named()}

    def _named(self) -> Iterator[tuple[Path, _Form]]:
        return ((Path(file), form) for file, form in ((self.markdown, _MARKDOWN), (self.sarif, _SARIF)) if file)


def _taken(file: Path, form: _Form) -> str:
    return f"{file} exists and is not an audit's {form.name} report"
