"""`inspan cost`."""

from __future__ import annotations

import time
from contextlib import suppress
from datetime import date, datetime
from typing import TYPE_CHECKING

import click

from inspan._figures import money
from inspan._flag_values import seconds_in
from inspan.cli.flags import json_flag
from inspan.cli.output import complain, show, show_json, show_table

if TYPE_CHECKING:
    from inspan.runs.spending.totals import By, Json


def _moment(ctx: click.Context, param: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    text = text.strip()
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(str(date.today()) if text.lower() == "today" else text.upper()).timestamp()
    with suppress(ValueError):
        if text[-1:].isalpha():  # A bare number might be meant as days, or as a year.
            return time.time() - seconds_in(text)
    raise click.BadParameter(f"{text!r:.80} is neither a date, as 2026-03-01 or today, nor a length, as 12h or 7d")


@click.command()
@click.option("--since", metavar="WHEN", callback=_moment, help="Count from a date, or for a length: 2026-03-01, 7d.")
@click.option(
    "--by",
    type=click.Choice(["day", "project", "worker"], case_sensitive=False),
    default="day",
    show_default=True,
    help="What each row is.",
)
@json_flag
def cost(since: float | None, by: By, as_json: bool) -> None:
    """Show what all runs have spent, removed ones too.

    \b
    Example:
      inspan cost --since 7d --by project
    """
    from inspan.runs.spending.totals import spending

    report = spending(since, by, lambda text: complain(f"warning: {text}"))
    if as_json:
        show_json(report)
        return
    if report["rows"]:
        rows = [_row(row["name"], row) for row in report["rows"]]
        show_table((by.upper(), "LAUNCHES", "TOKENS", "COST"), [*rows, _row("total", report["total"])])
    else:
        show("No launches in that time." if since is not None else "No launches yet.")
    if (today := report["today"])["limit"] is not None:
        show(f"\ntoday: {_cost(today) if today['launches'] else money(0)}; max-daily-cost is {money(today['limit'])}")


def _row(name: str, figures: Json) -> list[str]:
    return [name, f"{figures['launches']:,}", f"{figures['tokens']:,}" if figures["tokens"] else "", _cost(figures)]


def _cost(figures: Json) -> str:
    text = money(figures["cost"], figures["estimated"]) or "unknown"
    if figures["cost"] is not None and figures["unpriced"]:
        text += f" and {figures['unpriced']:,} of unknown cost"
    return text + (f", with {figures['running']:,} still running" if figures["running"] else "")
