"""The commands for agents: mcp and skill."""

from __future__ import annotations

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

import click

from inspan import BadCall
from inspan._extras import install_command
from inspan.cli.flags import SANDBOX, run_options, store_option
from inspan.cli.guards import verify_option
from inspan.cli.output import show_result
from inspan.cli.settings.applying import call_of
from inspan.cli.settings.choosing import choose, converted, in_use, runs_projects_commands

if TYPE_CHECKING:
    from inspan.lane.spec import Until
    from inspan.mcp.policy import Preset
    from inspan.runs import Options


@click.command()
@run_options("worker", "concurrency", "max_launches", "max_cost", "max_tokens", "notify", *SANDBOX)
@click.option(
    "--until",
    type=click.Choice(["commit", "pr", "merge"]),
    default="commit",
    show_default=True,
    help="The furthest that a lane may ship.",
)
@verify_option("The command that proves every repair and lane. Else the agent chooses.")
@click.option("--no-workflows", is_flag=True, help="Offer audits and lanes, but run no workflow file.")
@store_option
def mcp(options: Options, until: Until, verify: str | None, no_workflows: bool, store: Path | None) -> None:
    """Serve this folder's runs and memory to an agent, over MCP on stdin and stdout.

    Here each --max limit is one total a day, for all the runs that agents start or resume in this folder.
    No agent can raise it, and a new connection does not refill it.

    \b
    Example:
      claude mcp add inspan -- inspan mcp --worker claude --max-cost 20 --verify "pytest -q"
    """
    try:
        from inspan.mcp.server import serve
    except ModuleNotFoundError as error:
        raise BadCall(f"this command needs {error.name}; install it with: {install_command('mcp')}") from None
    from inspan import parse_worker
    from inspan.mcp.policy import Policy
    from inspan.memory import Store

    # The person can mend a misspelt name now; the agent could not, later.
    lines = {"audit": ["audit", "--fix"], "lane": ["lane", "start", "--no-until"], "backlog": ["backlog", "--no-until"]}
    lines |= {} if no_workflows else {"run": ["run"]}
    presets = {kind: _preset(line, options, verify) for kind, line in lines.items()}
    for worker in filter(None, (preset.options.worker for preset in presets.values())):
        parse_worker(worker)
    if store:
        Store(store)
    serve(Policy(Path.cwd(), options, until, presets, not no_workflows, store))


def _preset(line: list[str], options: Options, verify: str | None) -> Preset:
    """The settings of that command, under the server's own flags. They are read now: later, the agent may edit them."""
    from inspan.mcp.policy import Preset
    from inspan.runs import Options
    from inspan.runs.allowances import Allowances, combined

    flags = {"worker": options.worker, "concurrency": options.concurrency, "notify": options.notify, "verify": verify}
    flags |= {"sandbox": options.sandbox}
    flags = {name: value for name, value in flags.items() if value is not None}
    call = call_of(*line)
    call.typed.update(flags)
    chosen = choose(call)
    values = {call.flags[it.key].name or "": converted(it, call) for it in in_use(call, chosen)}
    values.update(flags)
    values |= combined(Allowances(**{name: values[name] for name in SANDBOX if name in values}), options)
    values["confine_commands"] |= runs_projects_commands(call, chosen) and values["sandbox"] is not False
    of_run = {field.name for field in fields(Options)}
    arguments = {name: value for name, value in values.items() if name not in {*of_run, "detach", "as_json"}}
    return Preset(Options(**{name: value for name, value in values.items() if name in of_run}), arguments)


@click.command()
def skill() -> None:
    """Print a skill that teaches an agent to write, test and run a workflow.

    \b
    Example:
      mkdir -p .claude/skills/inspan && inspan skill > .claude/skills/inspan/SKILL.md
    """
    from importlib.resources import files

    show_result(files("inspan.mcp").joinpath("SKILL.md").read_text("utf-8"))
