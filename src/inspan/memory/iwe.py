"""What IWE recorded of the sessions that it distilled. These files are read, never written."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from inspan.memory.layout import Layout
from inspan.memory.notes import frontmatter

_RECORDS = ".iwe/claude/sessions"


def read_lines(layout: Layout, session: str) -> int:
    """How many of the transcript's first lines IWE has read."""
    lines = _record(layout.base / _RECORDS / f"{Path(session).name}.yaml").get("distilled_lines")
    return lines if isinstance(lines, int) else 0


def rejected_titles(layout: Layout) -> Iterator[str]:
    """Newest first."""
    for file in sorted((layout.base / _RECORDS).glob("*.yaml"), key=lambda file: -file.lstat().st_mtime):
        record = _record(file)
        proposals = [each for each in _list(record.get("proposals")) if isinstance(each, dict)]
        titles = [each.get("title") for each in proposals if each.get("status") == "rejected"]
        yield from frontmatter.as_list(_list(record.get("rejected")) + titles)


def _record(file: Path) -> dict[str, Any]:
    try:
        record = frontmatter.load_yaml(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
