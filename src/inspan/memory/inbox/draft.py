"""What keeping a candidate would write. Showing and keeping both work it out here, so they cannot disagree."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import unified_diff
from hashlib import sha256
from typing import Generic, TypeVar

from inspan import BadCall
from inspan.memory.inbox import merging, splicing
from inspan.memory.inbox.state import Offer, Waiting
from inspan.memory.layout import MAX_NOTE_BYTES, Layout, read_note, with_line_feeds
from inspan.memory.notes import frontmatter
from inspan.memory.notes.files import Listing
from inspan.memory.notes.links import Resolver, links
from inspan.memory.notes.parsing import Note
from inspan.memory.schemas import Schemas

Text_co = TypeVar("Text_co", bound=str | None, covariant=True)


@dataclass(frozen=True)
class Change(Generic[Text_co]):
    key: str
    before: str | None
    after: Text_co


@dataclass(frozen=True)
class Draft:
    proposals: list[Waiting]
    note: Change[str]
    hub: Change[str] | None
    problems: list[str]

    @classmethod
    def of(cls, layout: Layout, schemas: Schemas, key: str, proposals: list[Waiting]) -> Draft:
        before, hub_text, problems = None, None, []
        try:
            before = current(layout, key)
            if before is None and (hub_key := key.rpartition("/")[0]).lower() not in ("", "memory"):
                hub_text = current(layout, hub_key)
        except BadCall as error:
            problems.append(str(error))
        # A schema may have no place for what inspan adds (a date, sources, a heading), and then that gives way.
        options = []
        composed = (_compose(before, proposals, headed=headed) for headed in (True, False))
        for text in (text for each in composed for text in _with_provenance(each, proposals, new=before is None)):
            options.append((schemas.violations(key, text), text))
            if not options[-1][0]:
                break
        violations, text = min(options, key=lambda option: len(option[0]))
        note = Note.parse(key, text)
        if Listing(layout).would_ignore(f"{key}.md"):
            problems.append(f"the store ignores {key}.md, so nothing would ever find the note; choose another key")
        if note.warning and note.warning != Note.parse(key, before or "").warning:
            problems.append(note.warning)
        elif before and _has_loose_front_matter(before, text):
            problems.append(f"{key}.md would get a second block of front matter; correct the one that it has first")
        if merging.CONFLICT in text and merging.CONFLICT not in (before or ""):
            problems.append("the note changed in lines that you edited; choose between the marked versions")
        if len(text.encode()) > MAX_NOTE_BYTES:
            problems.append(f"the note would be over the limit of {MAX_NOTE_BYTES // 2**20} MiB")
        hub = None if hub_text is None else with_link(layout, hub_text, key, note.title)
        if hub and not schemas.violations(hub.key, hub.before or ""):
            problems += [
                f"with the link, {hub.key}.md breaks {each}" for each in schemas.violations(hub.key, hub.after)
            ]
        return cls(proposals, Change(key, before, text), hub, problems + violations)

    @property
    def digest(self) -> str:
        """Of the contributors, the note as it is, and the note as it would be."""
        ids = [proposal.id for proposal in self.proposals]
        return digest_of(json.dumps([ids, self.note.key, self.note.before, self.note.after]))

    @property
    def title(self) -> str:
        edits = [Note.parse(self.note.key, each.edit).title for each in self.proposals if each.edit]
        return edits[0] if edits else self.proposals[0].offer.title

    @property
    def body(self) -> str:
        bodies = (frontmatter.split(each.edit)[1] if each.edit else each.offer.body for each in self.proposals)
        return "\n\n".join({" ".join(body.split()): body for body in bodies}.values())

    @property
    def diff(self) -> str | None:
        if self.note.before is None:
            return None
        old, new = (
            text.replace("\r\n", "\n").removesuffix("\n").split("\n") for text in (self.note.before, self.note.after)
        )
        path = f"{self.note.key}.md"
        return "".join(f"{line}\n" for line in unified_diff(old, new, f"a/{path}", f"b/{path}", lineterm=""))


def current(layout: Layout, key: str) -> str | None:
    """The note `key`, exactly as it is, or None if there is none."""
    try:
        text = read_note(layout.file(key)).decode()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise BadCall(f"{key}.md cannot be written: {error.strerror}; choose another key") from None
    except UnicodeDecodeError:
        raise BadCall(f"{key}.md is not UTF-8; convert it, or choose another key") from None
    if text != with_line_feeds(text):
        raise BadCall(f"the lines of {key}.md end in CR alone; save it with LF or CRLF, or choose another key")
    return text


def digest_of(text: str | None) -> str:
    return "" if text is None else sha256(text.encode()).hexdigest()[:16]


def with_link(layout: Layout, before: str, key: str, title: str) -> Change[str] | None:
    """For the key `db/x`, the hub `db` with a link to it at the end; None if its text, `before`, has one."""
    hub = key.rpartition("/")[0]
    target = "/".join(key.split("/")[-2:])
    resolver = Resolver(layout.root, [f"{key}.md"])
    for link in links(Note.parse(hub, before)):
        if link.target.removesuffix(".md").removeprefix("./") in (target, f"/{key}") or (
            link.wiki and resolver.resolve(hub, link) == f"{key}.md"
        ):
            return None
    label = re.sub(r"([\\\[\]<>`])", r"\\\1", title)
    address = re.sub(r"[ ()#%:?]", lambda char: f"%{ord(char[0]):02X}", target)
    return Change(hub, before, splicing.append(before, f"[{label}]({address})"))


def _has_loose_front_matter(before: str, after: str) -> bool:
    """Whether front matter that was not read as such (unclosed, or below an empty line) would come under another."""
    (old_head, _), (new_head, body) = frontmatter.split(before), frontmatter.split(after)
    return "---" not in old_head and "---" in new_head and bool(frontmatter.OPENING.match(body.lstrip()))


def _compose(before: str | None, proposals: list[Waiting], *, headed: bool) -> str:
    """What a person changed in the note is changed. All else is added, so no text is lost unseen."""
    text, additions = before, []
    for edit, base, start in dict.fromkeys((p.edit, p.edit_base, p.edit_from) for p in proposals if p.edit):
        if base == digest_of(text):
            text = edit
        elif base and text is not None:
            text = merging.merge(start if start is not None else _start(before or "", base), edit, text)
        else:
            additions.append(edit.removeprefix("\ufeff").replace("\r\n", "\n"))
    additions += dict.fromkeys(titled(each.offer) for each in proposals if not each.edit)
    text = text or additions.pop(0)
    for addition in additions:
        text = splicing.add(text, addition, headed=headed)
    return text


def _start(note: str, digest: str) -> str | None:
    """Release 0.1 kept only the digest of the note that an edit started from, which may since have gained links."""
    lines = splicing.lines_of(note)
    starts = ("".join(lines[:end]) for end in range(len(lines), max(0, len(lines) - 200), -1))
    return next((each for start in starts for each in (start, start.rstrip("\r\n")) if digest_of(each) == digest), None)


def titled(offer: Offer) -> str:
    note = Note.parse("", offer.body)
    head, body = frontmatter.split(offer.body + "\n")
    if not (note.blocks and note.blocks[0].level == 1):
        body = f"# {offer.title}\n\n" + body.lstrip("\n")
    return head + "\n" * bool(head) + body.lstrip("\n")


def _with_provenance(text: str, proposals: list[Waiting], *, new: bool) -> Iterator[str]:
    """`text` with its date and sources, then with less and less of them."""
    unedited = [each.offer for each in proposals if not each.edit]
    # An edit holds its own sources, but its front matter gives way when it is merged into a note that has some.
    in_edits = [each.offer for each in proposals if each.edit and _cites(each.edit, each.offer)]
    wanted = [each for each in unedited if each.line_start is None or not _cites(text, each)]
    wanted += [each for each in in_edits if not _cites(text, each)]
    sources = ", ".join(dict.fromkeys(map(_source, wanted)))
    cited = [splicing.append(text, f"Source: {sources}")] if sources else []
    if not new or len(unedited) < len(proposals):
        yield from (*cited, text)
        return
    staged = proposals[0].staged
    session = f"session: {json.dumps(unedited[0].session, ensure_ascii=False)}\n"
    for created in (f'created: "{staged[:16]}"\n', f'created: "{staged[:10]}"\n', ""):
        if "sources" not in Note.parse("", text).fields:
            yield splicing.with_fields(text, f"{created}{session}sources: {json.dumps(sources, ensure_ascii=False)}\n")
        for fields in (created + session, created):
            yield from (splicing.with_fields(each, fields) for each in (*cited, text))


def _cites(text: str, offer: Offer) -> bool:
    return bool(re.search(rf"(?<![\w/.-]){re.escape(_source(offer))}(?![\d-])", text))


def _source(offer: Offer) -> str:
    if offer.line_start is None:
        return offer.session
    return f"{offer.session}#L{offer.line_start}" + (f"-{offer.line_end}" if offer.line_end != offer.line_start else "")
