"""An inbox, a killed keep and a paused distill as release 0.1 stored them. Every later release must go on from them.

To store a new release's: PYTHONPATH=tests python tests/memory/test_released.py FOLDER
"""

import hashlib
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from memory.helpers import READER, jsonl, reader, said, worktree, write
from released import freeze, thaw
from support import Cli

from inspan.memory import Store
from inspan.memory.project import ProjectStore

STORED = Path(__file__).with_name("released") / "0.1"
REVIEW = """
import os, sys
from inspan.memory import Store

inbox = Store().inbox
inbox.edit("ci/cache", "# The cache\\n\\nAs a person edited it.\\n", digest=inbox.candidates("ci/cache")[0].digest)
os.system("inspan memory inbox")
sys.addaudithook(lambda event, args: event == "os.rename" and str(args[1]).endswith("/db.md") and os._exit(9))
inbox.keep("db/pool", digest=inbox.candidates("db/pool")[0].digest)
"""


def places(cli):
    return {"project": cli.cwd, "state": cli.home, "python": sys.executable, "reader": READER}


def inbox_folder(cli, store=None):
    return cli.home / "memory" / hashlib.sha256(bytes(store or cli.cwd)).hexdigest()[:16]


def signed(cli, store, change=""):
    """The stored inbox as that of `store`, with the link and the attribute that a folder of files cannot hold."""
    thaw(STORED / "inbox", folder := inbox_folder(cli, store), {})
    (folder / "store").symlink_to(store)
    os.setxattr(store, "user.inspan.inbox", folder.name.encode())
    with closing(sqlite3.connect(folder / "inbox.sqlite")) as db:
        db.executescript(change)


def holdings(folder):
    store = ProjectStore(folder)
    read = [each.read_lines for each in store.sessions(str(STORED / "project/one.jsonl"))]
    return {each.key: each.title for each in store.inbox.candidates()}, len(store.brief().rejections), read


@pytest.fixture
def database(cli):
    for name, folder in (("project", cli.cwd), ("inbox", inbox_folder(cli)), ("run", cli.home / "runs/r")):
        thaw(STORED / name, folder, places(cli) | {"host": f"elsewhere:{cli.home}"})
    return inbox_folder(cli) / "inbox.sqlite"


def test_a_released_inbox_is_settled_and_its_distill_resumes(cli, database):
    assert cli("memory", "keep", "--all", "--json").json["written"] == ["ci/cache", "db/port"]
    assert 'sources: "one#L1, one#L2"' in (cli.cwd / "db/port.md").read_text()
    assert (cli.cwd / "ci/cache.md").read_text() == "# The cache\n\nAs a person edited it.\n"
    assert (cli.cwd / "db.md").read_text() == "# DB\n\n[About db/pool](db/pool)\n\n[About db/port](db/port)\n"
    assert "About lunch (lunch): trivial" in cli("memory", "brief").out
    sessions = cli("memory", "sessions", "one.jsonl", "two.jsonl", "--json").json["sessions"]
    assert [(each["read_lines"], each["passed_lines"]) for each in sessions] == [(2, 0), (0, 1)]
    assert cli("resume", "r", "--worker", reader(), "--max-launches", 2, "--json").json["usage"]["launches"] == 2
    assert Store(cli.cwd).inbox.keys() == ["later"]


WHOLE = ({"ci/cache": "The cache", "db/port": "About db/port"}, 1, [2])


@pytest.mark.parametrize("first", ["moved", "copy", "project"])
def test_a_released_inbox_comes_to_its_moved_store_whichever_folder_is_used_first(cli, tmp_path, first):
    thaw(STORED / "project", cli.cwd, {})
    signed(cli, cli.cwd)
    shutil.copytree(cli.cwd.rename(tmp_path / "moved"), tmp_path / "copy")
    thaw(STORED / "project", cli.cwd, {})
    holdings(tmp_path / first)
    assert holdings(tmp_path / "moved") == holdings(tmp_path / "moved") == WHOLE
    assert ProjectStore(tmp_path / "moved").inbox.left_behind() == []


def test_the_released_inboxes_of_a_projects_worktrees_become_one(cli, tmp_path):
    thaw(STORED / "project", cli.cwd, {})
    side, deleted = (worktree(cli.cwd, tmp_path / name) for name in ("side", "deleted"))
    signed(cli, cli.cwd)
    signed(cli, side, "UPDATE proposals SET session = 'side', edit = replace(edit, 'a person', 'another')")
    signed(cli, deleted, "UPDATE proposals SET key = 'gone/' || key")
    shutil.rmtree(deleted)
    copy = shutil.copytree(cli.cwd, tmp_path / "copy")
    assert Store(copy).inbox.keys() == ["gone/ci/cache", "gone/db/port"]

    both = {each.key: each for each in Store(side).inbox.candidates()}
    assert list(both) == ["ci/cache", "db/port", "gone/ci/cache", "gone/db/port"] == Store(cli.cwd).inbox.keys()
    assert [each.session for each in both["db/port"].evidence] == ["side", "side", "one", "one"]
    assert "As a person edited" in both["ci/cache"].note and "As another edited" in both["ci/cache"].note
    assert all("(db/pool)" in (root / "db.md").read_text() for root in (cli.cwd, side))
    assert holdings(cli.cwd)[1:] == (2, [2])


def test_a_released_edit_still_replaces_a_line_of_a_note_that_gained_links(cli):
    thaw(STORED / "project", cli.cwd, {})
    base = hashlib.sha256(b"# DB\n").hexdigest()[:16]
    signed(cli, cli.cwd, f"UPDATE proposals SET key = 'db', edit = '# Data', edit_base = '{base}' WHERE edit NOT NULL")
    assert Store(cli.cwd).inbox.candidates("db")[0].note == "# Data\n\n[About db/pool](db/pool)\n"


def test_a_newer_or_damaged_format_is_refused(cli, database):
    write(database.parent, {"keeping.json": '{"version": 99}'})
    assert "newer inspan left a keep" in cli("memory", "inbox", code=1).err
    with closing(sqlite3.connect(database)) as db:
        db.execute("PRAGMA user_version = 99")
    assert "version 99, from a newer inspan" in cli("memory", "inbox", code=1).err
    database.write_bytes(b"damaged" * 1000)
    assert "move it aside" in cli("memory", "inbox", code=1).err


def make(cli, target):
    facts = "FACT db/port: It is 5433.\nFACT db/pool: It holds twenty.\nFACT ci/cache: It is slow.\nFACT lunch: Soup."
    turns = [facts, "FACT db/port: Not the default port.", "FACT later: In the next window.\n" + "More. " * 320]
    sections = "".join(f"\n## {name}\n\nAs you like.\n" for name in ("What to capture", "How to write it"))
    policy = f"---\nchunk_chars: 2000\n---\n{sections}\n## Dedup and updates\n\nAdd what is new.\n"
    write(cli.cwd, {"MEMORY.md": policy, "db.md": "# DB\n", "two.jsonl": jsonl([said("user", "Hello")])})
    write(cli.cwd, {"one.jsonl": jsonl(said("user", text) for text in turns)})
    cli("memory", "distill", "one.jsonl", "--id", "r", "--worker", reader(), "--max-launches", 1, code=2)
    cli("memory", "adopt", "two.jsonl")
    cli("memory", "inbox")
    cli("memory", "skip", "lunch", "--reason", "trivial")
    assert subprocess.run([sys.executable, "-c", REVIEW], cwd=cli.cwd, env=cli.env, capture_output=True).returncode == 9
    (inbox_folder(cli) / "store").unlink()  # It holds this machine's path, and is made again on use.
    for name, folder in (("project", cli.cwd), ("inbox", inbox_folder(cli)), ("run", cli.home / "runs/r")):
        freeze(folder, target / name, places(cli) | {"host": f"{socket.gethostname()}:{cli.home}"})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make(Cli(Path(scratch)), Path(sys.argv[1]))
