"""What a release has promised: the fields of its JSON replies, and its stored runs.

A stored run is kept as text, with machine paths as placeholders. It is what a release really wrote, and later
versions must open it, so it is never made again.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support import ROOT

FIELDS = Path(__file__).parent / "release/fields"
SIDE_FILES = ("*.sqlite-wal", "*.sqlite-shm")
RELEASE = "5055907"


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The variables under which `inspan` is the old release."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE, "src"], cwd=ROOT, check=True, capture_output=True).stdout
    subprocess.run(["tar", "x"], cwd=folder, input=archive, check=True)
    env = {"PYTHONPATH": str(folder / "src")}
    where = subprocess.check_output([sys.executable, "-c", "import inspan; print(inspan.__file__)"], env=env, text=True)
    assert where.startswith(str(folder))
    return env


def assert_pinned(name, reply, *, opaque=()):
    """`reply` has exactly the pinned fields. Under those named in `opaque`, the keys are data. `PIN=1` adds fields."""
    pin = FIELDS / f"{name}.txt"
    found = set(_fields(reply, "", opaque))
    pinned = set(pin.read_text().split()) if pin.exists() else set()
    if os.environ.get("PIN"):
        pinned |= found
        pin.write_text("".join(f"{field}\n" for field in sorted(pinned)))
    assert found == pinned, f"gone: {sorted(pinned - found)}; new: {sorted(found - pinned)}"


def _fields(value, path, opaque):
    if isinstance(value, list):
        for item in value:
            yield from _fields(item, f"{path}[]", opaque)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in opaque:
                yield from _fields(item, f"{path}.{key}", opaque)


def freeze(folder, target, places):
    """Copy `folder` to `target`. `places` maps a name to a path, which becomes `{{name}}` wherever it occurs."""
    swaps = {str(path): f"{{{{{name}}}}}" for name, path in sorted(places.items(), key=lambda it: -len(str(it[1])))}
    shutil.copytree(folder, target, ignore=shutil.ignore_patterns("*.sqlite", *SIDE_FILES))
    for database in folder.rglob("*.sqlite"):
        with closing(sqlite3.connect(database)) as connection:
            names = ("application_id", "user_version", "journal_mode")
            pragmas = [f"PRAGMA {name} = {connection.execute(f'PRAGMA {name}').fetchone()[0]};" for name in names]
            dump = target / f"{database.relative_to(folder)}.sql"
            dump.write_text("\n".join([*pragmas, *connection.iterdump(), ""]))
    _swap(target, swaps)


def thaw(source, folder, places):
    """The reverse of `freeze`. Empty folders are not kept."""
    shutil.copytree(source, folder, dirs_exist_ok=True)
    _swap(folder, {f"{{{{{name}}}}}": str(path) for name, path in places.items()})
    for dump in list(folder.rglob("*.sqlite.sql")):
        with closing(sqlite3.connect(dump.with_suffix(""))) as connection:
            connection.executescript(dump.read_text())
        dump.unlink()


def _swap(folder, swaps):
    for path in folder.rglob("*"):
        if path.is_file():
            before = after = path.read_bytes()
            for old, new in swaps.items():
                after = after.replace(old.encode(), new.encode())
            if after != before:
                path.write_bytes(after)
