import pytest
from memory.helpers import write

from inspan.memory.project import ProjectStore


def bind(folder, schema, match='"**"'):
    write(folder, {".iwe/config.toml": f"[schemas.s]\nmatch = {match}\n", ".iwe/schemas/s.yaml": schema})
    return ProjectStore(folder)


def messages(store):
    return [f"{problem.path}: {problem.message}" for problem in store.check()]


def test_check_reports_the_policy_and_links(cli, store):
    assert "0 errors, 0 warnings" in cli("memory", "check").out
    good = (
        "[b](b) [b](b.md#x) [r](/top) [[B|label]] ![[pic.png]] [s](<my note>) [s](my%20note.md) [w](https://x.invalid)"
    )
    hidden = "`[c](code)` %% [[comment]] %% [[#Heading]]\n```\n[[fenced]]\n```"
    write(store.path, dict.fromkeys(["db/b.md", "db/my note.md", "top.md", "img/pic.png"], "x"))
    write(store.path, {"db/a.md": f"{good}\n{hidden}\n[gone](top) and [[nowhere]]", "bad.md": "---\n[\n---\n"})
    write(store.path, {"MEMORY.md": "\ufeff## WHAT TO CAPTURE\r\n\r\nx\r\n## 2. *how to write it*:\r\ny\r\n"})
    reply = cli("memory", "check", "--json", code=1).json
    problems = reply["problems"]
    assert [(each["path"], each["line"], each["level"]) for each in problems] == [
        ("MEMORY.md", None, "error"),
        ("bad.md", None, "warning"),
        ("db/a.md", 6, "error"),
        ("db/a.md", 6, "error"),
    ]
    assert "Dedup and updates" in problems[0]["message"]


@pytest.mark.parametrize("size", ["25,000", "25k", "-1"])
def test_a_window_size_that_is_not_a_number_is_an_error(store, size):
    write(store.path, {"MEMORY.md": f"---\nchunk_chars: {size}\n---\n" + (store.path / "MEMORY.md").read_text()})
    [found] = messages(store)
    assert "plain digits" in found and size in found


def test_in_obsidian_a_link_to_an_unwritten_note_is_only_a_warning(store):
    write(store.path, {".obsidian/app.json": "{}", "a.md": "| [[later\\|x]] | [b](b.md) |", "deep/b.md": "x"})
    assert [(each.level, each.message) for each in store.check()] == [("warning", "the link to later leads nowhere")]


ORDERED = """
sections:
  - sections: [{header: {const: Cause}}, {header: {const: Fix}, minContains: 0}]
    additionalSections: false
"""


@pytest.mark.parametrize(
    ("schema", "good", "bad", "message"),
    [
        ("frontmatter: {required: [created]}", "---\ncreated: x\n---\n", "# T", "'created' is a required"),
        (
            "frontmatter: {properties: {d: {type: string, format: date}}}",
            "---\nd: 2026-01-02\n---\n",
            "---\nd: x\n---\n",
            "not a 'date'",
        ),
        (
            "$defs: {n: {type: integer}}\nfrontmatter: {properties: {n: {$ref: '#/$defs/n'}}}",
            "---\nn: 1\n---\n",
            "---\nn: x\n---\n",
            "integer",
        ),
        (ORDERED, "# T\n## *Cause*\n## Fix", "# T\n## Fix\n## Cause", "'Cause' is not allowed at its place"),
        (ORDERED, "# T\n## Cause", "# T\n## Fix", "0 of the section 'Cause'"),
        ("sections: [{maxContains: 1, description: one title}]", "# A", "# A\n# B", "(one title)"),
        ("maxDepth: 2", "# A\n### B", "# A\n## B\n### C", "3 levels"),
        ("maxTokens: 5", "short", "word " * 20, "tokens"),
        ("allSections: {header: {pattern: '^[A-Z]', maxLength: 9}}", "# A\n## B", "# A\n## b", "must match"),
        ("additionalSections: {header: {enum: [A]}}", "# A", "# B", "one of"),
        ("blocks: [{type: code, lang: {const: sh}}]", "```sh\nx\n```", "```py\nx\n```", "0 of the block 'code'"),
        ("blocks: [{type: bullet-list, maxItems: 1}]", "- a", "- a\n- b", "2 items"),
        ("blocks: [{type: ordered-list, items: {text: {minLength: 2}}}]", "1. ab", "1. a", "1 characters"),
        (
            "blocks: [{type: quote, additionalBlocks: false, blocks: [{type: rule}]}]",
            "> ***",
            "> ***\n> x",
            "not allowed",
        ),
        ("blocks: [{type: [table, rule]}]", "| a |\n|---|\n| b |", "text", "table or rule"),
        ("allBlocks: {text: {maxLength: 3}}", "# Title\n> abc", "# Title\n> abcd", "4 characters"),
        (
            "$defs: {s: {header: {maxLength: 1}, minContains: 0, sections: [{$ref: '#/$defs/s'}]}}\n"
            "sections: [{$ref: '#/$defs/s'}]",
            "# A\n## B",
            "# A\n## B\n### CC",
            "2 characters",
        ),
    ],
)
def test_each_schema_keyword_tells_good_from_bad(store, schema, good, bad, message):
    write(store.path, {"good.md": good, "bad.md": bad})
    found = messages(bind(store.path, schema))
    assert all(each.startswith("bad.md: schema s: ") for each in found)
    assert any(message in each for each in found)


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ("sections: [{heder: {const: A}}]", "/sections/0 has the unknown keyword 'heder'"),
        ("allSections: {minContains: 1}", "unknown keyword 'minContains'"),
        ("blocks: [{type: paragraph, lang: {const: sh}}]", "wrong type"),
        ("blocks: [{type: picture}]", "must be of paragraph"),
        ("maxDepth: -1", "whole number"),
        ("allBlocks: {text: {pattern: '('}}", "not a regular expression"),
        ("frontmatter: {type: 7}", "frontmatter"),
        ("frontmatter: {$ref: 'other.json'}", "cannot be followed"),
        ("$defs: {a: {$ref: '#/$defs/a'}}\nsections: [{$ref: '#/$defs/a'}]", "back to itself"),
        ("sections: [", "cannot be used"),
    ],
)
def test_a_broken_schema_is_an_error(store, schema, message):
    write(store.path, {"a.md": "# A"})
    [found] = messages(bind(store.path, schema))
    assert message in found


def test_globs_bind_schemas_and_the_last_match_wins(store):
    keys = ["db/a", "db/deep/b", "db/skip", "ops/deep/c", "ops/old/d", "ops/old/back", "top"]
    write(store.path, {f"{key}.md": "x" for key in keys})
    store = bind(store.path, "sections: [{}]", '["db/*", "/ops/**", "!**/skip", "!ops/old/*", "ops/old/{back,x}"]')
    assert [problem.path for problem in store.check()] == ["db/a.md", "ops/deep/c.md", "ops/old/back.md"]
