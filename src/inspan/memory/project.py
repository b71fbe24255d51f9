"""A store with the project that it serves: what the command line can do beyond the public `Store`."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from inspan import BadCall, InspanError
from inspan.memory.checkouts import checkouts, find_project
from inspan.memory.layout import POLICY, Layout, find_store
from inspan.memory.store import PathLike, Store

if TYPE_CHECKING:
    from inspan.memory.brief import Brief
    from inspan.memory.check import Problem
    from inspan.memory.inbox.handoffs import Plan
    from inspan.memory.inbox.review import Review
    from inspan.memory.transcripts import Window
    from inspan.memory.transcripts.coverage import SavedSession


class ProjectStore(Store):
    """`project` is the folder whose conversations are meant: by default, the git checkout of the current directory."""

    def __init__(self, path: PathLike | None = None, *, semantic: bool = False, project: Path | None = None) -> None:
        super().__init__(path, semantic=semantic)
        self.project = project or find_project(Path.cwd())

    @property
    def inbox(self) -> Review:
        from inspan.memory.inbox.review import Review

        return Review(self._layout, self._embedder)

    def session_index(self) -> str:
        """A short index of the store for an agent's session start. Empty if there are no notes."""
        from inspan.memory.context.session_index import session_index

        checkouts(self.project)  # A session starts here, so note this worktree before it can be removed.
        return self._read(session_index)

    def install_hook(self) -> Path:
        """Have Claude Code show `session_index` at each session's start in the project. Returns the settings file."""
        from inspan.memory.context.hook import install

        return install(self.project, self._layout.base)

    def check(self) -> list[Problem]:
        """What is wrong with the policy, the schemas, the notes' shapes and their links."""
        from inspan.memory.check import problems

        return self._read(lambda index: list(problems(index)))

    def brief(self) -> Brief:
        """The policy, schemas, areas, recent notes and rejections."""
        from inspan.memory.brief import brief

        return self._read(brief)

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


def init_store(path: PathLike | None = None) -> tuple[Path, bool]:
    """Make the folder and a starter policy. Returns the policy's file, and whether it is new."""
    from inspan.memory.policy import write_starter

    folder = (find_store(Path.cwd()) or Path.cwd()) if path is None else Path(path).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        root = Layout.open(folder).root
        root.mkdir(parents=True, exist_ok=True)
        return root / POLICY, write_starter(root)
    except OSError as error:
        raise InspanError(f"{error.filename} cannot be made: {error.strerror}; choose another --store") from None
