import pytest
from memory.helpers import propose, tree, write
from released import assert_pinned

from inspan import BadCall, InspanError
from inspan.memory import Changed
from inspan.memory.project import ProjectStore

FACT = "The staging database listens on port 5433."


def keep(store, key, **options):
    store.inbox.show(key)
    return (store.path / f"{store.inbox.keep(key, **options)}.md").read_bytes().decode()


def test_one_candidate_per_key_with_every_contributor(cli, store):
    assert [propose(store, "db/port"), propose(store, "db/port")] == ["staged", "waiting"]
    propose(store, "db/port.md", session="s2")
    propose(store, "db/port", "It moved to 6000.", session="s3")
    [candidate] = cli("memory", "inbox", "--json").json["candidates"]
    assert candidate["body"] == f"{FACT}\n\nIt moved to 6000."
    assert [(each["session"], each["lines"], each["quote"]) for each in candidate["evidence"]] == [
        ("s1", [3, 4], FACT),
        ("s2", [3, 4], FACT),
        ("s3", [3, 4], "It moved to 6000."),
    ]
    out = cli("memory", "keep", "db/port", "--digest", candidate["digest"]).out
    assert out.splitlines() == ["Written: db/port", "Inbox: 0 candidates left.", "Backlog: 0 sessions unread."]
    note = (store.path / "db/port.md").read_text()
    assert note == candidate["note"]
    assert note.endswith(f'sources: "s1#L3-4, s2#L3-4, s3#L3-4"\n---\n\n# Staging port\n\n{candidate["body"]}\n')
    assert propose(store, "db/port") == "kept"


def test_similarity_is_pointed_out_and_merges_nothing(cli, store):
    write(store.path, {"old.md": f"# Staging port\n\n{FACT}"})
    propose(store, "a")
    propose(store, "b", FACT.replace("listens", "never listens"))
    propose(store, "c", "Lunch is at noon.", title="Lunch")
    assert_pinned("memory-inbox", cli("memory", "inbox", "--json").json)
    a, b, c = store.inbox.candidates()
    assert [(each.path, each.label) for each in a.duplicates] == [("old.md", "likely duplicate")]
    assert [[(each.key, each.label) for each in it.similar] for it in (a, b, c)] == [
        [("b", "likely duplicate")],
        [("a", "likely duplicate")],
        [],
    ]


@pytest.mark.parametrize("settle", ["keep", "skip"])
def test_only_what_was_shown_is_settled(store, settle):
    act = getattr(store.inbox, settle)
    propose(store, "a")
    store.inbox.candidates()
    with pytest.raises(Changed, match="not been shown"):
        act("a")
    [first] = store.inbox.show()
    propose(store, "a", "Something new.", session="s2")
    with pytest.raises(Changed):
        act("a")
    store.inbox.show()
    with pytest.raises(Changed):
        act("a", digest=first.digest)
    write(store.path, {"a.md": "Written meanwhile."})
    with pytest.raises(Changed):
        act("a")
    store.inbox.show()
    write(store.path, {"a.md": "Edited meanwhile."})
    with pytest.raises(Changed):
        act("a")
    assert (store.path / "a.md").read_text() == "Edited meanwhile."
    assert (store.inbox.keys(), store.brief().rejections) == (["a"], [])


@pytest.mark.parametrize(("command", "done"), [("keep", "written"), ("skip", "skipped")])
def test_all_means_all_that_were_shown(cli, store, command, done):
    propose(store, "seen"), propose(store, "changed")
    with pytest.raises(Changed):
        store.inbox.skip_all()
    store.inbox.show()
    propose(store, "unseen"), propose(store, "changed", "More.")
    report = cli("memory", command, "--all", "--json", code=1).json
    assert (report[done], list(report["refused"]), report["inbox"]) == (["seen"], ["changed"], ["changed", "unseen"])


def test_an_unknown_key_settles_nothing(store):
    propose(store, "a")
    store.inbox.show()
    with pytest.raises(BadCall, match="'typo'"):
        store.inbox.keep_all("a", "typo")
    assert store.inbox.keys() == ["a"]


def test_a_skipped_proposal_is_not_offered_again_but_a_new_fact_is(store):
    propose(store, "a")
    store.inbox.show()
    store.inbox.skip("a")
    assert propose(store, "other-key", FACT.upper(), session="s2") == "skipped"
    assert store.inbox.stage("a", "Reworded", "Port 5433 it is.", session="s1", quote=FACT) == "skipped"
    assert propose(store, "a", "It moved to 6000.") == "staged"


def test_a_launch_cannot_review(cli, store):
    propose(store, "a")
    digest, inside = store.inbox.candidates()[0].digest, {"INSPAN_LAUNCH": "x"}
    cli("memory", "inbox", env=inside)
    with pytest.raises(Changed, match="not been shown"):
        store.inbox.keep("a")
    assert "inside a launch" in cli("memory", "skip", "a", "--digest", digest, env=inside, code=64).err
    flow = "from inspan import Job\nasync def main(run): return (await run.do(Job('j', ''))).text"
    write(cli.cwd, {"flow.py": flow})
    worker = f"cmd:sh -c 'env -u INSPAN_LAUNCH inspan memory keep a --digest {digest} 2>&1; true'"
    assert "inside a launch" in cli("run", "flow.py", "--worker", worker).out
    assert store.inbox.keys() == ["a"]


@pytest.mark.parametrize(
    "key",
    [
        "../x",
        "/tmp/x",
        "a/../../x",
        ".git/x",
        "a//b",
        "",
        "MEMORY",
        "memory.md",
        "a.md.md",
        "a.md/b",
        "a\\b",
        "a\nb",
        "x" * 300,
        "out/x",
        "alias",
    ],
)
def test_keys_cannot_leave_the_store(cli, store, key):
    (store.path / "out").symlink_to(cli.cwd)
    (store.path / "alias.md").symlink_to("MEMORY.md")
    propose(store, "fine")
    store.inbox.show()
    for attempt in (
        lambda: propose(store, key),
        lambda: store.inbox.keep("fine", as_key=key),
        lambda: store.inbox.rename("fine", key),
    ):
        with pytest.raises(BadCall, match="key"):
            attempt()
    assert store.inbox.keys() == ["fine"]


def test_a_link_made_after_staging_cannot_lead_a_note_out(cli, store):
    propose(store, "out/x")
    (store.path / "out").symlink_to(cli.cwd)
    with pytest.raises(InspanError, match="leaves the store"):
        keep(store, "out/x")
    assert not (cli.cwd / "x.md").exists()


def test_an_ignored_key_is_refused(store):
    write(store.path, {".gitignore": "build/\n"})
    propose(store, "build/cache")
    with pytest.raises(InspanError, match="the store ignores"):
        keep(store, "build/cache")


def test_keep_as_never_replaces_a_note(store):
    write(store.path, {"taken.md": "Mine."})
    propose(store, "a")
    with pytest.raises(BadCall, match="is a note already"):
        keep(store, "a", as_key="taken")
    assert FACT in keep(store, "a", as_key="db/b")
    assert not (store.path / "a.md").exists() and not store.inbox.keys()


def test_an_update_keeps_untouched_bytes_and_one_front_matter(store):
    head = "\ufeff---\r\nodd:   'kept'  # why\r\ntype: trap\r\n"
    write(store.path, {"a.md": f"{head}---\r\n# Port  \r\n\r\n## Cause\r\n\r\nOld.\t\n## Fix\r\n\r\n*  Restart"})
    (store.path / "a.md").chmod(0o640)
    propose(store, "a", "---\ntype: other\nowner: ops\n---\n# Again\n\n## cause\n\nOld.\n\nNew.\n\n## Also\n\nMore.")
    assert "\n+New.\n" in store.inbox.candidates()[0].diff
    assert keep(store, "a") == (
        f"{head}owner: ops\r\n---\r\n# Port  \r\n\r\n## Cause\r\n\r\nOld.\t\n\r\nNew.\r\n\r\n## Fix\r\n\r\n*  Restart"
        "\r\n\r\n## Also\r\n\r\nMore.\r\n\r\nSource: s1#L3-4\r\n"
    )
    assert (store.path / "a.md").stat().st_mode & 0o777 == 0o640


def test_added_text_does_not_fall_under_an_unrelated_heading(store):
    write(store.path, {"a.md": "# A\n\n## Open questions\n\n- Why?\n"})
    propose(store, "a"), propose(store, "a", "And more.", session="s2")
    assert f"- Why?\n\n## Staging port\n\n{FACT}\n\nAnd more.\n" in keep(store, "a")


def test_an_edit_replaces_only_the_lines_that_it_changes(store):
    write(store.path, {"a.md": "# A\n\nmixed\r\ntoken=mine1234\n\nThe port is 5432.\n"})
    propose(store, "a")
    edited = "# A\r\n\r\nmixed\r\ntoken=mine1234\r\n\r\nThe port is 5433; password=hunter22\r\n"
    store.inbox.edit("a", edited, digest=store.inbox.show()[0].digest)
    with pytest.raises(Changed):
        store.inbox.keep("a")
    assert keep(store, "a") == "# A\n\nmixed\r\ntoken=mine1234\n\nThe port is 5433; password=hunter22\n"


def test_an_edit_loses_nothing_that_arrives_later(store):
    write(store.path, {"a.md": "# A\n\nOld.\n"})
    propose(store, "a")
    store.inbox.edit("a", "# A\n\nEdited.\n", digest=store.inbox.candidates()[0].digest)
    write(store.path, {"a.md": "# A\n\nOld.\n\nBy hand.\n"})
    propose(store, "a", "Later.", session="s2")
    assert keep(store, "a") == "# A\n\nEdited.\n\nBy hand.\n\nLater.\n\nSource: s2#L3-4\n"


@pytest.mark.parametrize("typed_link", ["", "\n[Staging port](db/replica)\n"])
def test_a_correction_survives_a_link_from_its_note(store, typed_link):
    write(store.path, {"db.md": "# DB\n\n[Pool](db/pool)\n\nThe port is 5432."})
    propose(store, "db"), propose(store, "db/replica")
    edited = "# DB\n\n[Pool](db/pool)\n\nThe port is 5433.\n"
    store.inbox.edit("db", edited + typed_link, digest=store.inbox.candidates("db")[0].digest)
    keep(store, "db/replica")
    assert keep(store, "db") == edited + "\n[Staging port](db/replica)\n"


def test_a_line_that_changed_in_both_the_edit_and_the_note_is_for_a_person_to_settle(store):
    write(store.path, {"a.md": "# A\n\nOld.\n"})
    propose(store, "a")
    store.inbox.edit("a", "# A\n\nEdited.\n", digest=store.inbox.candidates()[0].digest)
    write(store.path, {"a.md": "# A\n\nBy hand.\n"})
    with pytest.raises(InspanError, match="choose between the marked versions"):
        keep(store, "a")
    [shown] = store.inbox.candidates()
    assert "Edited.\n=======\nBy hand." in shown.note
    store.inbox.edit("a", "# A\n\nBoth.\n", digest=shown.digest)
    assert keep(store, "a") == "# A\n\nBoth.\n"


def test_merge_and_rename(store):
    write(store.path, {"note.md": "# Note\n"})
    propose(store, "a"), propose(store, "b", "Another body.", session="s2")
    store.inbox.show()
    for wrong in (lambda: store.inbox.rename("a", "b"), lambda: store.inbox.merge("a", "nothing")):
        with pytest.raises(BadCall):
            wrong()
    store.inbox.merge("a", "b")
    store.inbox.merge("b", "note", digest=store.inbox.candidates("b")[0].digest)
    assert keep(store, "note") == f"# Note\n\n{FACT}\n\nAnother body.\n\nSource: s1#L3-4, s2#L3-4\n"


def test_a_new_note_is_linked_from_its_hub_once(store):
    write(store.path, {"ops/db.md": "# DB\n\n[[known]]"})
    propose(store, "ops/db", "About databases."), propose(store, "ops/db/known")
    propose(store, "ops/db/my port", title="A [port](x)")
    store.inbox.show()
    assert store.inbox.keep_all().written == ["ops/db", "ops/db/known", "ops/db/my port"]
    assert (store.path / "ops/db.md").read_text().endswith("#L3-4\n\n[A \\[port\\](x)](db/my%20port)\n")
    assert [problem for problem in store.check() if problem.path == "ops/db.md"] == []


def with_schema(store, schema, match="db/*"):
    write(store.path, {".iwe/config.toml": f'[schemas.s]\nmatch = "{match}"', ".iwe/schemas/s.yaml": schema})
    return ProjectStore(store.path)


@pytest.mark.parametrize("schema", ["sections: [{sections: [{header: {const: Cause}}]}]", "typo: 1"])
def test_schemas_are_enforced(cli, store, schema):
    store = with_schema(store, schema)
    propose(store, "db/a"), propose(store, "free")
    before = tree(store.path)
    assert [bool(each.problems) for each in store.inbox.show()] == [True, False]
    assert "schema s" in cli("memory", "keep", "db/a", code=1).err
    with pytest.raises(InspanError, match="schema s"):
        store.inbox.keep("free", as_key="db/b")
    assert tree(store.path) == before


def test_a_hub_link_may_not_break_the_hubs_schema(store):
    write(store.path, {"db.md": "# DB\n"})
    store = with_schema(store, "sections: [{additionalBlocks: false}]", match="db")
    propose(store, "db/a")
    with pytest.raises(InspanError, match="with the link"):
        keep(store, "db/a")


def test_sources_give_way_to_a_strict_schema(store):
    store = with_schema(store, "frontmatter: {properties: {created: {format: date}}, additionalProperties: false}")
    propose(store, "db/a")
    note = keep(store, "db/a")
    assert "session" not in note and note.endswith("Source: s1#L3-4\n")
    assert store.check() == []


def test_text_from_a_worker_cannot_drive_the_terminal(cli, store):
    propose(store, "a", "Hide \x1b[2J this.")
    out = cli("memory", "inbox").out
    assert "\x1b" not in out and "Hide \\x1b[2J" in out


@pytest.mark.parametrize("note", ["---\ntype: trap\n\n# A\n", "\n---\ntype: trap\n---\n# A\n"])
def test_loose_front_matter_never_gets_a_second_block(store, note):
    write(store.path, {"a.md": note, "b.md": note})
    propose(store, "a", "---\nowner: ops\n---\nNew."), propose(store, "b")
    with pytest.raises(InspanError, match="second block"):
        keep(store, "a")
    assert keep(store, "b").startswith(note)


def test_a_note_with_cr_alone_is_read_but_not_changed(store):
    write(store.path, {"a.md": "---\rtype: trap\r---\r# A\r\r## Fix\r\rRestart.\r"})
    [hit] = store.search("restart")
    assert (hit.heading, hit.line_start, hit.line_end) == ("Fix", 4, 8)
    propose(store, "a")
    with pytest.raises(InspanError, match="CR alone"):
        keep(store, "a")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
def test_a_note_that_is_not_utf_8_is_named(store, encoding):
    write(
        store.path, {"saved.md": ("# Note" + " à" * (encoding == "latin-1")).encode(encoding), "b.md": "\ufffd\ufffd"}
    )
    pack = store.context("saved")
    assert store.warnings == ["saved.md: an encoding other than UTF-8; save it as that"]
    assert "- saved.md: it has an encoding other than UTF-8" in pack.markdown()


def test_merged_edits_keep_all_their_sources(store):
    propose(store, "a"), propose(store, "b", "Another body.", session="s2")
    for each in store.inbox.candidates():
        store.inbox.edit(each.key, f"{each.note}\nEdited {each.key}.\n", digest=each.digest)
    store.inbox.show()
    store.inbox.merge("b", "a")
    note = keep(store, "a")
    assert (note.count("s1#L3-4"), note.count("s2#L3-4")) == (1, 1)


def test_a_source_is_cited_though_another_ends_in_its_name(store):
    write(store.path, {"a.md": "# A\n\nSource: old/s1#L3-4\n"})
    propose(store, "a")
    assert keep(store, "a").endswith("Source: s1#L3-4\n")


def test_init_points_to_the_candidates_of_the_store_that_it_hides(cli):
    propose(ProjectStore(cli.cwd), "a")
    remedy = cli("memory", "init", "--store", "memory").err.partition("has 1 candidate\nnext: inspan ")[2]
    assert cli("memory", "inbox").out == f"The inbox of {cli.cwd / 'memory'} is empty.\n"
    assert "== a: " in cli(*remedy.split()).out
    propose(ProjectStore(cli.cwd / "memory"), "b")
    assert cli("memory", "init").err == ""
