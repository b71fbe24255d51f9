"""Write a note, link it from its hub and settle its contributors: all of it or none, across a kill; or undo that.

The intent is recorded first. The rename that puts the note in place is the commit. `finish` ends every attempt,
whether in the same process or the next one to use the store: it completes a committed one and undoes any other.
"""

from __future__ import annotations

import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path

from inspan import InspanError
from inspan._disk import replacing, sync
from inspan.memory.inbox import splicing
from inspan.memory.inbox.draft import Change, Draft, current, digest_of, with_link
from inspan.memory.inbox.state import Settlement, State
from inspan.memory.layout import INTENT, Layout
from inspan.memory.notes.parsing import Note

_VERSION = 2

_Write = Change[str | None]
"""With no text, the note is deleted."""


def write(layout: Layout, state: State, draft: Draft, shown: Settlement) -> None:
    """Write `draft`, which is the candidate `shown`, perhaps under another key."""
    note, hub = draft.note, draft.hub
    folders = [str(each.relative_to(layout.root)) for each in layout.file(note.key).parents if not each.exists()]
    keep = replace(shown, written=note.key, root=str(layout.root), before=note.before, after=digest_of(note.after))
    link = hub.after.removeprefix(hub.before or "") if hub else ""
    _attempt(layout, state, replace(keep, hub=hub.key if hub else None, link=link, folders=folders), note, undo=False)


def take_back(layout: Layout, state: State, keep: Settlement) -> None:
    layout, key = layout.at(Path(keep.root)), keep.written or keep.key
    text = current(layout, key)
    if digest_of(text) not in (keep.after, digest_of(keep.before)):
        raise InspanError(
            f"{key}.md has changed since it was kept, and taking the keep back would lose that; edit the note itself"
        )
    _attempt(layout, state, keep, _Write(key, text, keep.before), undo=True)


def finish(layout: Layout, state: State) -> None:
    if not (record := state.folder / INTENT).exists():
        return
    keep, undo = _read_intent(record)
    layout, key = layout.at(Path(keep.root)), keep.written or keep.key
    text = current(layout, key)
    if digest_of(text) == (digest_of(keep.before) if undo else keep.after):
        # The link is worked out again, since the hub may have been edited after a kill.
        if hub := _hub_change(layout, keep, text, undo=undo):
            _prepare(layout.file(hub.key), hub.after)
            _commit(layout, hub)
        (state.unsettle if undo else state.settle)(keep)
        state.commit()
    for each in filter(None, (key, keep.hub)):
        if (draft := _draft_of(layout.file(each))).exists():
            draft.unlink()
    for folder in map(layout.root.joinpath, keep.folders):
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
        elif folder.is_dir():
            sync(folder.parent)
    record.unlink()


def _attempt(layout: Layout, state: State, keep: Settlement, note: _Write, *, undo: bool) -> None:
    hub = _hub_change(layout, keep, note.after, undo=undo)
    with replacing(state.folder / INTENT) as stream:
        stream.write(json.dumps({"version": _VERSION, "undo": undo, "keep": asdict(keep)}).encode())
    try:
        # The hub is written out before the commit, so that a full disk or a locked folder stops everything.
        for change in filter(None, (note, hub)):
            _prepare(layout.file(change.key), change.after)
        _commit(layout, note)
    finally:
        finish(layout, state)


def _read_intent(record: Path) -> tuple[Settlement, bool]:
    intent = json.loads(record.read_bytes())
    if intent["version"] > _VERSION:
        raise InspanError(f"a newer inspan left a keep unfinished in {record}; upgrade to finish it")
    if intent.pop("version") == 1:
        return Settlement(digest="", title="", written=intent["key"], **intent), False
    return Settlement(**intent["keep"]), intent["undo"]


def _hub_change(layout: Layout, keep: Settlement, note: str | None, *, undo: bool) -> _Write | None:
    if not keep.hub or (hub := current(layout, keep.hub)) is None:
        return None
    if undo:
        return Change(keep.hub, hub, splicing.without(hub, keep.link)) if keep.link.strip() in hub else None
    key = keep.written or keep.key
    return with_link(layout, hub, key, Note.parse(key, note or "").title)


def _commit(layout: Layout, change: _Write) -> None:
    if current(layout, change.key) != change.before:
        raise InspanError(f"{change.key}.md changed while it was being written; look at it, and try again")
    file = layout.file(change.key)
    if change.after is not None:
        _draft_of(file).replace(file)
    elif change.before is not None:
        file.unlink()
    else:
        return
    sync(file.parent)


def _prepare(file: Path, text: str | None) -> None:
    if text is None:
        return
    file.parent.mkdir(parents=True, exist_ok=True)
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
