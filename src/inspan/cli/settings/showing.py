"""`inspan settings`."""

from __future__ import annotations

import click

from inspan.cli.flags import json_flag
from inspan.cli.output import complain, show, show_json
from inspan.cli.settings import keys
from inspan.cli.settings.applying import call_of
from inspan.cli.settings.choosing import as_toml, choose, in_use
from inspan.cli.settings.files import Table
from inspan.cli.settings.tables import Setting
from inspan.runs.settings_file import users_file
from inspan.runs.spending.daily_limit import DAILY_COST, daily_limit


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("line", metavar="[COMMAND [FLAGS]]", nargs=-1)
@json_flag
def settings(line: tuple[str, ...], as_json: bool) -> None:
    """Show the settings that a command would get here, and where each comes from. By default, `lane start`.

    \b
    Example:
      inspan settings audit --fix
    """
    call = call_of(*line or ("lane", "start"))
    used = in_use(call, choose(call))
    if keys.is_among(call.name, (*keys.MAKE_RUNS, "mcp")) and (limit := daily_limit(users_file())) is not None:
        used.append(Setting(DAILY_COST, [f"{limit:g}"], Table(users_file(), (), {})))
    if as_json:
        show_json({"settings": {it.key: {"value": it.value, "file": str(it.table.file)} for it in used}})
    elif used:
        show("\n".join(f"{it.key} = {as_toml(it.value)}  # {it.table}" for it in used))
    else:
        complain(f"{call.name} has no settings here; `inspan init` makes a project's, and yours go in {users_file()}")
