"""`inspan ask`: one headless turn, and the sessions that turns belong to."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from inspan import BadCall, InspanError, runs
from inspan._figures import duration
from inspan.ask import Answer, sessions
from inspan.ask.endings import ending_of, json_of
from inspan.ask.transcript import Transcript, Turn
from inspan.ask.turn import check_options, read_guidance
from inspan.cli.control import drive
from inspan.cli.flags import SANDBOX, json_flag, run_options
from inspan.cli.guards import verify_option
from inspan.cli.output import ExitCode, complain, one_line, show, show_json, show_long_result, show_result, show_table
from inspan.cli.stdin import piped_text
from inspan.runs.settings import with_options
from inspan.runs.workers import default_worker
from inspan.workspace import Restored

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_CODES = {"succeeded": ExitCode.DONE, "max_iterations": ExitCode.EXHAUSTED, "interrupted": ExitCode.INTERRUPTED}


@click.command()
@click.argument("text", required=False)
@click.option("-p", "--prompt", metavar="TEXT", help="The request, in place of the argument.")
@click.option("--workspace", "--workdir", type=_FOLDER, help="Where to work: the session's folder, else this one.")
@click.option("--resume", metavar="ID", help="Continue this session.")
@click.option("-c", "--continue", "go_on", is_flag=True, help="Continue the workspace's last session.")
@click.option("--worker", metavar="W", help="claude, codex:MODEL, rlm:MODEL, 'cmd:PROGRAM ARGS', or a comma list.")
@click.option("--read-only", is_flag=True, help="Let the worker change nothing.")
@verify_option("Work in a copy, and apply the edits only if this command passes; failures go to the worker.")
@click.option("--include", type=_FOLDER, multiple=True, help="Another folder that the worker may use; repeatable.")
@click.option("--max-iterations", type=click.IntRange(min=1), metavar="N", help="The worker's turn cap.")
@run_options("max_launches", "max_cost", "max_tokens", *SANDBOX)
@click.option("--lm", metavar="MODEL", help="The worker's model.")
@click.option("--sub-lm", metavar="MODEL", help="The model for the rlm worker's sub-queries.")
@click.option("--quiet", is_flag=True, help="Show no progress.")
@click.option("--verbose", is_flag=True, help="Show each step.")
@click.option("--fresh", "--ephemeral", is_flag=True, expose_value=False, help="Reuse no sandbox, which is always so.")
@click.option("--list", "list_them", is_flag=True, help="List the workspace's sessions.")
@click.option("--undo", metavar="ID", help="Take back the last turn of this session.")
@json_flag
def ask(workspace: Path | None, list_them: bool, undo: str | None, as_json: bool, **flags: Any) -> ExitCode:
    """Give an agent one headless turn in a folder. The response goes to stdout, the session's id to stderr.

    TEXT is the request; - reads stdin. Piped stdin is appended to it.

    A session is a run, so --max-launches, --max-cost and --max-tokens limit all its turns together.

    \b
    Example:
      inspan ask "audit auth.py" --read-only
      inspan ask "fix the worst issue" --continue --verify "pytest -q"

    \b
    Exit codes: 0 succeeded, 1 failed, 2 out of iterations or budget, 64 bad call, 130 interrupted.
    """
    if list_them or undo is not None:
        context = click.get_current_context()
        of_a_turn = context.params.keys() - {"workspace", "list_them", "undo", "as_json", "quiet"}
        given = any(context.get_parameter_source(name) is ParameterSource.COMMANDLINE for name in of_a_turn)
        if given or (list_them and undo is not None):
            raise BadCall("--list and --undo each stand alone; they take only --workspace and --json")
        return _list(workspace or Path.cwd(), as_json) if undo is None else _undo(undo, workspace, as_json)
    try:
        value = _turn(workspace, **flags)
    except InspanError as error:
        if as_json:
            show_json(_unstarted(flags["resume"], workspace or Path.cwd(), str(error)))
        raise
    if as_json:
        _show_json(value)
    else:
        _show(value, quiet=flags["quiet"])
    return _CODES.get(value["status"], ExitCode.FAILED)


def renderer(stored: runs.StoredRun) -> Callable[[dict[str, Any]], None]:
    return _show


def _show(value: dict[str, Any], *, quiet: bool = False) -> None:
    if file := value.get("response_file"):
        show_long_result(_parts_of(file))
    elif value["response"]:
        show_result(value["response"])
    if value["changed_files"] and not quiet:
        complain(f"changed: {one_line(', '.join(value['changed_files']), 2000)}")
    if files := value.get("unverified"):
        complain(f"applied, but not verified with your latest changes to: {one_line(', '.join(files), 2000)}")


def _show_json(value: dict[str, Any]) -> None:
    if not (file := value.get("response_file")):
        show_json(value)
        return
    rest = json.dumps({name: it for name, it in value.items() if name != "response"})
    response = (json.dumps(part)[1:-1] for part in _parts_of(file))
    show_long_result(chain([f'{rest[:-1]}, "response": "'], response, ['"}']))


def _parts_of(file: str) -> Iterator[str]:
    with Path(file).open(encoding="utf-8", errors="replace", newline="") as text:
        yield from iter(lambda: text.read(2**20), "")


def _turn(
    workspace: Path | None, *, text: str | None, prompt: str | None, resume: str | None, go_on: bool,
    worker: str | None, read_only: bool, verify: str | None, include: tuple[Path, ...], max_iterations: int | None,
    lm: str | None, sub_lm: str | None, options: runs.Options, quiet: bool, verbose: bool,
) -> dict[str, Any]:  # fmt: skip
    if quiet and verbose:
        raise BadCall("--quiet and --verbose are opposites; drop one of them")
    if text is not None and prompt is not None:
        raise BadCall(f"there are two requests, {prompt!r:.40} and {text!r:.40}; give one, in quotes")
    if go_on and resume is not None:
        raise BadCall("--continue takes the last session, and --resume names one; drop one of them")
    resume = sessions.latest(workspace or Path.cwd()) if go_on else resume
    turn = Turn(
        _with_stdin(prompt if text is None else text),
        read_only,
        verify,
        [str(folder) for folder in include],
        max_iterations,
    )
    check_options(turn.prompt, read_only=read_only, verify=verify)
    earlier = None if resume is None else sessions.find(resume, workspace)
    workspace = Path(earlier.settings.workdir or "") if earlier else workspace or Path.cwd()
    read_guidance(workspace)  # Refused now, it leaves no turn open.
    named = worker if worker is not None else earlier.settings.worker if earlier else None
    budget = with_options(earlier.settings if earlier else runs.Settings(id="", cwd=""), options).budget
    worker = sessions.choose_worker(_default_worker(quiet) if named is None else named, turn, budget, lm, sub_lm)
    session = earlier or sessions.start(workspace, worker, options)
    value = _unstarted(session.ref, workspace, "the turn could not start")
    started = False

    def on_start() -> None:
        nonlocal started
        previous, started = sessions.add_turn(session, turn), True
        complain(f"session {session.ref}")
        if previous and (ending := ending_of(previous)):
            error = f" ({one_line(previous.answer['error'])})" if previous.answer else ""
            complain(f"the previous turn {ending}{error}; the worker is told so")

    # A script that asks for one turn should not sleep through a usage limit.
    code = drive(session, replace(options, worker=worker, wait=False), quiet=quiet, verbose=verbose, on_start=on_start)
    if not started:
        return value
    value |= {name: reported for name, reported in (session.value() or {}).items() if name != "kind"}
    if value["status"] == "interrupted" and code is not ExitCode.INTERRUPTED:
        status = "max_iterations" if code is ExitCode.EXHAUSTED else "failed"
        value |= {"status": status, "error": session.summary()["blocker"]["message"]}
    return value


def _unstarted(session_id: str | None, workspace: Path, error: str) -> dict[str, Any]:
    return {"session_id": session_id, "workspace": str(workspace), **json_of(Answer("failed", error=error))}


def _default_worker(quiet: bool) -> str:
    # Unparsed, because `rlm` is no worker until --lm has given it a model.
    if name := os.environ.get("INSPAN_WORKER"):
        return name
    worker, why = default_worker()
    if not quiet:
        complain(f"the worker is {worker.name}, {why}")
    return worker.name


def _with_stdin(prompt: str | None) -> str:
    typed = "" if prompt in (None, "-") else os.fsencode(prompt or "").decode(errors="replace")
    piped = piped_text(needed=prompt == "-" or not (typed or os.isatty(0)))
    return "\n\n".join(filter(str.strip, (typed, piped)))


def _list(workspace: Path, as_json: bool) -> ExitCode:
    rows = sessions.listing(workspace)
    if as_json:
        show_json({"sessions": rows})
    elif rows:
        cells = [
            (
                it["session_id"],
                it["status"],
                str(it["turns"] or ""),
                duration(time.time() - it["updated"]),
                it["prompt"],
            )
            for it in rows
        ]
        show_table(("session", "status", "turns", "age", "first prompt"), cells)
    else:
        complain(f"{workspace} has no sessions")
    return ExitCode.DONE


def _undo(session_id: str, workspace: Path | None, as_json: bool) -> ExitCode:
    session, numbers = sessions.find(session_id, workspace), []
    code = drive(session, runs.Options(), quiet=True, on_start=lambda: numbers.append(sessions.ask_undo(session)))
    if code is ExitCode.DONE:
        undone = Transcript.load(session.folder).turns[numbers[0] - 1].undone or {}
        if as_json:
            show_json({"session_id": session.ref, "turn": numbers[0], **undone})
        else:
            restored = Restored(undone["restored"], undone["kept"], undone["patch"])
            show(f"Turn {numbers[0]} is {'not wholly ' if restored.kept else ''}undone. {restored}")
    return code
