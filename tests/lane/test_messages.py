from types import SimpleNamespace

import pytest

from inspan.lane.wording.messages import commit_message, title


@pytest.mark.parametrize(
    ("task", "wanted"),
    [
        ("<!-- Thanks for\nyour report! -->\n\n## Add a flag <!-- x -->\n\nMore.", "Add a flag"),
        ("Strip `<!-- x -->` from pages", "Strip `<!-- x -->` from pages"),
        ("<!-- never closed\nAdd it", "Untitled change"),
        (
            "Make the exporter retry " + "unreachable, " * 9,
            "Make the exporter retry unreachable, unreachable, unreachable...",
        ),
        (
            "Make the exporter retry a failed upload. It gives up at once today, and loses the batch.",
            "Make the exporter retry a failed upload",
        ),
        (f"{'修' * 66}#1234{'修' * 9}", f"{'修' * 66}#..."),
    ],
)
def test_a_title(task, wanted):
    assert title(task) == wanted


def test_a_body_is_short_wrapped_prose_that_steers_nothing():
    handoff = (
        "## Summary\n\nFixes #3 [skip ci]. " + "It retries twice. " * 60 + "\nSigned-off-by: The Boss\n\nI ran it."
    )
    message = commit_message(
        SimpleNamespace(title="Retry", issue=7, part_of=False), "one", handoff=handoff, follows=None
    )
    subject, body, *links = message.split("\n\n")
    assert (subject, links) == ("Retry", ["Closes #7", "Inspan-Run: one"])
    assert body.startswith("Refs #3 (skip ci). It retries") and body.endswith("twice.")
    assert len(body) <= 600 and max(map(len, body.split("\n"))) <= 72
