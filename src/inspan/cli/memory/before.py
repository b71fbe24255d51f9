"""The commands for before work, which use no model and write no note: search, context and hook."""

from __future__ import annotations

from dataclasses import asdict

import click

from inspan.cli.flags import json_flag
from inspan.cli.memory.shared import indented, semantic_flag, show_list, with_store
from inspan.cli.output import complain, show, show_json, show_result
from inspan.memory.project import ProjectStore
from inspan.memory.store import CONTEXT_CHARS

# People search for flags: `inspan memory search --force`.
_ANY_TEXT = {"ignore_unknown_options": True, "help_option_names": ["--help"]}


@click.command(context_settings=_ANY_TEXT)
@click.argument("query", nargs=-1, required=True)
@click.option("-k", "--limit", default=10, show_default=True, metavar="N", help="The most hits to print.")
@with_store
@semantic_flag
@json_flag
def search(store: ProjectStore, query: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Find the passages that best match any text.

    \b
    Example:
      inspan memory search "staging database port" -k 3
    """
    hits = store.search(" ".join(query), limit)
    if as_json:
        show_list("hits", hits)
    elif hits:
        show("\n\n".join(f"{hit.path}:{hit.line_start}-{hit.line_end}\n{indented(hit.text)}" for hit in hits))
    else:
        complain(f"nothing in {store.path} matches")


@click.command(context_settings=_ANY_TEXT)
@click.argument("task", nargs=-1, required=True)
@click.option("--max-chars", default=CONTEXT_CHARS, show_default=True, metavar="N", help="The pack's size limit.")
@with_store
@semantic_flag
@json_flag
def context(store: ProjectStore, task: tuple[str, ...], max_chars: int, as_json: bool) -> None:
    """Print what to know before a task, with citations.

    \b
    Example:
      inspan memory context "add retries to the uploader"
    """
    pack = store.context(" ".join(task), max_chars=max_chars)
    if as_json:
        show_json(asdict(pack))
    else:
        show_result(pack.markdown())


@click.command()
@click.argument("action", metavar="[install]", type=click.Choice(["install"]), required=False)
@with_store
@json_flag
def hook(store: ProjectStore, action: str | None, as_json: bool) -> None:
    """Print a short index of the store, for an agent's session start.

    `hook install` has Claude Code run this when a session starts in the project.

    \b
    Example:
      inspan memory hook install
    """
    text = str(store.install_hook()) if action else store.session_index()
    if as_json:
        show_json({"settings" if action else "index": text})
    elif text:
        show_result(f"Installed the session-start hook in {text}" if action else text)


COMMANDS = (search, context, hook)
