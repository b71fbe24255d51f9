"""A folder of Markdown notes, and all that can be done with it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from inspan import BadCall, InspanError
from inspan.memory.context.pack import Pack
from inspan.memory.layout import POLICY, Layout, find_project, find_store
from inspan.memory.search import ranking
from inspan.memory.search.index import Hit, Index, with_index

# Each method imports what it alone needs, so that a search starts quickly.
if TYPE_CHECKING:
    from inspan.memory.check import Problem
    from inspan.memory.context.session_index import Brief
    from inspan.memory.inbox.handoffs import Plan
    from inspan.memory.inbox.review import Inbox
    from inspan.memory.search.duplicates import Duplicate
    from inspan.memory.search.semantic import Embedder
    from inspan.memory.transcripts import Window
    from inspan.memory.transcripts.coverage import SavedSession

T = TypeVar("T")
PathLike = str | os.PathLike[str]

EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_HITS = 10_000
CONTEXT_CHARS = 12_000


class Store:
    """The store at `path`, or the one found from the current directory. It holds nothing open; threads may share it.

    `semantic` adds an embedding model to every search. `project` is the folder whose conversations are meant: by
    default, the git checkout of the current directory.
    """

    def __init__(
        self, path: PathLike | None = None, *, semantic: bool = False, project: PathLike | None = None
    ) -> None:
        self._layout = Layout.open(find_store(Path.cwd()) if path is None else Path(path))
        self._semantic = semantic
        self.path = self._layout.root
        """The folder of notes, to which the paths of hits are relative."""
        self.project = find_project(Path.cwd()) if project is None else Path(project).resolve()
        self.warnings: list[str] = []
        """About single notes, such as bad front matter, as of the last call that read the store."""

    def search(self, query: str, limit: int = 10) -> list[Hit]:
        """The passages that best match any text, best first."""
        _check_limit(limit)
        return self._read(lambda index: ranking.search(index, query, limit, self._embedder()))

    def duplicates(self, text: str, limit: int = 5) -> list[Duplicate]:
        """The notes most like `text`, best first, each labelled `likely duplicate` or `related`."""
        from inspan.memory.search.duplicates import duplicates

        _check_limit(limit)
        return self._read(lambda index: duplicates(index, text, limit, self._embedder()))

    def context(self, task: str, max_chars: int = CONTEXT_CHARS) -> Pack:
        """What to know before `task`, with citations, in at most `max_chars` as Markdown or as JSON."""
        from inspan.memory.context.choosing import MIN_CHARS, build

        if max_chars < MIN_CHARS:
            raise BadCall(f"a pack needs at least {MIN_CHARS} characters, not {max_chars}")
        return self._read(
            lambda index: build(index, task, ranking.search(index, task, 30, self._embedder()), max_chars)
        )

    def session_index(self) -> str:
        """A short index of the store for an agent's session start. Empty if there are no notes."""
        from inspan.memory.context.session_index import session_index

        return self._read(session_index)

    def install_hook(self) -> Path:
        """Have Claude Code show `session_index` at each session's start in the project. Returns the settings file."""
        from inspan.memory.context.hook import install

        return install(self.project, self._layout.base)

    @classmethod
    def init(cls, path: PathLike | None = None) -> tuple[Path, bool]:
        """Make the folder and a starter policy. Returns the policy's file, and whether it is new."""
        from inspan.memory.policy import write_starter

        folder = find_store(Path.cwd()) if path is None else Path(path).expanduser()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            root = Layout.open(folder).root
            root.mkdir(parents=True, exist_ok=True)
            return root / POLICY, write_starter(root)
        except OSError as error:
            raise InspanError(f"{error.filename} cannot be made: {error.strerror}; choose another --store") from None

    def check(self) -> list[Problem]:
        """What is wrong with the policy, the schemas, the notes' shapes and their links."""
        from inspan.memory.check import problems

        return self._read(lambda index: list(problems(index)))

    def brief(self) -> Brief:
        """The policy, schemas, areas, recent notes and rejections."""
        from inspan.memory.context.session_index import Brief, areas, recent
        from inspan.memory.policy import Policy
        from inspan.memory.schemas import Schemas
        from inspan.memory.transcripts.coverage import rejections

        policy, rejected = Policy.read(self._layout), rejections(self._layout, 50)
        text, schemas = policy.note.body if policy else None, Schemas(self._layout).markdown()
        return self._read(lambda index: Brief(text, schemas, areas(index), recent(index), rejected))

    def plan(self, files: Iterable[PathLike], *, task: str | None = None, stage: bool = False) -> Plan:
        """A candidate for each handoff note, and the task's pack. Only `stage` changes anything: the inbox."""
        from inspan.memory.inbox.handoffs import Plan, plan_files

        pack = self.context(task) if task else None
        return Plan(pack, *plan_files(self._layout, self.project, map(Path, files), self.duplicates, stage=stage))

    def sessions(self, *names: str, live: bool = False) -> list[SavedSession]:
        """The sessions or transcript files named; or the project's sessions, without live ones unless `live`."""
        from inspan.memory.transcripts.coverage import coverage

        return [each.summary() for each in coverage(self._layout, self.project, names, live=live)]

    def backlog(self) -> list[SavedSession]:
        """The project's sessions that are not live and have unread lines."""
        return [session for session in self.sessions() if session.unread_lines]

    def read(self, session: str, *, start: int = 1, max_chars: int = 100_000) -> Window:
        """The window of a session or transcript file that begins at line `start`. Coverage does not move."""
        from inspan.memory.transcripts import Cursor, Reader, named

        if start < 1 or not 200 <= max_chars <= 100_000:
            raise BadCall("lines count from 1, and a window has 200 to 100,000 characters")
        reader = Reader(named([session], self.project)[0], max_chars)
        window, _ = reader.window(cursor := reader.seek(start, Cursor()))
        if start > max(1, window.line_end):
            raise BadCall(f"{session} has only {cursor.line - 1} lines")
        return window

    def adopt(self, *names: str) -> list[str]:
        """Mark the unread lines of those sessions, or of the backlog, as passed over. Returns the ids marked."""
        from inspan.memory.transcripts.coverage import adopt, coverage

        return adopt(self._layout, coverage(self._layout, self.project, names))

    @cached_property
    def inbox(self) -> Inbox:
        from inspan.memory.inbox.review import Inbox

        return Inbox(self._layout, self._embedder)

    def _read(self, use: Callable[[Index], T]) -> T:
        unfinished = []
        if self._layout.intent.exists():
            try:
                self.inbox.keys()  # Opening the inbox finishes a keep that was killed.
            except InspanError as error:
                unfinished.append(f"{self._layout.intent}: an interrupted keep cannot be finished yet: {error}")

        def noting_warnings(index: Index) -> T:
            self.warnings = unfinished + index.warnings
            return use(index)

        return with_index(self._layout, noting_warnings)

    def _embedder(self) -> Embedder | None:
        if not self._semantic:
            return None
        from inspan.memory.search.semantic import load

        return load(os.environ.get("INSPAN_EMBEDDING_MODEL") or EMBEDDING_MODEL)


def _check_limit(limit: int) -> None:
    if not 1 <= limit <= MAX_HITS:
        raise BadCall(f"the number of hits must be from 1 to {MAX_HITS:,}, not {limit}")
