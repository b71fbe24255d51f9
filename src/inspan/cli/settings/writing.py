"""Adding to a project's file, with every byte that a person wrote left as it is."""

from __future__ import annotations

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from inspan._disk import replacing
from inspan.cli.settings.choosing import as_toml
from inspan.cli.settings.files import find_project
from inspan.cli.settings.tables import Value
from inspan.core.model.errors import BadCall
from inspan.runs.settings_file import NAME, on_disk, parse


def add_for_lanes(folder: Path, values: Mapping[str, Value]) -> Path:
    """Puts keys that it lacks in the `[lane]` table of the folder's settings, and returns the file."""
    project = find_project(folder)
    table = project.table if project.folder == folder else None
    file, header = (table.file, (*table.header, "lane")) if table else (folder / NAME, ("lane",))
    before = on_disk(file) or b""
    newline = b"\r\n" if b"\r\n" in before else b"\n"
    title = f"[{'.'.join(header)}]".encode()
    lines = [f"{key} = {as_toml(value)}".encode(errors="surrogateescape") for key, value in values.items()]
    if found := re.search(rb"^(\xef\xbb\xbf)?[ \t]*%b[^\r\n]*" % re.escape(title), before, re.MULTILINE | re.I):
        after = newline.join([before[: found.end()], *lines]) + before[found.end() :]
    else:
        gap = [before, b""] if before and not before.endswith(b"\n") else [before] if before else []
        after = newline.join([*gap, title, *lines, b""])
    try:
        parse(file, after)
    except BadCall:
        wanted = b"\n".join([title, *lines]).decode(errors="replace")
        raise BadCall(f"{file} is written so that nothing can be added to it; put this in by hand:\n{wanted}") from None
    with replacing(file.resolve()) as draft:
        draft.write(after)
        if file.exists():
            shutil.copymode(file, draft.name)
    return file
