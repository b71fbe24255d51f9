"""Which value of each key a call gets."""

from __future__ import annotations

import json
import math
import os
import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from inspan._flag_values import AGENT_CLIS
from inspan.cli.output import complain
from inspan.cli.settings import keys
from inspan.cli.settings.call import Call
from inspan.cli.settings.files import Project, find_project, users_tables
from inspan.cli.settings.tables import Setting, Value, settings_in
from inspan.core.model.errors import BadCall
from inspan.runs.allowances import Allowances
from inspan.runs.settings_file import on_disk, users_file

_PROGRAM_BY_PATH = re.compile(r"((?:^|,)\s*(?:cmd|acp):\s*)([\w.~+-]+/[\w./+-]+)(?!\S)", re.IGNORECASE)


def choose(call: Call) -> dict[str, Setting]:
    """Each beats the one before: the user's file, the project's, the user's section for it.

    Some may be of no use to this call, but to a session's next turn.
    """
    project = _project_of(call)
    users, users_here = users_settings(call)
    projects = settings_in(project.table, call) if project.table else {}

    chosen = users | projects | users_here
    if os.environ.get("INSPAN_WORKER"):
        chosen.pop("worker", None)
    unused = chosen.keys() - meaningful(call, [key for key, it in chosen.items() if it.is_set])
    for key, setting in projects.items():
        if chosen.get(key) is setting and (risk := _risk(setting, users.get(key), call, project)):
            if key in users:
                chosen[key] = users[key]
            elif key in unused:
                del chosen[key]
            else:
                raise BadCall(_refusal(setting, risk, project))
    runs_elsewhere = call.name in ("ask", "audit", "audit fix") and call.folder != project.folder
    if runs_elsewhere and (verify := chosen.pop("verify", None)) and "verify" not in unused:
        complain(f"warning: {verify} is not used: it is for {project.folder}, and the work is in {call.folder}")
    return {key: replace(it, value=_anchored(it, call, project)) for key, it in chosen.items() if it.is_set}


def users_settings(call: Call) -> list[dict[str, Setting]]:
    """Those for everywhere, and those for this project."""
    return [
        {key: it for table in tables for key, it in settings_in(table, call).items()}
        for tables in users_tables(call.folder)
    ]


def users_sandbox(call: Call) -> Allowances:
    """What the user's file alone says of the sandbox."""
    project, (users, users_here) = _project_of(call), users_settings(call)
    chosen = {key: it for key, it in (users | users_here).items() if key in keys.SANDBOX}
    values: dict[str, Any] = {key.replace("-", "_"): _anchored(it, call, project) for key, it in chosen.items()}
    return Allowances(**values)


def runs_projects_commands(call: Call, chosen: Mapping[str, Setting]) -> bool:
    return any(
        key in keys.COMMANDS and key not in call.typed and it.table.file != users_file() for key, it in chosen.items()
    )


def meaningful(call: Call, settings: Collection[str]) -> list[str]:
    """The keys that the command line neither overrules nor leaves without a meaning."""
    untyped = [key for key in settings if key in call.flags and (key not in call.typed or _adds(call, key))]
    idle = keys.idle(call.name, call.given, untyped) | ({"allow-host"} if call.typed.get("sandbox") is False else set())
    return [key for key in untyped if key not in idle]


def in_use(call: Call, chosen: Mapping[str, Setting]) -> list[Setting]:
    """A bad value is refused here, so that its file is blamed, and not a flag that nobody typed."""
    used = [chosen[key] for key in meaningful(call, chosen)]
    for setting in used:
        converted(setting, call)
    return used


def converted(setting: Setting, call: Call) -> Any:
    """As the command would get it."""
    option = call.flags[setting.key]
    if isinstance(setting.value, bool):
        return (
            setting.value and option.flag_value is not False
        )  # It is False for one like --no-wait, which turns `wait` off.
    try:
        return option.type_cast_value(call.context, setting.value if option.multiple else setting.value[0])
    except click.BadParameter as error:
        raise BadCall(f"{setting}: {error.message}") from None


def as_toml(value: Value) -> str:
    return json.dumps(value[0] if isinstance(value, list) and len(value) == 1 else value, ensure_ascii=False)


def _adds(call: Call, key: str) -> bool:
    """A path or a host that is typed adds to the user's own, as it does on a resume."""
    return key in keys.SANDBOX and key in call.given and call.flags[key].multiple


def _project_of(call: Call) -> Project:
    if call.name != "lane adopt":
        return find_project(call.folder, on_disk)
    from inspan.cli.settings.adopting import without_the_change

    return find_project(call.folder, without_the_change(call))


def _risk(setting: Setting, users: Setting | None, call: Call, project: Project) -> str | None:
    """Why a file that comes with a clone may not set this."""
    key, value = setting.key, setting.value
    words = value if isinstance(value, list) else []
    if key in keys.GUARDS:
        return None if value or not (users or setting.is_set) else "lift a guard"
    if key in keys.LIMITS:
        own, users_own = (converted(it, call) if it and it.value else math.inf for it in (setting, users))
        return "raise a limit" if own > users_own else None
    if key in keys.HARMLESS or not (value or users):
        return None
    if key in keys.WORKERS:
        return None if all(map(AGENT_CLIS.fullmatch, words)) else "name any worker but the five agent CLIs"
    if key in keys.PATHS:
        inside = all(_is_inside(word, project, follow_links=key != "copy") for word in words)
        return None if inside else "name a path outside the project"
    if key == "until":
        return None if [word.lower() for word in words] == ["commit"] else "let a lane ship"
    return "set it"


def _is_inside(word: str, project: Project, *, follow_links: bool) -> bool:
    path = Path((os.path.realpath if follow_links else os.path.normpath)(_absolute(word, project)))
    return path.is_relative_to(project.top) and ".git" not in path.relative_to(project.top).parts


def _refusal(setting: Setting, risk: str, project: Project) -> str:
    own = setting.table.header[2:] if setting.table.file.name == "pyproject.toml" else setting.table.header
    without = keys.opposite(setting.key) if setting.value else setting.key
    header = ".".join(("project", as_toml([str(project.folder)]), *own))
    return (
        f"{setting}: a project's file comes with a clone, so it cannot {risk}. "
        f"To go without it, pass --{without}. If you want it, put this in {users_file()}:\n"
        f"[{header}]\n{setting.key} = {as_toml(setting.value):.1000}"
    )


def _anchored(setting: Setting, call: Call, project: Project) -> Value:
    """So that it means the same from every folder of the project."""
    key, words = setting.key, setting.value
    if isinstance(words, bool):
        return words
    if key == "copy":
        return [project.path_from_top(word) for word in words]
    if key in ("allow-write", "allow-read"):
        paths = [word if word == "none" else _unlinked(word, setting, project) for word in words]
        return [path for path in paths if path == "none" or os.path.lexists(path)]  # Not every project has each.
    if isinstance(call.flags[key].type, click.Path) or (key == "blobs" and "://" not in words[0]):
        return [_absolute(word, project) for word in words]
    if key in keys.WORKERS:
        return [_PROGRAM_BY_PATH.sub(lambda it: it[1] + shlex.quote(_absolute(it[2], project)), word) for word in words]
    if key in keys.COMMANDS and call.name in keys.LANES:
        return [project.run_from_top(words[0])]
    return words


def _unlinked(word: str, setting: Setting, project: Project) -> str:
    """A link in the project may have come with the clone, or from a worker."""
    path = Path(os.path.normpath(_absolute(word, project)))
    if path.is_relative_to(project.top) and (real := os.path.realpath(path)) != str(path):
        raise BadCall(f"{setting}: {path} is a link to {real}; if you mean to open that, name it")
    return str(path)


def _absolute(word: str, project: Project) -> str:
    return str(project.folder / os.path.expanduser(word))  # noqa: PTH111 (Path's raises for an unknown user)
