"""A decision in words, wherever a terminal shows one."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from inspan.core.model.text import excerpt

_FILE_CHARS = 8000


def shown_parts(decision: Mapping[str, Any]) -> Iterator[str]:
    if decision["show"]:
        yield decision["show"].rstrip()
    for name, path in decision["files"].items():
        text = excerpt(Path(path), _FILE_CHARS)
        yield f"--- {name} ({path})" + ("" if "\0" in text else f"\n{text.rstrip()}")


def answer_hint(schema: Mapping[str, Any]) -> str:
    if "enum" in schema:
        return "/".join(map(str, schema["enum"]))
    hints = {"boolean": "yes/no", "string": "text", "integer": "a whole number", "number": "a number"}
    return hints.get(str(schema.get("type"))) or f"JSON that fits {json.dumps(schema)}"
