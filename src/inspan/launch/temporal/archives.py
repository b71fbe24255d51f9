"""An archive is a tar file of a JSON label and a tree. Unpacking one writes nothing outside its folder."""

from __future__ import annotations

import errno
import io
import json
import os
import shutil
import stat
import tarfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from inspan.launch.temporal.protocol import FIRST_VERSION, less_version
from inspan.launch.temporal.store import BadBlob

_LABEL = ".label.json"
_MAX_LABEL_BYTES = 16 * 2**20
_BUFFER = 2**20


def spool(folder: Path) -> IO[bytes]:
    """Room for a blob: a large one goes beside its launch, since /tmp may be memory."""
    return SpooledTemporaryFile(_BUFFER, dir=str(folder))


def pack(
    target: IO[bytes],
    label: Mapping[str, Any],
    folder: Path,
    names: Iterable[str],
    *,
    offsets: Mapping[str, int] | None = None,
    relink: Callable[[str], str] = str,
) -> None:
    """`names` has parents first. Files in `offsets` go from there on, and each link's target through `relink`."""
    with tarfile.open(fileobj=target, mode="w") as tar:
        text = json.dumps({"version": FIRST_VERSION, **label}).encode()
        tar.addfile(_member(_LABEL, size=len(text)), io.BytesIO(text))
        for name in names:
            path = folder / name
            found = path.lstat()
            if stat.S_ISLNK(found.st_mode):
                tar.addfile(_member(name, type=tarfile.SYMTYPE, linkname=relink(str(path.readlink()))))
            elif stat.S_ISDIR(found.st_mode):
                tar.addfile(_member(name, type=tarfile.DIRTYPE))
            elif stat.S_ISREG(found.st_mode):
                with path.open("rb") as file:
                    size = max(found.st_size - file.seek((offsets or {}).get(name, 0)), 0)
                    tar.addfile(_member(name, size=size, mode=found.st_mode), file)


def label_of(source: IO[bytes]) -> dict[str, Any]:
    source.seek(0)
    try:
        with tarfile.open(fileobj=source, mode="r:") as tar:
            member = tar.next()
            file = member and member.name == _LABEL and member.size <= _MAX_LABEL_BYTES and tar.extractfile(member)
            return less_version(json.loads(file.read() if file else b""))
    except (tarfile.TarError, ValueError, KeyError, TypeError):
        raise BadBlob("its archive has no label that can be read") from None


def unpack(source: IO[bytes], folder: Path, *, only: Iterable[str] | None = None) -> None:
    """Into an empty folder. Links are made as they are, and never followed: a parent is always a folder made here."""
    source.seek(0)
    made, allowed = {""}, None if only is None else set(only)
    try:
        with tarfile.open(fileobj=source, mode="r:") as tar:
            for member in tar:
                if member.name == _LABEL:
                    continue
                parent, _, leaf = member.name.rpartition("/")
                top = member.name.partition("/")[0]
                if parent not in made or not top or leaf in ("", ".", "..") or (allowed and top not in allowed):
                    raise BadBlob(f"its archive holds {member.name!r:.200}, which has no place in the launch's folder")
                _extract(tar, member, folder / member.name)
                if member.isdir():
                    made.add(member.name)
    except (tarfile.TarError, ValueError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (errno.EEXIST, errno.ENAMETOOLONG):
            raise  # The disk's fault, and not the archive's.
        raise BadBlob(f"its archive cannot be unpacked: {error!s:.200}") from None


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, path: Path) -> None:
    if member.isdir():
        path.mkdir()
    elif member.issym():
        path.symlink_to(member.linkname)
    elif member.isreg() and not member.issparse() and (content := tar.extractfile(member)):
        with path.open("xb") as file:
            shutil.copyfileobj(content, file, _BUFFER)
            os.fchmod(file.fileno(), member.mode & 0o777 | 0o600)
    else:
        raise BadBlob(f"its archive holds {member.name!r:.200}, which is no file, folder or link")


def _member(name: str, **fields: Any) -> tarfile.TarInfo:
    member = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(member, field, value)
    return member
