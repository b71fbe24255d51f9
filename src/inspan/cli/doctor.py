"""The command that checks this machine."""

from __future__ import annotations

from typing import Any

import click

from inspan._figures import money
from inspan.cli.flags import json_flag
from inspan.cli.output import ExitCode, show, show_json, show_table, tell
from inspan.runs.doctor import PROBE_COST, PROBE_SECONDS, PROBE_TOKENS, examine

Json = dict[str, Any]

_CAPS = f"{PROBE_TOKENS:,} tokens, {PROBE_SECONDS} seconds and, where the price is known, {money(PROBE_COST)}"


@click.command()
@click.option("--probe", is_flag=True, help=f"Run one small real job on each installed CLI, capped at {_CAPS}.")
@click.option("--worker", metavar="W", help="Check only these: claude, codex:MODEL, or a list.")
@json_flag
def doctor(probe: bool, worker: str | None, as_json: bool) -> int:
    """Show the agent CLIs, their versions beside the tested ones, who pays, the sandbox and the state folder.

    Exits 1 if the state folder cannot be written, an installed CLI cannot be confined, or a probe fails.

    \b
    Example:
      inspan doctor --probe --worker claude,codex
    """
    if probe:
        tell(f"Probing: one job on each installed CLI, capped at {_CAPS}.")
    report = examine(worker, probe=probe)
    show_json(report) if as_json else _show(report)
    return ExitCode.DONE if report["ok"] else ExitCode.FAILED


def _show(report: Json) -> None:
    harnesses, state = report["harnesses"], report["state"]
    rows = [[it["name"], it["version"] or "-", it["tested"] or "-", _note(it), it["path"] or ""] for it in harnesses]
    show_table(("HARNESS", "VERSION", "TESTED", "NOTE", "PATH"), rows)
    if paid := [f"{it['name']} is paid for by {it['payer']}" for it in harnesses if it["payer"]]:
        show("\n" + "\n".join(paid))
    for harness in harnesses:
        if harness["problem"]:
            show(f"\n{harness['name']}: {harness['problem']}")
        if (probe := harness["probe"]) and probe["next"]:
            show(f"\n{harness['name']}: {probe['reason'].removeprefix(harness['name'] + ': ')}\nnext: {probe['next']}")
    if not any(harness["path"] for harness in harnesses):
        show("\nNone of these is on PATH. Install one, or run workflows with --worker 'cmd:PROGRAM ARGS'.")
    sandbox = report["sandbox"]
    show(f"\nsandbox: {sandbox['mechanism'] or 'none'}")
    if sandbox["problem"]:
        show(f"{sandbox['problem']}\nnext: {sandbox['next']}")
    room = f"{state['free_bytes'] / 1e9:,.1f} GB free" + ("" if state["exists"] else "; the first run makes it")
    show(f"\nstate folder: {state['dir']} ({state['problem'] or room})")


def _note(harness: Json) -> str:
    if probe := harness["probe"]:
        if probe["outcome"] != "accepted":
            return f"probe failed: {probe['outcome']}"
        spent = (f"{probe['tokens']:,} tokens", money(probe["cost"], probe["estimated"]))
        return f"probe passed: {', '.join(filter(None, spent))}"
    if not harness["path"]:
        return "not installed"
    if harness["problem"]:
        return "does not run"
    return "ok" if harness["version"] == harness["tested"] else "untested version: try --probe"
