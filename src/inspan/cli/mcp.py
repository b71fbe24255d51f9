"""The commands for agents: mcp and skill."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from inspan import BadCall
from inspan.cli.flags import run_options
from inspan.cli.output import show_result

if TYPE_CHECKING:
    from inspan.lane.spec import Until
    from inspan.runs import Options


@click.command()
@run_options("worker", "concurrency", "max_launches", "max_cost", "max_tokens", "notify")
@click.option(
    "--until",
    type=click.Choice(["commit", "pr", "merge"]),
    default="commit",
    help="How far a lane may ship; commit at first.",
)
@click.option("--verify", metavar="CMD", help="The command that proves every repair and lane. Else the agent chooses.")
@click.option("--no-workflows", is_flag=True, help="Offer audits and lanes, but run no workflow file.")
@click.option(
    "--store",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    metavar="DIR",
    help="The memory store. By default, the one found from here.",
)
def mcp(options: Options, until: Until, verify: str | None, no_workflows: bool, store: Path | None) -> None:
    """Serve this folder's runs and memory to an agent, over MCP on stdin and stdout.

    Here each --max limit is one total for all the runs that the agent starts or resumes. It cannot raise them.

    \b
    Example:
      claude mcp add inspan -- inspan mcp --worker claude --max-cost 20 --verify "pytest -q"
    """
    try:
        from inspan.mcp.server import serve
    except ModuleNotFoundError as error:
        raise BadCall(f"this command needs {error.name}; install it with: pip install 'inspan[mcp]'") from None
    from inspan import parse_worker
    from inspan.mcp.policy import Policy

    if options.worker is not None:
        parse_worker(options.worker)  # The person can mend a misspelt name now; the agent could not, later.
    serve(Policy(Path.cwd(), options, until, verify, not no_workflows, store))


@click.command()
def skill() -> None:
    """Print a skill that teaches an agent to write, test and run a workflow.

    \b
    Example:
      mkdir -p .claude/skills/inspan && inspan skill > .claude/skills/inspan/SKILL.md
    """
    import inspan.mcp

    show_result(inspan.mcp.skill())
