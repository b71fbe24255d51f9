"""Taking back a keep or a skip, and doing one twice."""

import pytest
from memory.helpers import propose, tree, write

from inspan import BadCall, InspanError


def settle(store, key, verb="keep", **options):
    return getattr(store.inbox, verb)(key, digest=store.inbox.candidates(key)[0].digest, **options)


@pytest.mark.parametrize("files", [{}, {"db.md": "# DB"}, {"db.md": ""}, {"db/port.md": "\ufeff# Port\r\n\r\nOld."}])
@pytest.mark.parametrize("verb", ["keep", "skip"])
def test_undo_restores_every_byte_and_the_candidate(store, files, verb):
    write(store.path, files)
    propose(store, "db/port")
    [shown], before = store.inbox.candidates(), tree(store.path)
    settle(store, "db/port", verb)
    assert store.inbox.undo("db/port") == store.inbox.undo("db/port") == "db/port"
    assert (store.inbox.candidates(), tree(store.path), store.brief().rejections) == ([shown], before, [])


def test_undo_never_destroys_what_a_person_wrote(cli, store):
    write(store.path, {"db.md": "# DB\n"})
    propose(store, "a"), propose(store, "db/b", "Another.")
    settle(store, "a", as_key="db/a"), settle(store, "db/b")
    for name in ("db.md", "db/b.md"):
        write(store.path, {name: (store.path / name).read_text() + "\nMine.\n"})
    before = tree(store.path)
    with pytest.raises(InspanError, match="changed since it was kept"):
        store.inbox.undo("db/b")
    assert (tree(store.path), store.inbox.keys()) == (before, [])

    reply = cli("memory", "undo", "db/a", "--json").json
    assert reply == {"waiting": "a"} and not (store.path / "db/a.md").exists()
    assert (store.path / "db.md").read_text() == "# DB\n\n[Staging port](db/b)\n\nMine.\n"


@pytest.mark.parametrize(("verb", "other", "done"), [("keep", "skip", "kept"), ("skip", "keep", "skipped")])
def test_the_same_call_again_does_nothing_and_another_is_told_what_happened(store, verb, other, done):
    propose(store, "a")
    first = store.inbox.candidates()[0].digest
    [digest] = {store.inbox.edit("a", "# Edited\n", digest=first) for _ in range(2)}
    getattr(store.inbox, verb)("a", digest=digest)
    with pytest.raises(BadCall, match=f"a was already {done}"):
        getattr(store.inbox, other)("a", digest=digest)
    propose(store, "a", "Unread.")
    assert getattr(store.inbox, verb)("a", digest=digest) == "a"
    assert store.inbox.candidates()[0].body == "Unread."


def test_a_kill_between_a_keep_and_its_steps_record_does_not_fail_the_resume(cli, store):
    flow = """
import os
from inspan.memory import Store

async def main(run):
    inbox = Store().inbox
    [each] = await run.step("candidates", inbox.candidates)

    def keep():
        key = inbox.keep(each.key, digest=each.digest)
        return os._exit(9) if "DIE" in os.environ else key

    return await run.step("keep", keep)
"""
    write(cli.cwd, {"flow.py": flow})
    propose(store, "a")
    cli("run", "flow.py", "--id", "r", env={"DIE": "1"}, code=9)
    kept = tree(store.path)
    assert cli("resume", "r", "--json").json["value"] == "a"
    assert tree(store.path) == kept and "a.md" in kept
