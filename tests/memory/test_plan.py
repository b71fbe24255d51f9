import hashlib
import shlex

import pytest
from memory.helpers import propose, tree, write
from released import assert_pinned

HANDOFF = (
    "---\ntags: [Ops]\n---\n# Proxy drops uploads\n\n" + "The proxy closes idle connections. #net `#no` #1\n" * 200
)


def test_a_plan_describes_each_file_and_writes_nothing(cli, store):
    write(store.path, {"proxy.md": "# Proxy drops uploads\n\nThe proxy closes idle connections."})
    write(cli.cwd, {"h.md": HANDOFF, "empty.md": " \n", "binary.md": b"\xff\xfe", "yaml.md": "---\n[\n---\nx"})
    before = tree(cli.cwd)
    plan = cli(
        "memory", "plan", "empty.md", "h.md", "binary.md", "yaml.md", "gone.md", ".", "--task", "proxy", "--json"
    ).json
    assert_pinned("memory-plan", plan, opaque=["context"])
    [candidate] = plan["candidates"]
    assert (candidate["title"], candidate["path"]) == ("Proxy drops uploads", "notes/proxy-drops-uploads.md")
    assert (candidate["tags"], candidate["body"]) == (["Ops", "net"], HANDOFF.strip())
    assert (candidate["source"], candidate["source_hash"]) == ("h.md", hashlib.sha256(HANDOFF.encode()).hexdigest())
    assert [(each["path"], each["label"]) for each in candidate["duplicates"]] == [("proxy.md", "likely duplicate")]
    assert [each["source"] for each in plan["blockers"]] == ["empty.md", "binary.md", "yaml.md", "gone.md", "."]
    assert plan["context"]["must_read"][0]["path"] == "proxy.md"
    assert tree(cli.cwd) == before and not (cli.home / "memory").exists()

    staged = cli(*shlex.split(candidate["next"])[1:], "--json").json["candidates"][0]
    cli(*shlex.split(staged["next"])[1:])
    note = (store.path / candidate["path"]).read_text()
    assert note.count("---\n") == 2 and "tags: [Ops]" in note and 'sources: "h.md#L4-205"' in note


def test_a_staged_handoff_is_not_among_all_that_were_shown(cli, store):
    propose(store, "seen")
    store.inbox.show()
    write(cli.cwd, {"h.md": "---\nkey: db/handoff\n---\nText."})
    store.plan([cli.cwd / "h.md"], stage=True)
    assert (store.inbox.skip_all().skipped, store.inbox.keys()) == (["seen"], ["db/handoff"])


@pytest.mark.parametrize(
    "saved",
    ["\ufeff" + HANDOFF, *(HANDOFF.replace("\n", end) for end in ("\r\n", "\r")), HANDOFF + "\n\n", "\n" + HANDOFF],
    ids=["bom", "crlf", "cr", "empty last", "empty first"],
)
def test_a_handoff_as_editors_save_it(cli, store, saved):
    write(cli.cwd, {"h.md": saved})
    [candidate] = store.plan([cli.cwd / "h.md"]).candidates
    assert (candidate.title, candidate.tags, candidate.body) == ("Proxy drops uploads", ["Ops", "net"], HANDOFF.strip())


TAIL = "A1b2C3d4" * 5


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"use {start}{TAIL} now"
            for start in ("sk-ant-api03-", "sk-", "ghp_", "github_pat_", "xoxb-", "AIza", "sk_live_", "gsk_", "xai-")
        ),
        f"eyJ{TAIL}.{TAIL}.{TAIL}",
        "AKIA" + TAIL.upper()[:16],
        f"-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4\n{TAIL}\n-----END RSA PRIVATE KEY-----",
        f"-----BEGIN PRIVATE KEY-----\n{TAIL}\n{TAIL}",
        f"postgres://app:{TAIL}@db/app",
        f"Authorization: Bearer {TAIL}",
        f"export AWS_SECRET_ACCESS_KEY={TAIL}",
        f'{{"api_key": "{TAIL}"}}',
        f"db password: {TAIL}",
        f"password: `{TAIL}`",
        f"**Password:** {TAIL}",
        f"**API_KEY**: `{TAIL}`",
        f"'password' => '{TAIL}'",
        *(f"{name}={TAIL}" for name in ("DB_PASS", "MYSQL_PWD", "STRIPE_KEY", "SECRET_KEY_BASE")),
        f"login --password {TAIL}",
        f"curl -s -u admin:{TAIL} localhost",
        f"authorization: token {TAIL}",
        f"the middle of a key\n{TAIL}{'Zz' * 12}",
    ],
)
def test_secrets_never_reach_the_inbox(store, text):
    store.inbox.stage("a", f"Title {text}"[:200], f"Before {text}\n\nafter.", session="s", quote=text)
    [candidate] = store.inbox.candidates()
    assert "a1b2c3d4" not in repr(candidate).lower()
    assert candidate.body.startswith("Before") and candidate.body.endswith("after.")


def test_talk_of_secrets_is_left_alone(store):
    text = (
        "Set TOKEN=$TOKEN; `token: string`; password = settings.password; task-management-and-planning; Bearer tokens."
        " Pass --token to log in; `password:` is required, as is `user`; CACHE_KEY=deps; PWD=/srv/app;"
        " the token: `GH_TOKEN`; a digest:\n" + "ab12" * 16
    )
    propose(store, "a", text)
    assert store.inbox.candidates()[0].body == text


def test_a_pack_masks_titles_and_headings(store):
    note = f"---\ntype: question\n---\n# Rotate ghp_{TAIL}?\n\n## Open questions on ghp_{TAIL}\n\n- When?"
    write(store.path, {"a.md": note})
    pack = store.context("rotate")
    assert pack.must_read and len(pack.open_questions) == 2 and TAIL not in repr(pack)


def test_a_key_that_the_locale_cannot_spell_blocks_its_file(cli, store):
    write(cli.cwd, {"h.md": "# Café\n\nText."})
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "in this locale" in cli("memory", "plan", "h.md", env=ascii_only, code=1).out
