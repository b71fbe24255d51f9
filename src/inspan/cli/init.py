"""`inspan init`: find how a project is set up and tested, try that as a lane would, and save it."""

from __future__ import annotations

import asyncio
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from inspan import BadCall, InspanError, open_run
from inspan._git import git
from inspan.cli.flags import SANDBOX, SECONDS, json_flag, run_options
from inspan.cli.output import complain, inert, show, show_json, tell
from inspan.cli.settings.applying import call_of
from inspan.cli.settings.choosing import as_toml, users_sandbox
from inspan.cli.settings.files import Project, find_project
from inspan.cli.settings.tables import Value, settings_in
from inspan.cli.settings.writing import add_for_lanes
from inspan.lane import Lane
from inspan.lane.planning.recipes import Recipe, recipes
from inspan.lane.planning.trial import try_commands
from inspan.runs import Options
from inspan.runs.allowances import LISTS, combined

_SHOWN_LINES = 25
_NEXT = 'inspan lane start "TASK"; or, for a folder with a Markdown file for each task, inspan backlog FOLDER'


@click.command()
@click.option("--setup", metavar="CMD", help="Prepares a fresh checkout; '' for none. By default it is proposed.")
@click.option("--verify", metavar="CMD", help="Proves a change. By default it is proposed.")
@click.option("--copy", multiple=True, metavar="PATH", help="An ignored file that checkouts need, as .env; repeatable.")
@click.option("--timeout", type=SECONDS, default=Lane.timeout, help="For each command; 1h by default.")
@click.option("--no-try", is_flag=True, help="Save the commands without running them.")
@click.option("--dry-run", is_flag=True, help="Only show the proposal: run nothing, and save nothing.")
@click.option("-y", "--yes", is_flag=True, help="Ask nothing, even on a terminal.")
@run_options(*SANDBOX)
@json_flag
def init(
    setup: str | None, verify: str | None, copy: tuple[str, ...], timeout: float,
    no_try: bool, dry_run: bool, yes: bool, options: Options, as_json: bool,
) -> None:  # fmt: skip
    """Propose a project's set-up and verify commands, try them in a fresh checkout, and save them for its lanes.

    It knows uv, pip, npm, pnpm, yarn, cargo, go and make. What the project's file already sets is tried, and kept.

    \b
    Example:
      inspan init && inspan lane start "Add a --quiet flag"
    """
    project = _project()
    written = _written(project)
    typed = {"setup": None if setup is None else [setup], "verify": verify and [verify], "copy": list(copy) or None}
    given = _agreed(written, {key: words for key, words in typed.items() if words}, project)
    copies = given.get("copy", [])
    proposals = _proposals(project, given)
    if not (yes or dry_run or as_json or "verify" in written) and sys.stdin.isatty() and sys.stderr.isatty():
        proposals = _as_confirmed(proposals, may_change_setup="setup" not in written)
    tried = not (no_try or dry_run)
    recipe = _first_to_pass(proposals, project, copies, timeout, _sandbox(options)) if tried else proposals[0]

    values = {"setup": [recipe.setup] if recipe.setup else [], "verify": [recipe.verify], "copy": copies}
    news: dict[str, Value] = {key: words for key, words in values.items() if words and key not in written}
    file = add_for_lanes(project.folder, news) if news and not dry_run else None
    if as_json:
        show_json({**vars(recipe), "copy": copies, "tried": tried, "file": file and str(file)})
    else:
        show("\n".join(f"{key} = {as_toml(words)}" for key, words in values.items() if words))
    if not dry_run:
        saved = f"saved in {file}; commit it" if file else f"{project.table} is left as it is"
        complain(f"{'they pass' if tried else 'they are untried'}; {saved}\nnext: {_NEXT}")


def _project() -> Project:
    """The one that has settings; else the whole checkout, unless only this folder of it has tests."""
    here = Path.cwd()
    project = find_project(here)
    if git("rev-parse", "--verify", "--quiet", "HEAD", cwd=here, ok=(0, 1, 128)).returncode:
        raise BadCall(f"{here} is not in a git checkout with a commit, which a lane needs; run `git init`, and commit")
    if project.table is None and here != project.top and not recipes(project.top) and recipes(here):
        return replace(project, folder=here)
    return project


def _written(project: Project) -> dict[str, list[str]]:
    found = settings_in(project.table, call_of("lane", "start")) if project.table else {}
    values = {key: found[key].value for key in ("setup", "verify", "copy") if key in found}
    return {key: words for key, words in values.items() if isinstance(words, list)}


def _agreed(written: dict[str, list[str]], typed: dict[str, list[str]], project: Project) -> dict[str, list[str]]:
    for key in written.keys() & typed.keys():
        if written[key] != list(filter(None, typed[key])):
            raise BadCall(f"{project.table} already sets `{key}`, and init overwrites nothing; change it there")
    if written.get("verify") == []:
        raise BadCall(f"`verify` in {project.table} is empty; fill it in, or delete the line")
    return written | typed


def _proposals(project: Project, given: dict[str, list[str]]) -> list[Recipe]:
    setup, verify = ("".join(given.get(key, ())) or None for key in ("setup", "verify"))
    proposals = [Recipe(setup, verify)] if verify else []
    if not (verify and "setup" in given):
        usual = recipes(project.folder)
        proposals += [Recipe(setup if "setup" in given else it.setup, verify or it.verify) for it in usual]
    if not proposals:
        raise BadCall(
            f"found no tests that uv, pip, npm, pnpm, yarn, cargo, go or make would run in what {project.folder} has "
            "committed; say how to prove a change: inspan init --verify CMD, with --setup CMD if it needs one"
        )
    return list(dict.fromkeys(proposals))


def _as_confirmed(proposals: list[Recipe], *, may_change_setup: bool) -> list[Recipe]:
    tell("These will run in a fresh checkout. Press Enter to keep each, or type another.")
    setup, verify = inert(proposals[0].setup or "none"), inert(proposals[0].verify)
    if may_change_setup:
        setup = click.prompt("set-up", default=setup, err=True)
    answer = Recipe(None if setup.strip().lower() == "none" else setup, click.prompt("verify", verify, err=True))
    return proposals if answer == proposals[0] else [answer]


def _sandbox(options: Options) -> dict[str, Any]:
    """For `open_run`. The commands are the project's, so they are confined unless the user has said otherwise."""
    given = combined(users_sandbox(call_of("lane", "start")), options)
    if given["sandbox"] is False:
        return {"sandbox": False}
    return {"sandbox": True, **{name: given[name] for name in LISTS}}


def _first_to_pass(
    proposals: list[Recipe], project: Project, copies: list[str], timeout: float, sandbox: dict[str, Any]
) -> Recipe:
    for recipe in proposals:
        complain(f"trying, in a fresh checkout:\n  set-up: {recipe.setup or 'none'}\n  verify: {recipe.verify}")
        lane = Lane(
            "init",
            repo=project.top,
            setup=recipe.setup and project.run_from_top(recipe.setup),
            verify=project.run_from_top(recipe.verify),
            copy=[Path(project.path_from_top(path)) for path in copies],
            timeout=timeout,
        )
        if (failure := asyncio.run(_failure(lane, sandbox))) is None:
            return recipe
        tell("\n".join(f"  | {line}" for line in click.unstyle(failure).splitlines()[-_SHOWN_LINES:]))
    raise InspanError(
        "the commands do not pass on a fresh checkout of HEAD, so nothing is saved. It has no uncommitted or ignored "
        "file; bring one, such as .env, with --copy\n"
        "next: inspan init --setup CMD --verify CMD; or, if the tests are known to fail, inspan init --no-try"
    )


async def _failure(lane: Lane, sandbox: dict[str, Any]) -> str | None:
    with tempfile.TemporaryDirectory(prefix="inspan-init-") as folder:
        try:
            async with open_run(folder, workdir=lane.repo, **sandbox) as run:
                proof = await try_commands(run, lane)
        except BadCall as refusal:
            return str(refusal)
    return None if proof.passed else proof.output
