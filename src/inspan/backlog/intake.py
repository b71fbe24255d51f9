"""What one call of `inspan backlog` makes of its sources, and of the tasks that earlier calls took."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from inspan import BadCall
from inspan.backlog import files
from inspan.backlog.front_matter import Ceilings
from inspan.backlog.issues import Issues
from inspan.backlog.tasks import MAX_TASKS, Task, in_order
from inspan.lane import Report
from inspan.lane.github import GitHub, GitHubError
from inspan.workspace import Repository


@dataclass(frozen=True)
class Sources:
    paths: Sequence[Path] = ()
    label: str | None = None
    issues: Sequence[int] = ()

    def __post_init__(self) -> None:
        if sum(map(bool, (self.paths, self.label, self.issues))) != 1:
            raise BadCall("a backlog takes exactly one of: Markdown files or folders, --label NAME, --issue N")

    @property
    def title(self) -> str:
        if self.label:
            return f"Issues labelled {self.label}"
        names = [f"#{number}" for number in self.issues] or [_shown(path) for path in self.paths]
        return f"{'Issues' if self.issues else 'Tasks in'} {', '.join(names[:3])}{' and others' * (len(names) > 3)}"


@dataclass(frozen=True)
class Intake:
    repository: Repository
    ceilings: Ceilings
    known: Sequence[Task]
    reports: Mapping[str, Report]
    """Of the lanes that have begun, by scope."""
    warn: Callable[[str], None]

    async def tasks(self, sources: Sources) -> list[Task]:
        """All that the backlog has from now on, in order. A known task is looked for again where it came from."""
        try:
            found = [*self._from_files(sources), *await self._from_issues(sources)]
        except GitHubError as error:
            raise BadCall(f"the issues cannot be read: {error}") from None
        by_name: dict[str, Task] = {}
        for task in found:
            if (other := by_name.setdefault(task.name.casefold(), task)) is not task:
                raise BadCall(f"{other.file} and {task.file or 'an issue'} are both the task {task.name}; rename one")
        return in_order(self._joined(found))

    def _from_files(self, sources: Sources) -> list[Task]:
        earlier = [Path(task.file) for task in self.known if task.file and Path(task.file).exists()]
        paths = dict.fromkeys(it.parent.resolve() / it.name for it in (*files.listed(sources.paths), *earlier))
        _refuse_too_many(len(paths))
        folders = {path.resolve() for path in sources.paths if path.is_dir()}
        folders |= {Path(task.file).parent for task in self.known if task.file and task.with_its_folder}
        tasks = ((files.read(file, self.repository.root, self.ceilings, self.warn), file.parent) for file in paths)
        return [replace(task, with_its_folder=folder in folders) for task, folder in tasks]

    async def _from_issues(self, sources: Sources) -> list[Task]:
        known = {task.issue: task for task in self.known if task.issue}
        if not (known or sources.label or sources.issues):
            return []
        github = GitHub(self.repository)
        issues = Issues(await github.gh())
        given = await issues.labelled(sources.label) if sources.label else sources.issues
        _refuse_too_many(len(given))
        tasks = []
        for number in dict.fromkeys([*given, *known]):
            before = known.get(number)
            report = self._report(before)
            label = sources.label if number in given or not before else before.label
            if before and ((report and report.merged) or (before.dropped and number not in given)):
                tasks.append(before)
            elif not (dropped := await issues.why_dropped(number, label)):
                tasks.append(await self._open_issue(issues, number, label, before))
            else:  # Its own merge may be what closed it, and then its lane has that to record.
                is_merged = report and report.pr and (await github.pull(report.pr.number)).state == "MERGED"
                tasks.append(
                    replace(before or await issues.task(number, label), dropped=None if is_merged else dropped)
                )
        wanted = {task.name for task in tasks if not task.dropped}
        return [it if it.scopes or it.dropped else await issues.with_order(it, wanted) for it in tasks]

    async def _open_issue(self, issues: Issues, number: int, label: str | None, before: Task | None) -> Task:
        task = await issues.task(number, label)
        if not label or (before and self._has_shipped(before)):
            return task
        if deed := await issues.why_unvouched(number, label):
            why = f"its author, who has no write access, {deed}; read it, and label it anew"
            self.warn(f"issue #{number} is left out: {why}")
            return replace(before or task, dropped=why)
        # As when a backlog's state was lost, and it begins anew.
        return task if self._report(before) else replace(task, outside=await issues.open_pulls(number))

    def _joined(self, found: Sequence[Task]) -> list[Task]:
        names = {task.name for task in found}
        by_name = {task.name: task for task in self.known}
        missing = {task.name: task for task in self.known if task.name not in names}
        by_text = {task.text: task for task in missing.values() if task.file}
        taken = {scope for task in self.known for scope in task.scopes}
        joined, renamed = [], {}
        for task in found:
            if task.name not in by_name and task.file and (same := by_text.pop(task.text, None)):
                by_name[task.name], renamed[same.name] = missing.pop(same.name), task.name
            before = by_name.get(task.name)
            joined.append(self._continued(before, task, taken) if before else _with_new_lane(task, [], taken))
        for task in missing.values():
            is_finished = (report := self._report(task)) and (report.stage == "done" or report.merged)
            joined.append(task if is_finished else replace(task, dropped="its file is gone"))
        spellings = {task.name.casefold(): task.name for task in joined}
        spellings = {old.casefold(): new for old, new in renamed.items()} | spellings
        return [
            replace(task, after=[] if task.dropped else [spellings.get(name.casefold(), name) for name in task.after])
            for task in joined
        ]

    def _continued(self, before: Task, now: Task, taken: set[str]) -> Task:
        if self._report(before) and now.text.split() == before.text.split():  # An editor's tidying is no new task.
            now = replace(now, text=before.text)
        if self._has_shipped(before):
            if now.file and now.text != before.text:
                self.warn(f"{now.file} has changed since its work was shipped; for more work, write another task")
            return replace(
                before,
                name=now.name,
                file=now.file,
                with_its_folder=now.with_its_folder,
                dropped=now.dropped,
                outside=[],
            )
        if self._report(before) and (now.text, now.own.get("base")) != (before.text, before.own.get("base")):
            self.warn(f"task {now.name} has changed, so it starts afresh; its earlier work is kept")
            return _with_new_lane(now, before.scopes, taken)
        return replace(now, scopes=before.scopes)

    def _report(self, task: Task | None) -> Report | None:
        return self.reports.get(task.scope) if task else None

    def _has_shipped(self, task: Task) -> bool:
        report = self._report(task)
        return bool(report and (report.stage == "done" or report.pr or report.merged))


def _with_new_lane(task: Task, earlier: Sequence[str], taken: set[str]) -> Task:
    scopes = (task.name if number == 1 else f"{task.name}~{number}" for number in count(1))
    taken.add(scope := next(scope for scope in scopes if scope not in taken))
    return replace(task, scopes=[*earlier, scope])


def _refuse_too_many(tasks: int) -> None:
    if tasks > MAX_TASKS:
        raise BadCall(f"a backlog can have {MAX_TASKS:,} tasks, and these are {tasks:,}; split them among several runs")


def _shown(path: Path) -> str:
    return path.resolve().name + "/" * path.is_dir()
