"""What a release stored opens in every later one.

To store a new release's run: PYTHONPATH=tests python tests/release/test_stored.py tests/release/released/VERSION
"""

import shutil
import sqlite3
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from released import freeze, thaw
from support import Cli

from inspan import InspanError, runs
from inspan.core.store import database

RELEASES = sorted(Path(__file__).with_name("released").iterdir())


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def stored(request, cli):
    places = {"project": cli.cwd, "state": cli.home}
    thaw(request.param / "project", cli.cwd, places)
    thaw(request.param / "run", cli.home / "runs/r", places)
    return cli.home / "runs/r"


def test_a_stored_run_opens_and_goes_on_with_nothing_repeated(cli, stored):
    before = cli.status("r")
    assert (before["state"], before["usage"]["launches"]) == ("waiting", 8)
    after = cli("answer", "r", "ship", "yes", "--json").json
    assert after["value"] == {"draft": "PINNED 2", "count": 2, "stamp": "first pass", "winner": "won", "last": "last"}
    assert after["jobs"][:-1] == before["jobs"]
    assert after["usage"]["launches"] == 9


def test_what_a_stored_run_spent_stays_on_record(cli, stored):
    runs.find(stored).remove()
    [row] = cli("cost", "--by", "project", "--json").json["rows"]
    assert (row["name"], row["launches"], row["cost"], row["unpriced"]) == (str(cli.cwd), 8, None, 8)


@pytest.fixture
def upgrade(monkeypatch, tmp_path):
    def add(script):
        (tmp_path / "next.sql").write_text(script)
        monkeypatch.setattr(database, "MIGRATIONS", (*database.MIGRATIONS, tmp_path / "next.sql"))

    return add


def schema(folder):
    with closing(sqlite3.connect(folder / "ledger.sqlite")) as connection:
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        return connection.execute("PRAGMA user_version").fetchone()[0], tables


def test_of_several_that_upgrade_a_ledger_at_once_one_does(stored, upgrade):
    upgrade("CREATE TABLE later (x);\n")
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda _: runs.find(stored).summary()["state"], range(6))) == {"waiting"}
    version, tables = schema(stored)
    assert (version, "later" in tables) == (len(database.MIGRATIONS), True)


def test_a_failed_upgrade_leaves_the_ledger_as_it_was(stored, upgrade):
    before = schema(stored)
    upgrade("CREATE TABLE later (x);\nINSERT INTO absent VALUES (1);\n")
    with pytest.raises(InspanError):
        runs.find(stored).summary()
    assert schema(stored) == before


def store(target, cli):
    shutil.copy(RELEASES[-1] / "project/flow.py", cli.cwd)
    (cli.cwd / "source").write_text("pinned\n")
    (cli.cwd / "clock").write_text("first pass")
    cli("run", "flow.py", "source=source", "--id", "r", "--worker", "cmd:sh", code=3)
    # So that a pass which looked again would get another value.
    (cli.cwd / "source").write_text("edited\n")
    (cli.cwd / "clock").write_text("later pass\n")
    places = {"project": cli.cwd, "state": cli.home}
    freeze(cli.cwd, target / "project", places)
    freeze(cli.home / "runs/r", target / "run", places)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        store(Path(sys.argv[1]), Cli(Path(scratch)))
