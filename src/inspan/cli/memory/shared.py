"""What the memory commands have in common."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from inspan.cli.flags import store_option
from inspan.cli.output import complain, show, show_json
from inspan.memory.project import ProjectStore

_WARNINGS = 10

semantic_flag = click.option("--semantic", is_flag=True, help="Also match by meaning; needs the extra `semantic`.")


def chosen(folder: Path | None) -> Path | None:
    """`--store`, which may come before or after the command's name."""
    group = click.get_current_context().parent
    return folder or (group.params.get("store") if group else None)


def with_store(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `--store`, passes the command a `ProjectStore`, and then prints its warnings."""

    @store_option
    @functools.wraps(command)
    def call(semantic: bool = False, **values: Any) -> Any:
        store = ProjectStore(chosen(values.pop("store")), semantic=semantic)
        code = command(store, **values)
        for warning in store.warnings[:_WARNINGS]:
            complain(f"warning: {warning}")
        if len(store.warnings) > _WARNINGS:
            complain(f"{len(store.warnings) - _WARNINGS} more warnings; see `inspan memory check`")
        return code

    return call


def warn_of_lost_stores(store: ProjectStore) -> None:
    for warning in store.inbox.left_behind()[:_WARNINGS]:
        complain(f"warning: {warning}")


def show_list(name: str, items: list[Any]) -> None:
    show_json({name: [asdict(item) for item in items]})


def indented(text: str, prefix: str = "    ") -> str:
    return "\n".join(f"{prefix}{line}".rstrip() for line in text.strip("\ufeff\r\n").split("\n"))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def what_is_left(store: ProjectStore) -> dict[str, Any]:
    return {"inbox": store.inbox.keys(), "backlog": [session.id for session in store.backlog()]}


def show_what_is_left(store: ProjectStore) -> None:
    left = what_is_left(store)
    keys = f" ({', '.join(left['inbox'][:10])}{', ...' * (len(left['inbox']) > 10)})" if left["inbox"] else ""
    show(f"Inbox: {counted(len(left['inbox']), 'candidate')} left{keys}.")
    show(f"Backlog: {counted(len(left['backlog']), 'session')} unread.")
