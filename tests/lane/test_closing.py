import pytest
from hypothesis import given
from hypothesis import strategies as st
from lane.github.model import CLOSING

from inspan.lane.wording.closing import closes, defused, part_of


@pytest.mark.parametrize(
    "text",
    [
        "FIXED: #12",
        "resolves\r\n#12",
        "**Closes** [#12](x)",
        "fix acme/shop.js#12",
        "close GH-12",
        "Fixes https://github.com/acme/shop/issues/12",
    ],
)
def test_every_spelling_of_a_closing_keyword_is_defused(text):
    assert closes(text, 12) and not closes(text, 1)
    assert not closes(defused(text), None) and "12" in defused(text)


@pytest.mark.parametrize("text", ["Fix the prefix #12", "fixes 12 tests", "See #12, which is closed"])
def test_other_text_is_left_alone(text):
    assert defused(text) == text


@given(
    st.lists(st.sampled_from(["fix", "es", "Closed", "re", "solve", ":", " ", "\n", "#", "1", "_", "é"])).map("".join)
)
def test_no_text_closes_an_issue_once_defused(text):
    assert not CLOSING.search(defused(text))


@pytest.mark.parametrize(
    ("body", "issues"), [("Part of #7, part of #8", [7, 8]), ("x\r\n**PART OF:** #7", [7]), ("counterpart of #7", [])]
)
def test_part_of(body, issues):
    assert part_of(body) == issues
