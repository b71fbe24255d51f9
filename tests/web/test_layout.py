"""The timeline's geometry, and the answers that forms give."""

from datetime import date
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, TypeAdapter

from inspan import BadCall
from inspan._figures import duration
from inspan.web.forms import answer_of
from inspan.web.markdown import as_html
from inspan.web.timeline import lay_out
from inspan.web.words import count


def timeline_of(spans):
    usual = {"label": "accepted", "cost": None, "estimated": False}
    jobs = [{"launches": [usual | {"started": 1e9 + start, "until": 1e9 + start + length}]} for start, length in spans]
    return lay_out({"state": "done", "jobs": jobs}, jobs, controlled=False)


@given(st.lists(st.tuples(st.floats(0, 1e7), st.floats(-1, 1e5)), min_size=1, max_size=20))
def test_bars_stay_in_order_inside_the_track(spans):
    timeline = timeline_of(sorted(spans))
    bars = [row.bars[0] for row in timeline.rows]
    assert all(bar.x >= 0 and bar.width > 0 and bar.x + bar.width <= 100.001 for bar in bars)
    assert [round(bar.x, 6) for bar in bars] == sorted(round(bar.x, 6) for bar in bars)
    labels = [duration(seconds) for _, seconds in timeline.ticks]
    assert len(set(labels)) == len(labels) <= 14


def test_a_night_of_waiting_does_not_crush_the_bars():
    timeline = timeline_of([(0, 60), (0, 30), (60 + 8 * 3600, 60)])
    assert [(row.bars[0].x, row.bars[0].width) for row in timeline.rows] == [(0, 46), (0, 23), (54, 46)]
    assert [(wait.x, wait.seconds) for wait in timeline.waits] == [(46, 8 * 3600)]


@pytest.mark.parametrize(
    ("kind", "typed", "answer"),
    [
        (str, '"5"', '"5"'),
        (str, "", ""),
        (str | None, "null", "null"),
        (str | None, "", None),
        (date, " 2026-01-02 ", "2026-01-02"),
        (int, "5", 5),
        (float, "0.5", 0.5),
        (Literal["a", "b"], "1", "b"),
        (Literal[10, 20], "0", 10),
        (int | None, "", None),
        (dict[str, int], '{"a": 1}', {"a": 1}),
    ],
)
def test_a_plain_type_gives_its_own_value(kind, typed, answer):
    assert answer_of(TypeAdapter(kind).json_schema(), {"0": typed}) == answer


def test_a_default_that_was_cleared_does_not_come_back():
    class Notice(BaseModel):
        text: str = "We are live."
        copy_to: str | None = "everyone"
        days: int | None = 7
        untouched: str | None = None

    assert answer_of(Notice.model_json_schema(), {}) == {"text": "", "copy_to": None, "days": None}


@pytest.mark.parametrize(("kind", "typed"), [(bool, ""), (bool, "2"), (int, ""), (list[int], "[1,")])
def test_what_cannot_be_read_is_refused(kind, typed):
    with pytest.raises(BadCall, match=r"needed|Choose|not JSON"):
        answer_of(TypeAdapter(kind).json_schema(), {"0": typed})


def test_a_limit_too_large_for_a_float_can_be_shown():
    assert count(10**400).startswith("10,000,")


@pytest.mark.parametrize(
    "text",
    [
        "a poem\n   set in",
        "@@ -1 +1 @@\n-a\n-   miscounted\n",
        "# " + "[" * 5000,
        "|a" * 200 + "\n" + "|-" * 200 + "\na" * 200,
    ],
    ids=["no markup", "a diff", "brackets", "cells"],
)
def test_what_gains_nothing_from_markdown_or_would_take_seconds_stays_text(text):
    assert as_html(text) is None
