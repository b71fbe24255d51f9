"""One command line, as far as settings need to know it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import click

from inspan.cli.settings.keys import OF_ONE_CALL


@dataclass(frozen=True)
class Call:
    context: click.Context
    """Of the command itself, under those of its groups."""
    typed: dict[str, Any]
    """The flags on the line, by key, and its arguments. A setting that the line leaves out is here as None."""

    @cached_property
    def name(self) -> str:
        return name_of(self.context)

    @cached_property
    def given(self) -> set[str]:
        return {key for key, value in self.typed.items() if value is not None}

    @cached_property
    def flags(self) -> dict[str, click.Option]:
        return settable(self.context.command)

    @cached_property
    def folder(self) -> Path:
        """Where its project is looked for."""
        if self.name == "audit fix" and "ref" in self.given:
            from inspan import runs

            return Path(runs.find(self.typed["ref"]).settings.workdir or "").resolve()
        return Path(self.typed.get("repo") or self.typed.get("workspace") or "").resolve()


def key_of(parameter: click.Parameter) -> str:
    return next((flag[2:] for flag in parameter.opts if flag.startswith("--")), parameter.opts[0])


def settable(command: click.Command) -> dict[str, click.Option]:
    """By each of a flag's long names."""
    shown = [each for each in command.params if isinstance(each, click.Option) and not each.hidden]
    options = [option for option in shown if key_of(option) not in OF_ONE_CALL]
    return {flag[2:]: option for option in options for flag in option.opts if flag.startswith("--")}


def name_of(context: click.Context) -> str:
    """As `lane start`."""
    return f"{name_of(context.parent)} {context.info_name}".lstrip() if context.parent else ""


def subcommand(context: click.Context, name: str) -> click.Context | None:
    group = context.command
    command = group.get_command(context, name) if isinstance(group, click.Group) else None
    return click.Context(command, context, name, **command.context_settings) if command else None


def subcommand_names(context: click.Context) -> list[str]:
    return context.command.list_commands(context) if isinstance(context.command, click.Group) else []


def commands_under(context: click.Context) -> Iterator[click.Context]:
    """It imports each one."""
    if not isinstance(context.command, click.Group):
        yield context
    for inner in filter(None, (subcommand(context, name) for name in subcommand_names(context))):
        yield from commands_under(inner)
