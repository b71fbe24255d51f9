"""The commands that empty the inbox: inbox, keep and skip; and undo."""

from __future__ import annotations

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from inspan.cli.flags import json_flag
from inspan.cli.memory.shared import (
    semantic_flag,
    show_list,
    show_what_is_left,
    warn_of_lost_stores,
    what_is_left,
    with_store,
)
from inspan.cli.output import ExitCode, complain, show, show_json
from inspan.memory.project import ProjectStore

if TYPE_CHECKING:
    from inspan.memory.inbox.review import Settled

_keys = click.argument("keys", metavar="[KEY]...", nargs=-1)
_all = click.option("--all", "every", is_flag=True, help="Every candidate that `inbox` has shown.")
_digest = click.option("--digest", metavar="D", help="Only if the candidate still has this digest.")


@click.command()
@_keys
@click.option("--list", "listing", is_flag=True, help="Print the candidates, even on a terminal.")
@with_store
@semantic_flag
@json_flag
def inbox(store: ProjectStore, keys: tuple[str, ...], listing: bool, as_json: bool) -> None:
    """Review the candidates; on a terminal, one by one.

    \b
    Example:
      inspan memory inbox
    """
    from inspan.cli.memory.walk import Walk, describe

    warn_of_lost_stores(store)
    if as_json:
        show_list("candidates", store.inbox.show(*keys))
    elif sys.stdin.isatty() and sys.stdout.isatty() and not listing:
        walk = Walk(store.inbox, keys)
        try:
            walk.run()
        finally:
            _report(store, walk.settled, as_json=False)
    else:
        for candidate in (candidates := store.inbox.show(*keys)):
            show(describe(candidate))
        show("Next: inspan memory keep KEY, or skip KEY." if candidates else f"The inbox of {store.path} is empty.")


@click.command()
@_keys
@_all
@_digest
@click.option("--as", "as_key", metavar="KEY", help="Write it under this new key.")
@with_store
@json_flag
def keep(
    store: ProjectStore, keys: tuple[str, ...], every: bool, digest: str | None, as_key: str | None, as_json: bool
) -> ExitCode:
    """Write candidates to the store, as they were shown.

    \b
    Example:
      inspan memory keep db/staging-port
    """
    from inspan.memory.inbox.review import Settled

    _check_choice(keys, every, digest or as_key)
    if len(keys) == 1:
        return _report(store, Settled(written=[store.inbox.keep(keys[0], digest=digest, as_key=as_key)]), as_json)
    return _report(store, store.inbox.keep_all(*keys), as_json)


@click.command()
@_keys
@_all
@_digest
@click.option("--reason", default="", metavar="TEXT", help="Tell later readers why.")
@with_store
@json_flag
def skip(
    store: ProjectStore, keys: tuple[str, ...], every: bool, digest: str | None, reason: str, as_json: bool
) -> ExitCode:
    """Reject candidates, so that they are not offered again.

    \b
    Example:
      inspan memory skip ci/flaky-run --reason "a one-off"
    """
    from inspan.memory.inbox.review import Settled

    _check_choice(keys, every, digest)
    if len(keys) == 1:
        return _report(store, Settled(skipped=[store.inbox.skip(keys[0], digest=digest, reason=reason)]), as_json)
    return _report(store, store.inbox.skip_all(*keys, reason=reason), as_json)


@click.command()
@click.argument("key")
@with_store
@json_flag
def undo(store: ProjectStore, key: str, as_json: bool) -> None:
    """Take back a keep or a skip. A note that has changed since stays as it is.

    \b
    Example:
      inspan memory undo db/staging-port
    """
    key = store.inbox.undo(key)
    if as_json:
        show_json({"waiting": key})
    else:
        show(f"{key} waits in the inbox.")


def _check_choice(keys: tuple[str, ...], every: bool, for_one: str | None) -> None:
    if bool(keys) == every:
        raise click.UsageError("name the keys, or pass --all for every candidate that was shown")
    if for_one and len(keys) != 1:
        raise click.UsageError("--digest and --as go with exactly one key")


def _report(store: ProjectStore, settled: Settled, as_json: bool) -> ExitCode:
    for reason in settled.refused.values():
        complain(reason)
    if as_json:
        show_json(asdict(settled) | what_is_left(store))
    else:
        if settled.skipped:
            show(f"Skipped: {', '.join(settled.skipped)}")
        show(f"Written: {', '.join(settled.written) or 'nothing'}")
        show_what_is_left(store)
    return ExitCode.FAILED if settled.refused else ExitCode.DONE


COMMANDS = (inbox, keep, skip, undo)
