"""Slips on a command line that are refused before they cost a launch or a file."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Callable
from pathlib import Path

import click

from inspan import BadCall
from inspan._disk import holds_other_than
from inspan.cli.flags import FROM_SETTINGS, F

_PLAIN_FIRST_WORD = re.compile(r"\s*([\w.+-]+)(?:[;&|]|\s+(?![\s(])|$)")
"""No path, assignment, quote, redirection or function definition: those only a real run can judge."""


class _Verify(click.types.StringParamType):
    def get_missing_message(self, param: click.Parameter, ctx: click.Context | None) -> str:
        return "Give the command that proves a change, or let `inspan init` find it and save it."


def verify_option(help: str, *, required: bool = False) -> Callable[[F], F]:
    return click.option("--verify", type=_Verify(), metavar="CMD", required=required, callback=_known_to_sh, help=help)


def refuse_to_overwrite(file: Path, kind: str, opening: str) -> None:
    """Unless the file is empty, or begins as a report of that kind does: `opening` is a regular expression."""
    if holds_other_than(file, opening):
        raise BadCall(f"{file} exists and is not {kind}; name another file for the report, or delete that one")


def _known_to_sh(ctx: click.Context, param: click.Parameter, command: str | None) -> str | None:
    if not ctx.params.get("setup") and (first := _PLAIN_FIRST_WORD.match(command or "")):
        lookup = ["/bin/sh", "-c", 'command -v -- "$1"', "sh", first[1]]
        if subprocess.run(lookup, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode:
            cure = "check its spelling and PATH, or give its path"
            if ctx.meta.get(FROM_SETTINGS, {}).get("verify") == [command]:
                cure += ". It is a setting: if only a lane's set-up installs it, move it to the [lane] table"
            raise click.BadParameter(f"sh finds no command {first[1]!r}; {cure}")
    return command
