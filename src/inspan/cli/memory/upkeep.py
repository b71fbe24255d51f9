"""The commands about the store itself: init, check and brief."""

from __future__ import annotations

import shlex
from dataclasses import asdict
from pathlib import Path

import click

from inspan.cli.flags import json_flag, store_option
from inspan.cli.memory.shared import chosen, counted, show_list, with_store
from inspan.cli.output import ExitCode, complain, show, show_json
from inspan.memory.project import ProjectStore, init_store


@click.command()
@store_option
@json_flag
def init(store: Path | None, as_json: bool) -> None:
    """Write a starter MEMORY.md policy. One that exists stays as it is.

    \b
    Example:
      inspan memory init --store memory
    """
    before = ProjectStore()
    policy, created = init_store(chosen(store))
    if as_json:
        show_json({"policy": str(policy), "created": created})
    else:
        show(f"Wrote {policy}. Edit it to say what is worth remembering." if created else f"{policy} exists already.")
    found = ProjectStore().path
    if found != before.path and (keys := before.inbox.keys()):
        complain(
            f"warning: the store found from here was {before.path}, and its inbox has {counted(len(keys), 'candidate')}"
            f"\nnext: inspan memory inbox --store {shlex.quote(str(before.path))}"
        )
    if found != policy.parent:
        complain(f"this store is not found from here; give each command --store {shlex.quote(str(policy.parent))}")


@click.command()
@with_store
@json_flag
def check(store: ProjectStore, as_json: bool) -> ExitCode:
    """Validate the policy, schemas and links. Exits 1 on any error.

    \b
    Example:
      inspan memory check
    """
    problems = store.check()
    store.warnings = []  # They are among the problems.
    errors = sum(problem.level == "error" for problem in problems)
    if as_json:
        show_list("problems", problems)
    else:
        for each in problems:
            show(f"{each.path}{f':{each.line}' if each.line else ''}: {each.level}: {each.message}")
        show(f"{counted(errors, 'error')}, {counted(len(problems) - errors, 'warning')} in {store.path}")
    return ExitCode.FAILED if errors else ExitCode.DONE


@click.command()
@with_store
@json_flag
def brief(store: ProjectStore, as_json: bool) -> None:
    """Print the policy, schemas, areas, recent notes and rejections.

    \b
    Example:
      inspan memory brief
    """
    if as_json:
        show_json(asdict(store.brief()))
    else:
        show(store.brief().markdown().rstrip())


COMMANDS = (init, check, brief)
