"""The flags that several commands share, so that each means the same everywhere."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

from inspan._flag_values import seconds_in
from inspan.core.model.errors import BadCall, InspanError

F = TypeVar("F", bound=Callable[..., Any])

FROM_SETTINGS = "inspan.settings"
"""In a context's `meta`: what the files of settings gave this call."""
PROJECTS_COMMANDS = "inspan.projects_commands"
"""There too: whether the project's file gave it a command to run."""


class _Limit(click.ParamType):  # type: ignore[type-arg]
    """A number, 0 or more, or `none` to lift a stored limit."""

    def __init__(self, name: str, number: Callable[[str], float]) -> None:
        self.name = name
        self._number = number

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            limit = math.inf if value.lower() == "none" else self._number(value.removeprefix("$"))
        except ValueError:
            limit = -1
        return limit if limit >= 0 else self.fail(f"{value!r} is not a number, 0 or more, or 'none'", param, ctx)


class _Seconds(click.ParamType):  # type: ignore[type-arg]
    name = "seconds"

    def convert(self, value: str | float, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return seconds_in(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


SECONDS = _Seconds()
COST = _Limit("usd", float)


def names_in_status(field: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Completes the names of the `jobs` or `decisions` of the run that the command line names."""

    def complete(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
        from inspan.runs import find

        ref = ctx.params.get("ref") or next(iter(ctx.args), "")  # A flag with no value yet leaves it unparsed.
        try:
            entries = find(ref).status()[field]
        except InspanError:
            return []
        return [entry["name"] for entry in entries if entry["name"].startswith(incomplete)]

    return complete


_FLAGS: dict[str, Callable[[Any], Any]] = {
    "workdir": click.option("--workdir", type=click.Path(file_okay=False, path_type=Path), help="Where workers work."),
    "worker": click.option(
        "--worker",
        metavar="W",
        help="claude, codex:MODEL, 'acp:AGENT ARGS', 'cmd:PROGRAM ARGS', or a list: claude,codex.",
    ),
    "concurrency": click.option("-j", "--concurrency", type=int, metavar="N", help="Launches at once; 4 at first."),
    "max_launches": click.option("--max-launches", type=_Limit("n", int), help="Limit the whole run's launches."),
    "max_cost": click.option("--max-cost", type=COST, help="Limit the whole run's cost."),
    "max_tokens": click.option("--max-tokens", type=_Limit("n", int), help="Limit the whole run's tokens."),
    "max_time": click.option("--max-time", type=SECONDS, help="Stop after this long, resumable: 90, 30m, 8h."),
    "wait": click.option(
        "--no-wait", "wait", flag_value=False, default=True, help="Exit 3 on a usage limit or an outage."
    ),
    "notify": click.option(
        "--notify", metavar="CMD", help="Run when the run ends or needs you, with $INSPAN_SUMMARY and JSON on stdin."
    ),
    "temporal": click.option(
        "--temporal", metavar="ADDRESS", help="Send launches to the hosts of this Temporal cluster."
    ),
    "blobs": click.option("--blobs", metavar="URL", help="The folder or S3 address through which files reach hosts."),
    "queue": click.option("--queue", metavar="NAME", help="The hosts' queue."),
    "lost_after": click.option(
        "--lost-after", type=SECONDS, help="When a silent host's launches are lost; 60 at first."
    ),
    "send": click.option(
        "--send", multiple=True, metavar="PATH", help="Let hosts have this file of --copy too; repeatable."
    ),
    "sandbox": click.option(
        "--sandbox/--no-sandbox", default=None, help="Confine every worker, or none. At first, only agents are."
    ),
    "allow_write": click.option(
        "--allow-write", multiple=True, type=click.Path(), help="Let confined work write here too; repeatable."
    ),
    "allow_read": click.option(
        "--allow-read", multiple=True, type=click.Path(), help="Let it read this hidden path; repeatable."
    ),
    "env": click.option("--env", multiple=True, metavar="NAME", help="Give it this secret variable; repeatable."),
    "allow_host": click.option(
        "--allow-host", multiple=True, metavar="HOST", help="Let it reach only the hosts named so; repeatable."
    ),
    "redo": click.option(
        "--redo",
        multiple=True,
        metavar="NAME",
        shell_complete=names_in_status("jobs"),
        help="Do this job, step, decision or scope again.",
    ),
    "redo_failed": click.option("--redo-failed", is_flag=True, help="Do every failed job again."),
    "recheck": click.option("--recheck", is_flag=True, help="Run the checks again on recorded candidates."),
    "dry_run": click.option("--dry-run", is_flag=True, help="List what would run and why, and change nothing."),
    "take_over": click.option("--take-over", is_flag=True, help="Count launches that began elsewhere as lost."),
}

LIMITS = ("concurrency", "max_launches", "max_cost", "max_tokens", "max_time", "wait", "notify")
CLUSTER = ("temporal", "blobs", "queue", "lost_after")
SANDBOX = ("sandbox", "allow_write", "allow_read", "env", "allow_host")
REDO = ("redo", "redo_failed", "recheck", "take_over")


def run_options(*names: str) -> Callable[[F], F]:
    """Adds those flags to a command, and passes it their values as one `options: Options`."""

    def decorate(command: F) -> F:
        @functools.wraps(command)
        def call(*args: Any, **values: Any) -> Any:
            from inspan.runs import Options

            meta, given = click.get_current_context().meta, {name: values.pop(name) for name in names}
            confine = meta.get(PROJECTS_COMMANDS, False) and given.get("sandbox") is not False
            options = Options(**given, from_settings=meta.get(FROM_SETTINGS, {}), confine_commands=confine)
            return command(*args, options=options, **values)

        decorated: Any = call
        for name in reversed(names):
            decorated = _FLAGS[name](decorated)
        return decorated  # type: ignore[no-any-return]

    return decorate


def text_of(value: str, limit: int) -> str:
    """The text, or that of the file which `@file` names: no more of it than shows that it is over `limit`."""
    if not value.startswith("@") or value.startswith("@@"):
        return value.removeprefix("@")
    try:
        with Path(value[1:]).open(encoding="utf-8-sig") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise BadCall(f"cannot read {value[1:]}: {error.strerror}. For text that begins with @, write @@") from None
    except UnicodeDecodeError:
        raise BadCall(f"{value[1:]} is not UTF-8 text; save it as UTF-8") from None


def _complete_run(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
    from inspan.runs import list_runs

    return [CompletionItem(run.ref) for run in list_runs() if run.ref.startswith(incomplete)]


def run_argument(*, required: bool = True) -> Callable[[F], F]:
    """`RUN`, as `ref`: an id, or the folder of a run."""
    return click.argument(
        "ref", metavar="RUN" if required else "[RUN]", required=required, shell_complete=_complete_run
    )


runs_argument = click.argument("refs", metavar="RUN...", nargs=-1, required=True, shell_complete=_complete_run)
json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
id_option = click.option(
    "--id", "run_id", metavar="ID", help="Name the run. The same call with the same id resumes it."
)
detach_flag = click.option("--detach", is_flag=True, help="Go on in the background, and print the run's id.")
store_option = click.option(
    "--store",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The memory store. By default, the one found from here.",
)
