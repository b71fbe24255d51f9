"""What crosses between machines: nothing that a host sends writes outside its launch's outputs and streams."""

import io
import json
import tarfile
from dataclasses import asdict
from pathlib import Path

import pytest

from inspan.core.model.folder import LaunchFolder
from inspan.core.seams.launcher import Exit
from inspan.launch.temporal.ending import Ending
from inspan.launch.temporal.host.paths import localise
from inspan.launch.temporal.protocol import NewerVersion
from inspan.launch.temporal.request import Request
from inspan.launch.temporal.store import BadBlob

FOLDER = {"type": tarfile.DIRTYPE}


def link(target):
    return {"type": tarfile.SYMTYPE, "linkname": str(target)}


def archive(members, offset=0, version=1, **exit):
    label = asdict(Ending(Exit("exited", 1, 0), {"stdout": offset, "stderr": 0})) | {"version": version}
    label["exit"] |= exit
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as tar:
        for name, what in [(".label.json", json.dumps(label).encode()), *members]:
            member = tarfile.TarInfo(name)
            content = what if isinstance(what, bytes) else b""
            for field, value in ({"size": len(what)} if isinstance(what, bytes) else what).items():
                setattr(member, field, value)
            tar.addfile(member, io.BytesIO(content))
    return file


def unpack(sent, folder):
    Ending.read(sent).unpack(sent, folder)


@pytest.fixture
def folder(tmp_path):
    folder = LaunchFolder(tmp_path / "launch")
    folder.outputs.mkdir(parents=True)
    folder.prompt.write_text("ours")
    (tmp_path / "beside").write_text("ours")
    return folder


@pytest.mark.parametrize(
    "members",
    [
        lambda top: [("out", FOLDER), ("out/../../../new", b"theirs")],
        lambda top: [("out", FOLDER), ("out/..", FOLDER)],
        lambda top: [(f"{top}/new", b"theirs")],
        lambda top: [("prompt.md", b"theirs")],
        lambda top: [("out", link(top)), ("out/new", b"theirs")],
        lambda top: [("out", FOLDER), ("out/a", link(top / "beside")), ("out/a", b"theirs")],
        lambda top: [("out", FOLDER), ("out/a", {"type": tarfile.LNKTYPE, "linkname": str(top / "beside")})],
        lambda top: [("out", FOLDER), ("out/a", {"type": tarfile.FIFOTYPE})],
        lambda top: [("out", FOLDER), ("out/" + "x" * 300, b"theirs")],
    ],
)
def test_an_archive_that_strays_is_refused(folder, tmp_path, members):
    with pytest.raises(BadBlob):
        unpack(archive(members(tmp_path)), folder)
    files = {path.name: path.read_text() for path in tmp_path.rglob("*") if not path.is_dir()}
    assert files == {"beside": "ours", "prompt.md": "ours"}


def test_a_stream_that_is_a_link_is_not_followed(folder, tmp_path):
    unpack(archive([("stdout", link(tmp_path / "beside"))]), folder)
    assert not folder.stdout.exists()


@pytest.mark.parametrize("exit", [{"end": "triumph"}, {"time": None}, {"code": "zero"}])
def test_an_ending_that_makes_no_sense_is_refused(exit):
    with pytest.raises(BadBlob):
        Ending.read(archive([], **exit))


def test_a_newer_ending_is_not_taken_for_a_damaged_one():
    with pytest.raises(NewerVersion):
        Ending.read(archive([], version=99, end="new"))


def test_streams_are_only_appended_to_however_often_an_archive_is_unpacked(folder):
    sent = archive([("stdout", b"4567"), ("out", FOLDER), ("out/a", b"result")], offset=4)
    folder.stdout.write_text("01")
    with pytest.raises(BadBlob, match="missing"):
        unpack(sent, folder)
    folder.stdout.write_text("012345")
    for _ in range(2):
        unpack(sent, folder)
        assert (folder.stdout.read_text(), (folder.outputs / "a").read_text()) == ("01234567", "result")


def test_a_host_puts_its_own_folder_in_every_spelling_but_leaves_inputs_alone(folder):
    def spellings(path):
        return [str(path), path.as_uri(), json.dumps(str(path))]

    theirs = Path("/home/zoë b/launches/1")
    text = "\n".join(spellings(theirs / "out"))
    folder.inputs.mkdir()
    for path in (folder.prompt, folder.path / "settings.json", folder.inputs / "doc"):
        path.write_text(text)
    label = {"folder": str(theirs), "python": "/their/python", "argv": ["/their/python", text], "env": {"A": text}}
    process = localise(folder, Request(**label, run_workdir="/w", workdir=None, timeout=1, stall=1), [])
    moved = [process.argv[1], process.env["A"], folder.prompt.read_text(), (folder.path / "settings.json").read_text()]
    assert moved == ["\n".join(spellings(folder.outputs))] * 4
    assert (folder.inputs / "doc").read_text() == text
    assert Path(process.argv[0]).exists()
