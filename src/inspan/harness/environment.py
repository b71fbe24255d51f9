"""What adapters read of the user's own set-up, and how they keep their variables from the agent's commands."""

from __future__ import annotations

import json
import shlex
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any


def restoring(names: Iterable[str], hook: str, env: Mapping[str, str]) -> str:
    """A shell script that gives `names` their values in `env` again. It is the file that the variable `hook` names.

    The file that the user's own `hook` names is read after it.
    """
    lines = [f"export {name}={shlex.quote(env[name])}" if name in env else f"unset {name}" for name in (*names, hook)]
    return "\n".join([*lines, f'if [ -f "${{{hook}-}}" ]; then . "${hook}"; fi\n'])


def folder_of(env: Mapping[str, str], variable: str, in_home: str) -> Path:
    """A CLI's own folder, which `variable` can move."""
    return Path(env.get(variable) or Path(env.get("HOME") or Path.home(), in_home))


def setting(file: Path, *keys: str) -> Any:
    """A value in a CLI's JSON or TOML file, or None. It is for the CLI to complain of a file that is damaged."""
    try:
        value = (tomllib if file.suffix == ".toml" else json).loads(file.read_text(encoding="utf-8-sig"))
        for key in keys:
            value = value[key]
    except (OSError, LookupError, TypeError, ValueError):
        return None
    return value


def table(file: Path, *keys: str) -> dict[str, Any]:
    value = setting(file, *keys)
    return value if isinstance(value, dict) else {}
