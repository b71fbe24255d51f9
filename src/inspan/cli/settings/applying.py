"""Settings reach a command as the flags that they stand for, put in front of those that were typed."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import click

from inspan.cli.flags import FROM_SETTINGS, PROJECTS_COMMANDS
from inspan.cli.output import complain
from inspan.cli.settings import keys
from inspan.cli.settings.call import Call, key_of, name_of, settable, subcommand
from inspan.cli.settings.choosing import choose, in_use, meaningful, runs_projects_commands
from inspan.cli.settings.tables import Value
from inspan.core.model.errors import BadCall

_LEFT_OUT = "inspan.left_out"


def with_settings(root: click.Context, line: Sequence[str]) -> list[str]:
    """`line`, which begins with a command's name, with that command's settings added."""
    call, start = _parse(root, line)
    if call is None or {"help", "list", "undo"} & call.given:
        return list(line)
    if (values := _kept_with_its_run(call)) is None:
        try:
            values = _read(call)
        except BadCall as error:
            if call.name not in keys.ONLY_LOOK:
                raise
            complain(f"warning: {error}")
            values = {}
    root.meta[FROM_SETTINGS], root.meta[_LEFT_OUT] = values, call.typed.keys() - call.given
    words = [word for key in meaningful(call, values) for word in _words(key, values[key])]
    return [*line[:start], *words, *line[start:]]


def _parse(root: click.Context, line: Sequence[str]) -> tuple[Call | None, int]:
    """The call, if it is one that reads settings, and where in `line` the command's own words begin."""
    context, rest = root, list(line)
    typed: dict[str, Any] = {}
    while isinstance(context.command, click.Group):
        if not (inner := subcommand(context, rest[0]) if rest else None) or name_of(inner) in keys.READ_NONE:
            return None, 0
        context, start = inner, len(line) - len(rest) + 1
        opposites = _add_opposites(context.command)
        values, rest, given = context.command.make_parser(context).parse_args(rest[1:])
        for parameter in given:
            key, value = key_of(parameter), values[parameter.name or ""]
            if key in opposites:
                typed.setdefault(opposites[key], None)
            elif isinstance(parameter, click.Option) or isinstance(value, str):
                typed[key] = value
    return Call(context, typed), start


def call_of(*line: str) -> Call:
    """A call that the running command makes on the user's behalf. What its own line leaves out stays out."""
    root = click.get_current_context().find_root()
    call, _ = _parse(root, line)
    if call is None:
        raise BadCall(f"`inspan {' '.join(line):.200}` is no command that reads settings; try `lane start` or `audit`")
    return Call(call.context, dict.fromkeys(root.meta.get(_LEFT_OUT, ())) | call.typed)


def _read(call: Call) -> dict[str, Value]:
    chosen = choose(call)
    used = in_use(call, chosen)
    call.context.meta[PROJECTS_COMMANDS] = runs_projects_commands(call, chosen)
    if keys.is_among(call.name, keys.MAKE_RUNS) and "quiet" not in {*call.given, *(setting.key for setting in used)}:
        for file in dict.fromkeys(setting.table.file for setting in used):
            complain(f"from {file}: {', '.join(setting.key for setting in used if setting.table.file == file)}")
    return {key: setting.value for key, setting in chosen.items()}


def _kept_with_its_run(call: Call) -> Mapping[str, Value] | None:
    """For the same call with the same id, and a session's next turn. The files may have changed since."""
    run_id = call.typed.get("id") or call.typed.get("resume")
    if "continue" in call.given:
        from inspan.ask import sessions

        run_id = next((row["session_id"] for row in sessions.listing(call.folder)), None)
    if not run_id:
        return None
    from inspan import runs

    if "id" in call.given and not os.path.isdir(runs.home() / "runs" / run_id):  # noqa: PTH112 (it may be overlong)
        return None
    try:
        run = runs.find(run_id)
    except BadCall:
        return {}  # The command itself refuses it, in its own words.
    values = {key: value for key, value in run.from_settings.items() if key not in keys.SANDBOX}  # It has those.
    now = vars(run.settings)
    for key in values.keys() & {name.replace("_", "-") for name in now}:  # `resume` may have changed these.
        value: Any = now[key.replace("-", "_")]
        values[key] = [] if value is None else [str(value)]
    return values


def _words(key: str, value: Value) -> list[str]:
    if isinstance(value, bool):
        return [f"--{key if value else keys.opposite(key)}"]
    return [f"--{key}={word}" for word in value]


def _add_opposites(command: click.Command) -> dict[str, str]:
    """Gives each flag a hidden `--no-` form, which leaves its setting out. Returns the key that each is for."""
    if isinstance(command, click.Group):
        return {}
    opposites = {keys.opposite(key): key_of(option) for key, option in settable(command).items()}
    taken = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
    for number, name in enumerate(name for name in opposites if f"--{name}" not in taken):
        declarations = [f"--{name}", f"without_{number}"]
        command.params.append(click.Option(declarations, is_flag=True, hidden=True, expose_value=False))
    return opposites
