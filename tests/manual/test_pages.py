"""What the manual's pages name is there, and none of their commands escapes test_sessions.py."""

import re

import pytest
from manual.pages import NOT_SHELL, PAGES, SHELL, blocks, prose
from support import ROOT

each_page = pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)


@each_page
def test_commands_stand_only_in_blocks_that_are_run(page):
    for block in blocks(page):
        assert block.language in SHELL + NOT_SHELL, block.text
        if block.language in SHELL:
            assert page in PAGES and (block.commands or block.file), block.text
        else:
            assert not re.search(r"^(\$|inspan) ", block.text, re.MULTILINE), block.text


@each_page
def test_links_lead_somewhere(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


def test_each_test_that_the_map_names_exists():
    sources = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    named = re.findall(r"`(test_\w+)`", (ROOT / "docs/code.md").read_text())
    assert named
    assert [name for name in named if f"def {name}(" not in sources] == []
