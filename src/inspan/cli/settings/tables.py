"""What one table of a file sets for one command."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NoReturn, TypeAlias

import click

from inspan.cli.settings import keys
from inspan.cli.settings.call import Call, commands_under, key_of, name_of, settable, subcommand, subcommand_names
from inspan.cli.settings.files import Table
from inspan.core.model.errors import BadCall
from inspan.runs.settings_file import users_file
from inspan.runs.spending.daily_limit import DAILY_COST, daily_limit

Value: TypeAlias = bool | list[str]
"""Whether a switch is on, or the words to give a flag. No words leave it unset."""


@dataclass(frozen=True)
class Setting:
    key: str
    value: Value
    table: Table

    @property
    def is_set(self) -> bool:
        """Only the sandbox's switch means something else when it is off than when it is left out."""
        return bool(self.value) or self.key == "sandbox"

    def __str__(self) -> str:
        return f"`{self.key}` in {self.table}"


def settings_in(table: Table, call: Call) -> dict[str, Setting]:
    """A command's own table comes before its group's, and that before the top. Other commands' are not looked into."""
    return {setting.key: setting for setting in _walk(table, call.context.find_root(), call)}


def _walk(table: Table, level: click.Context, call: Call) -> Iterator[Setting]:
    entries, inner_names = table.spelt_as_flags(), subcommand_names(level)
    if isinstance(entries.get("no-sandbox"), bool) and "sandbox" not in entries:
        entries["sandbox"] = not entries.pop("no-sandbox")
    for key, value in entries.items():
        if key == DAILY_COST:
            if daily_limit(users_file()) is None:  # Else the user's own holds.
                raise BadCall(
                    f"`{key}` in {table} is for all of your projects, so it goes at the top of {users_file()}"
                )
        elif isinstance(value, dict) and key not in call.flags:
            if key not in inner_names:
                raise BadCall(f"{table} has a table [{key:.80}], and no command has that name{_hint(key, inner_names)}")
            if f"{name_of(level)} {key}".lstrip() in keys.READ_NONE:
                raise BadCall(f"{table} has a table [{key}], and that command reads no settings; delete the table")
        elif not _is_known(key, level, call):
            _refuse_key(key, table, level)
        elif key in call.flags and (level.parent or keys.is_among(call.name, keys.SHARED[key])):
            option = call.flags[key]
            if key == "reviewer" and not (option.multiple or level.parent) and isinstance(value, list):
                value = value[:1]  # A lane takes several, and an audit one.
            yield Setting(key_of(option), _value(value, option, f"`{key}` in {table}"), table)
    names = call.name.split()[len(name_of(level).split()) :][:1]
    for name in ["lane", *names] if names == ["backlog"] else names:  # A backlog is made of lanes.
        if name in entries and (inner := subcommand(level, name)):
            yield from _walk(table.inner(name, entries[name]), inner, call)


def _is_known(key: str, level: click.Context, call: Call) -> bool:
    if level.parent is None:
        return key in keys.SHARED
    return key in call.flags or key in _owners(level)


def _owners(level: click.Context) -> dict[str, str]:
    """For each key of the commands under `level`, one that takes it."""
    reading = [each for each in commands_under(level) if name_of(each) not in keys.READ_NONE]
    return {key: name_of(each) for each in reversed(reading) for key in settable(each.command)}


def _refuse_key(key: str, table: Table, level: click.Context) -> NoReturn:
    if key in keys.OF_ONE_CALL:
        raise BadCall(f"`{key}` in {table} says what one call is about, so it is no setting; pass --{key}")
    everywhere = _owners(level.find_root())
    if key not in everywhere:
        raise BadCall(f"{table} has an unknown key `{key:.80}`{_hint(key, [*_owners(level), DAILY_COST])}")
    if level.parent is None:
        owner = everywhere[key].replace(" ", ".")
        raise BadCall(f"`{key}` in {table} is not the same for every command; put it in a table, such as [{owner}]")
    move = "above the first table" if key in keys.SHARED else f"to [{everywhere[key].replace(' ', '.')}]"
    raise BadCall(f"`{key}` in {table} is not a flag of `inspan {name_of(level)}`; move it {move}")


def _hint(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    return "".join(f"; the nearest is `{near}`" for near in get_close_matches(word[:80], list(known), 1, cutoff=0))


def _value(value: object, option: click.Option, where: str) -> Value:
    if option.is_flag:
        if isinstance(value, bool):
            return value
        raise BadCall(f"{where} must be true or false, with no quotes")
    items = value if isinstance(value, list) else [value]
    if any(type(item) not in (str, int, float) for item in items) or (len(items) > 1 and not option.multiple):
        kind = "text, or a list of texts" if option.multiple else "one text or number"
        raise BadCall(f"{where} must be {kind}, as it would follow --{key_of(option)}")
    if any("\0" in str(item) for item in items):
        raise BadCall(f"{where} holds a NUL character; delete it")
    return [os.fsdecode(str(item).encode()) for item in items if item != ""]  # As if typed, whatever the locale.
