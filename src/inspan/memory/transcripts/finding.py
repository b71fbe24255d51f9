"""The transcripts that agent CLIs have saved for a project."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from inspan import BadCall
from inspan._secrets import masked, start_of
from inspan.memory.checkouts import checkouts
from inspan.memory.transcripts.records import Record, lines, records
from inspan.memory.transcripts.turns import said

LIVE_SECONDS = 600
READER_OPENING = "You are reading part of a past conversation for inspan's project memory."

# The appendix of every agent launch; and a reader's prompt, for an agent that a `cmd:` worker wraps.
_OWN = (rb"<job-notes>\n- Nobody can answer questions during this job.", rf"{READER_OPENING}\n".encode())
_HEAD_LINES = 1000
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CURRENT = ("CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID", "PI_SESSION_ID")


@dataclass
class Transcript:
    path: Path
    id: str = ""
    harness: str = ""
    cwd: str = ""
    title: str = ""
    """The start of the first thing that the user said."""
    own: bool = False
    """Whether inspan launched it."""
    subagent: bool = False

    @classmethod
    def open(cls, path: Path, folders: Sequence[Path] = ()) -> Transcript:
        """Read up to the first reply, or until it is plain that the transcript began in none of `folders`."""
        self = cls(path)
        for line in islice(lines(path), _HEAD_LINES):
            turns = [turn for record in records(line.data or b"") for turn in said(self._learn(record))]
            self.own |= any(marker in (line.data or b"") for marker in _OWN)
            for text in (turn.text for turn in turns if turn.role == "user" and not self.title):
                self.title = " ".join(masked(start_of(text, 1000)).split())[:100].encode(errors="replace").decode()
            replied = any(turn.role in ("assistant", "tool call") for turn in turns)
            if replied or (folders and self.cwd and not self.began_in(folders)):
                break
        # A Claude Code session that was forked begins with records that carry its parent's id.
        if not self.id or (self.harness == "claude" and _UUID.fullmatch(path.stem)):
            self.id = path.stem
        if self.harness == "codex" and (part := re.search(rf"{re.escape(self.id)}_{_UUID.pattern}$", path.stem)):
            self.id = part[0]
        self.id = " ".join(self.id.encode(errors="replace").decode().split())[:200]
        return self

    def began_in(self, folders: Sequence[Path]) -> bool:
        return any(map(Path(self.cwd).is_relative_to, folders))

    @property
    def thread(self) -> str:
        """The conversation's id. After each rollback Codex goes on in a new file, whose id here is `THREAD_PART`."""
        return self.id.partition("_")[0] if self.harness == "codex" else self.id

    @property
    def live(self) -> bool:
        """Whether it is the conversation that runs this command, or was written to a moment ago."""
        return self.thread in map(os.environ.get, _CURRENT) or time.time() - self.path.stat().st_mtime < LIVE_SECONDS

    def _learn(self, record: Record) -> Record:
        kind, header = record.get("type"), record
        if kind == "session_meta" and isinstance(header := record.get("payload", {}), dict):
            harness, id = "codex", header.get("id")
            self.subagent = "subagent" in str(header.get("source"))
        elif kind in ("session", "message", "response_item"):
            harness, id = "codex" if kind == "response_item" else "pi", record.get("id") if kind == "session" else None
        elif "sessionId" in record or kind in ("user", "assistant", "summary", "file-history-snapshot"):
            harness, id, header = "claude", record.get("sessionId"), record
        else:
            return record
        self.harness, self.id = self.harness or harness, self.id or str(id or "")
        self.cwd = self.cwd or str(header.get("cwd") or "")
        return record


def saved(project: Path) -> list[Transcript]:
    """The conversations that people had in `project`, its other worktrees or below them, newest first."""
    found: dict[str, Transcript] = {}
    folders = checkouts(project)
    for path in _files(folders):
        with suppress(OSError):
            each = Transcript.open(path, folders)
            if each.title and each.began_in(folders) and not each.own and not each.subagent:
                found.setdefault(each.id, each)
    return list(found.values())


def named(names: Iterable[str], project: Path) -> list[Transcript]:
    """For each name, the transcript in that file, or those of the session whose id it is or starts."""
    # `os.path.isfile` is false for a name that is too long, where `Path.is_file` raises.
    is_file = {name: os.path.isfile(name) for name in names}  # noqa: PTH113
    every = [] if all(is_file.values()) else saved(project)
    found = (each for name in is_file for each in ([_in_file(name)] if is_file[name] else _by_id(name, every)))
    return list({each.path: each for each in found}.values())


def _by_id(name: str, every: list[Transcript]) -> list[Transcript]:
    matches = [each for each in every if name in (each.id, each.thread)] or [
        each for each in every if name and each.id.startswith(name)
    ]
    if len(threads := {each.thread for each in matches}) != 1:
        count = f"{len(threads)} sessions start with" if matches else "no file, and no session of this project, is"
        raise BadCall(f"{count} {name!r:.200}; see `inspan memory sessions --live`")
    return sorted(matches, key=lambda each: each.id)


def _in_file(name: str) -> Transcript:
    try:
        transcript = Transcript.open(Path(name).resolve())
    except OSError as error:
        raise BadCall(f"{name} cannot be read: {error.strerror}") from None
    if not transcript.harness:
        raise BadCall(f"{name} is not a Claude Code, Codex or Pi transcript; for a handoff, use `inspan memory plan`")
    if transcript.own:
        raise BadCall(f"{name} is one of inspan's own launches, which are never sources; name a person's session")
    return transcript


def codex_files(name: str) -> Iterator[Path]:
    return _folder("CODEX_HOME", "~/.codex").glob(f"*sessions/**/{name}")


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()


def _files(folders: list[Path]) -> Iterator[Path]:
    def slug(text: str) -> str:
        return re.sub("[^A-Za-z0-9]+", "-", text).strip("-")

    # Claude Code and Pi name a folder after each working directory; Claude Code cuts long names.
    prefix = tuple(slug(str(folder))[:150] for folder in folders)
    parents = (
        _folder("CLAUDE_CONFIG_DIR", "~/.claude/") / "projects",
        _folder("PI_CODING_AGENT_DIR", "~/.pi/agent") / "sessions",
    )
    paths = [
        p for parent in parents for d in parent.glob("*") if slug(d.name).startswith(prefix) for p in d.glob("*.jsonl")
    ]
    paths += codex_files("*.jsonl")
    yield from sorted(filter(Path.is_file, paths), key=lambda path: -path.stat().st_mtime)
