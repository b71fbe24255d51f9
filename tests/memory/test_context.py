import json
import os
from dataclasses import asdict

import pytest
from memory.helpers import paths, propose, write
from released import assert_pinned


def decision(id, text, extra=""):
    return f"---\ndecision_id: {id}\ndecision_title: a: b\ndecision_status: accepted\n{extra}---\n# {id}\n\n{text}\n"


VAULT = {
    "records/decisions/one.md": decision("adr-1", "The queue is Redis.", "superseded_by: adr-2\n"),
    "records/decisions/two.md": decision("adr-2", "Use Kafka."),
    "records/decisions/three.md": decision("adr-3", "Use Postgres.", "supersedes: adr-2, adr-0\n"),
    "queue.md": "# Queue\n\nSee [[runbook]].\n\n## Open questions\n\n- Who is\n  on call?\n- [x] Is it durable?\n",
    "lunch.md": "# Lunch\n\n## Open questions\n\n- Soup?\n",
}


def test_a_pack_has_notes_decisions_gaps_questions_and_true_citations(cli, store):
    write(store.path, VAULT)
    pack = cli("memory", "context", "speed up the queue", "--json").json
    assert_pinned("memory-context", pack)
    assert [each["path"] for each in pack["must_read"]] == ["queue.md"]
    assert [(each["title"], each["status"], each["superseded_by"]) for each in pack["relevant_decisions"]] == [
        ("adr-3", "accepted", []),
        ("adr-1", "superseded", ["records/decisions/two.md", "records/decisions/three.md"]),
    ]
    assert {gap["reason"] for gap in pack["stale_or_missing_context"]} == {
        "line 3 links to runbook, which does not exist",
        "it is superseded by records/decisions/two.md",
        "its `supersedes` names adr-0, which is not in the store",
    }
    assert [(q["text"], q["line_start"], q["line_end"]) for q in pack["open_questions"]] == [("Who is on call?", 7, 8)]
    for each in pack["must_read"] + pack["relevant_decisions"]:
        assert {name: each[name] for name in ("path", "heading", "line_start", "line_end")} in pack["citations"]
        assert each["text"] == "\n".join(VAULT[each["path"]].split("\n")[each["line_start"] - 1 : each["line_end"]])
    assert "[SUPERSEDED by records/decisions/two.md, then" in cli("memory", "context", "queue").out


@pytest.mark.parametrize("field", ["TYPE: DECISION", "type: decision  # since May"])
def test_a_decision_as_people_type_it(store, field):
    write(store.path, {"a.md": f"---\n{field}\n---\nThe queue is Redis."})
    assert paths(store.context("queue").relevant_decisions) == ["a.md"]


def test_decisions_that_supersede_each_other_end(store):
    write(store.path, {f"{a}.md": decision(a, "queue", f"superseded_by: {b}\n") for a, b in ("xy", "yx")})
    assert {each.path: each.superseded_by for each in store.context("queue").relevant_decisions} == {
        "x.md": ["y.md"],
        "y.md": ["x.md"],
    }


@pytest.mark.parametrize(
    ("refs", "reasons"),
    [
        ("sources/new", []),
        ("sources/old.md, sources/new.md", []),
        ("", ["it is a synthesis that names no sources"]),
        ("sources/gone.md", ["its source sources/gone.md is missing"]),
        ("sources/old.md", ["its source sources/old.md is superseded by sources/new.md"]),
        ("sources/later.md", ["its source sources/later.md is newer"]),
    ],
)
def test_a_stale_synthesis_is_flagged(store, refs, reasons):
    write(store.path, {"sources/old.md": "---\nsuperseded_by: sources/new\n---\nx", "sources/new.md": "y"})
    write(
        store.path,
        {"synthesis/s.md": f"---\ntype: synthesis\nsource_refs: {refs}\n---\nqueue", "sources/later.md": "z"},
    )
    os.utime(store.path / "sources/later.md", (4e9, 4e9))
    assert [gap.reason for gap in store.context("queue").stale_or_missing_context] == reasons


def test_a_task_that_nothing_matches_says_so(store):
    assert "No note matches" in store.context("anything").markdown()


@pytest.mark.parametrize("limit", [500, 900, 3000])
def test_a_pack_keeps_to_its_size(store, limit):
    write(store.path, {f"{n}.md": "The queue is long.\n" * 50 for n in range(6)})
    pack = store.context("queue " * 500, max_chars=limit)
    assert max(len(pack.markdown()), len(json.dumps(asdict(pack)))) <= limit
    assert pack.must_read and pack.omitted
    assert all(each.text.count("\n") == each.line_end - each.line_start for each in pack.must_read)


def test_a_workflow_passes_a_pack_to_a_job(cli, store):
    write(store.path, {"queue.md": "# Queue\n\nIt is Redis, with password=hunter22."})
    flow = """
from inspan import Job
from inspan.memory import Store

async def main(run):
    pack = await run.step("context", Store().context, "fix the queue")
    return (await run.do(Job("fix", "Fix it.", inputs={"context.md": pack.markdown()}))).text
"""
    write(cli.cwd, {"flow.py": flow})
    out = cli("run", "flow.py", "--worker", """cmd:sh -c 'cat "$INSPAN_IN/context.md"'""").out
    assert "queue.md:1-3" in out and "It is Redis, with password=[REDACTED]" in out


def test_the_brief_has_each_part(cli, store):
    write(store.path, {"db/old.md": '---\ncreated: "2020-01-01 10:00"\n---\n# Old', "db/new.md": "# New"})
    write(store.path, {".iwe/config.toml": '[schemas.fact]\nmatch = "db/*"', ".iwe/schemas/fact.yaml": "maxDepth: 2"})
    write(store.path, {".iwe/claude/sessions/s.yaml": "session: s\nrejected:\n  - Lunch order — trivial\n"})
    propose(store, "db/port")
    store.inbox.skip("db/port", digest=store.inbox.candidates()[0].digest, reason="obvious")
    out = cli("memory", "brief").out
    for part in ("## What to capture", "maxDepth: 2", "- db: 2", "db/old.md: Old", "(db/port): obvious", "Lunch order"):
        assert part in out
    assert cli("memory", "brief", "--json").json


def test_the_session_index_is_short_and_newest_first(cli, store):
    assert store.session_index() == ""
    write(store.path, {f"a/{n}.md": f'---\ncreated: "{1000 + n}-01-01"\n---\n# {"long " * 99}' for n in range(99)})
    reply = cli("memory", "hook", "--json").json
    text = reply["index"]
    assert len(text) <= 4000
    assert text.index("Search this memory before") < text.index("a/98.md") < text.index("a/97.md")


def test_the_policy_chooses_what_the_session_index_lists(store):
    slices = "  - {heading: Traps, filter: {type: trap}, sort: 'rank:-1', limit: 2}\n  - {filter: {$or: []}}\n"
    write(store.path, {"MEMORY.md": f"---\ninjection:\n{slices}---\n", "other.md": "---\nrank: 99\n---\n# Other"})
    write(store.path, {f"{n}.md": f"---\ntype: trap\nrank: {n}\n---\n# T" for n in (2, 9, 10)})
    assert store.session_index().endswith("## Traps\n\n- 10.md: T\n- 9.md: T\n")
    assert any("`injection` entry is left out" in problem.message for problem in store.check())


def test_installing_the_hook_keeps_other_settings_and_adds_it_once(cli, store):
    theirs = {"hooks": [{"type": "command", "command": "echo hi"}]}
    file = cli.cwd / ".claude/settings.local.json"
    write(cli.cwd, {file: "{broken"})
    assert "correct it first" in cli("memory", "hook", "install", code=1).err
    assert file.read_text() == "{broken"
    write(cli.cwd, {file: json.dumps({"model": "opus", "hooks": {"SessionStart": [theirs]}})})
    file.chmod(0o600)
    store.install_hook()
    assert cli("memory", "hook", "install", "--json").json
    assert file.stat().st_mode & 0o777 == 0o600
    settings = json.loads(file.read_text())
    first, ours = settings["hooks"]["SessionStart"]
    assert (settings["model"], first) == ("opus", theirs)
    assert "memory hook" in ours["hooks"][0]["command"]


def test_init_never_overwrites_a_policy(cli, store):
    write(store.path, {"MEMORY.md": "mine"})
    reply = cli("memory", "init", "--json").json
    assert reply == {"policy": str(store.path / "MEMORY.md"), "created": False}
    assert (store.path / "MEMORY.md").read_text() == "mine"
    assert paths(store.search("mine")) == []


def test_init_says_when_a_store_will_not_be_found(cli):
    assert f"--store {cli.cwd}/docs/notes" in cli("memory", "init", "--store", "docs/notes").err
    assert cli("memory", "init", "--store", "memory").err == ""
