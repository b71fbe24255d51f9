"""Write a note, link it from its hub and settle its contributors: all of it or none, across a kill.

The intent is recorded first. The rename that puts the note in place is the commit. `finish` ends every attempt,
whether in the same process or the next one to use the store: it completes a committed one and undoes any other.
"""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from inspan import InspanError
from inspan._disk import replacing, sync
from inspan.memory.inbox.draft import Change, Draft, current, digest_of, with_link
from inspan.memory.inbox.state import State
from inspan.memory.layout import INTENT, Layout
from inspan.memory.notes.parsing import Note

_VERSION = 1


def write(layout: Layout, state: State, draft: Draft) -> None:
    key, file, record = draft.note.key, layout.file(draft.note.key), state.folder / INTENT
    intent = {
        "version": _VERSION,
        "key": key,
        "after": digest_of(draft.note.after),
        "hub": draft.hub and draft.hub.key,
        "proposals": [proposal.id for proposal in draft.proposals],
        "folders": [str(folder.relative_to(layout.root)) for folder in file.parents if not folder.exists()],
    }
    with replacing(record) as stream:
        stream.write(json.dumps(intent).encode())
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        # The hub is written out before the commit, so that a full disk or a locked folder stops everything.
        for change in filter(None, (draft.note, draft.hub)):
            _prepare(layout.file(change.key), change.after)
        _commit(layout, draft.note)
    finally:
        finish(layout, state)


def finish(layout: Layout, state: State) -> None:
    if not (record := state.folder / INTENT).exists():
        return
    intent = json.loads(record.read_bytes())
    if intent["version"] != _VERSION:
        raise InspanError(f"a newer inspan left a keep unfinished in {record}; upgrade to finish it")
    key, text = intent["key"], current(layout, intent["key"])
    if text is not None and digest_of(text) == intent["after"]:
        # The link is worked out again, since the hub may have been edited after a kill.
        hub = current(layout, intent["hub"]) if intent["hub"] else None
        if hub is not None and (linked := with_link(layout, hub, key, Note.parse(key, text).title)):
            _prepare(layout.file(linked.key), linked.after)
            _commit(layout, linked)
        state.settle(intent["proposals"], "kept", key)
        state.commit()
    for each in filter(None, (key, intent["hub"])):
        if (draft := _draft_of(layout.file(each))).exists():
            draft.unlink()
    for folder in map(layout.root.joinpath, intent["folders"]):
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
        elif folder.is_dir():
            sync(folder.parent)
    record.unlink()


def _commit(layout: Layout, change: Change) -> None:
    if current(layout, change.key) != change.before:
        raise InspanError(f"{change.key}.md changed while it was being written; see `inspan memory inbox`")
    file = layout.file(change.key)
    _draft_of(file).replace(file)
    sync(file.parent)


def _prepare(file: Path, text: str) -> None:
    data, draft = text.encode(), _draft_of(file)
    if not (draft.is_file() and draft.read_bytes() == data):
        draft.unlink(missing_ok=True)
        with draft.open("xb") as stream:
            if file.exists():
                shutil.copymode(file, draft)
            stream.write(data)
    sync(draft)


def _draft_of(file: Path) -> Path:
    return file.with_name(f".{file.name}.inspan")
