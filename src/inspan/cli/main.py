"""The `inspan` program. A command's module loads only when that command is called."""

from __future__ import annotations

import gc
import os
import sys
from importlib import import_module

import click

from inspan.cli.output import ExitCode, complain, exit_code_of
from inspan.core.model.errors import InspanError

_OBJECTS_PER_COLLECTION = 20_000
"""Python's own threshold has it search for garbage a hundred times while it imports, and find none."""

_COMMANDS = {
    "run": ("driving", "Run a workflow."),
    "resume": ("driving", "Go on with a run from where it stopped."),
    "status": ("reporting", "Show a run, or list them all."),
    "wait": ("reporting", "Wait until a run stops, and exit as it did."),
    "logs": ("reporting", "Show what a run's workers did."),
    "answer": ("driving", "Answer a decision, and go on with the run."),
    "tell": ("tell", "Correct a job or a lane, and keep its work."),
    "attach": ("attach", "Take a job over, in its agent's own interface."),
    "cancel": ("driving", "Stop runs and their workers."),
    "rm": ("upkeep", "Delete runs."),
    "gc": ("upkeep", "Delete old finished runs, checkouts and caches."),
    "cost": ("cost", "Show what all runs have spent."),
    "init": ("init", "Find and try a project's set-up and tests, and save them."),
    "settings": ("settings.showing", "Show the settings that a command would get."),
    "doctor": ("doctor", "Check the agent CLIs and the state folder."),
    "ask": ("ask", "Give an agent one headless turn in a folder."),
    "audit": ("audit", "Audit code, and repair the worst findings."),
    "audit fix": ("audit", "Repair findings of an earlier audit."),
    "lane": ("lane", "Build, review and ship a change."),
    "backlog": ("backlog", "Work through many tasks, on one budget."),
    "memory": ("memory", "Search and distil a project's notes."),
    "ui": ("ui", "Watch runs and decide in a browser."),
    "report": ("ui", "Write a run as one HTML file."),
    "mcp": ("mcp", "Serve runs and memory to an agent."),
    "skill": ("mcp", "Print a skill that teaches an agent to use inspan."),
    "host": ("host", "Offer this machine to a Temporal cluster."),
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"inspan.cli.{_COMMANDS[cmd_name][0]}")
        gc.freeze()  # What is loaded so far stays to the end, so no collection need visit it, not even the last.
        command: click.Command = getattr(module, cmd_name.replace(" ", "_"))
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        from inspan.cli.settings.applying import with_settings

        if args[:2] == ["audit", "fix"]:  # `audit` takes paths, so it cannot be a group.
            args = ["audit fix", *args[2:]]
        return super().resolve_command(ctx, args if ctx.resilient_parsing else with_settings(ctx, args))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="inspan", prog_name="inspan")
def inspan() -> None:
    """Durable workflows for headless coding agents.

    \b
    Example:
      inspan init && inspan backlog tasks/ --worker claude --until merge --max-cost 40
      inspan run flow.py folder=docs --worker claude --max-cost 5

    \b
    Exit codes: 0 done, 1 failed, 2 budget spent, 3 waiting, 64 bad call, 130 interrupted.
    Shell completion: eval "$(_INSPAN_COMPLETE=bash_source inspan)"  (or zsh_source, fish_source)
    """


def main() -> None:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        code = inspan.main(prog_name="inspan", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        code = ExitCode.BAD_CALL if isinstance(error, click.UsageError) else ExitCode.FAILED
    except (click.Abort, KeyboardInterrupt):
        code = ExitCode.INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = ExitCode.DONE
    except (InspanError, OSError) as error:
        complain(str(error))
        code = exit_code_of(error)
    sys.exit(code if isinstance(code, int) else ExitCode.DONE)
