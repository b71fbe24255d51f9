"""Work that may be refused is done in a private copy, and reaches the user's folder only when it is accepted."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from inspan import BadCall, Completed, Fail, InspanError, Job, JobFailed, Outcome, PastLaunch, Reject, Result, Run
from inspan._threads import in_thread
from inspan.workspace import applying, in_place, litter
from inspan.workspace.applying import Conflict
from inspan.workspace.checkouts.redirection import keeping_the_hook
from inspan.workspace.copies import Copy, top_of
from inspan.workspace.diff import Diff, printable, some_of
from inspan.workspace.entries import Change, Changes, joined, opposite
from inspan.workspace.objects import Objects
from inspan.workspace.restore import take_back
from inspan.workspace.swap import InTheWay
from inspan.workspace.work import Record, Work

_TIMEOUT = 1800
_MAX_RERUNS = 3
"""A user may never stop typing."""


class Aside:
    """What the job `name` does to a copy of `folder`. Use it with `async with`. Every call is safe to replay."""

    def __init__(self, run: Run, name: str, folder: Path | None = None) -> None:
        self._run, self._name = run, name
        self._work = Work(run, name, folder)
        self._snapshots = self._work.snapshots
        self.env: dict[str, str] = {}
        self._reverted: list[str] = []
        self._over: Record | None = None
        """The work that a reader is to see."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        with suppress(InspanError):  # The copy then stays claimed, with the edits in it.
            await self._collect()
        if (copy := self._claimed) and not (self._work.record.begun or self._run.dry_run):
            copy.release()

    @property
    def path(self) -> Path:
        """The folder in the copy."""
        return self._copy.path if self._copy else self._snapshots.folder

    @property
    def notice(self) -> str:
        """What an agent is told of the copy."""
        return (
            f"You are working in {self.path}, a private copy of {self._snapshots.folder}. Take any path in that folder "
            "to mean the same one in the copy, and leave the original alone. Only the files that you leave count, "
            "whether you commit them or not. Changes to ignored files, such as installed packages, are dropped, and "
            "your work is checked without them."
        )

    def inward(self, text: str) -> str:
        """With the user's paths spelt as the copy's."""
        return self._copy.inward(text) if self._copy else text

    @property
    def launches(self) -> list[PastLaunch]:
        """Those that the diff is of."""
        return self._work.launches[self._work.record.first :]

    @property
    def in_folder(self) -> list[str]:
        """The files of the diff that the user's folder has."""
        record = self._work.record
        return record.undone["kept"] if record.undone else self._snapshots._diff(record.landed).paths

    @property
    def reverified(self) -> str | None:
        """What `apply`'s command printed when it last passed. None if it never had to run."""
        return self._work.record.reverified

    @property
    def unverified(self) -> list[str]:
        """Files that the user had changed yet again when the edits were applied, and that no command has seen."""
        return [] if self._work.record.pending else self._work.record.unverified

    def at_home(self, text: str) -> str:
        """With the copy's paths spelt as the user's."""
        return self._copy.outward(text) if self._copy else text

    async def do(self, job: Job) -> Result:
        """`run.do(job)` in the copy. Each launch, and each check, finds the edits so far and no other change."""

        async def prepare(own: Callable[[], object] | None) -> None:
            await self._collect()
            await self._begin(afresh=[it.outcome for it in self._work.launches[-1:]] == [Outcome.ACCEPTED])
            await _call(own)

        async def prepare_again() -> None:
            if self._work.record.ended and self._work.record.pending:  # A person has taken up the work that failed.
                self._work.save(ended=False)
            await prepare(job.prepare_again)

        async def check(result: Result) -> None:
            is_as_left = bool(self._work.to_take)
            await self._collect()
            if fault := self._fault():
                raise Reject(fault)
            laid_out, _ = await self._lay_out()
            if is_as_left and (dropped := await self._work.in_thread(self._dropped, laid_out)):
                self._run.say(f"its changes to these are not kept, as they are ignored or outside: {some_of(dropped)}")
            return await _call(job.check, replace(result, workdir=self.path))  # type: ignore[no-any-return]

        if job.name != self._name:
            raise BadCall(f"this Aside is for the job {self._name!r}, not {job.name!r}; make one for each job")
        first = partial(prepare, job.prepare)
        return await self._run.do(
            replace(job, prepare=first, prepare_again=prepare_again, check=job.check and check, stand_in=self)
        )

    async def exec(
        self, command: str, *, name: str | None = None, only: Collection[str] | None = None,
        _prepare: Callable[[Copy], None] | None = None,
    ) -> Completed:  # fmt: skip
        """`run.exec` on the edits, or on those of the files in `only`.

        If it passes on all of them, what it made of the edited files joins the edits, as from a formatter.
        """

        async def ran(*_: object) -> tuple[int | None, str]:
            await self._collect()
            before, copy = await self._lay_out(only)
            await _call(_prepare, copy)
            done = await self._execute(command, copy)
            if done.ok and only is None:
                edits, changed = self._work.record.pending, await self._work.in_thread(self._since, before, copy)
                rewritten = {path: it for path, it in changed.items() if path in edits and _is_rewrite(it)}
                self._work.save(pending=joined(edits, rewritten))
            return done.code, done.output

        terms = command, None if only is None else sorted(only)
        code, output = await (ran() if name is None else self._run.step(name, ran, *terms))
        return Completed(code, output, command, _TIMEOUT)

    async def read(self, job: Job) -> Result:
        """As `read_only`, for a job that is to see the edits."""

        async def prepare() -> None:
            await self._collect()
            await self._lay_out()
            await _call(job.prepare)

        if _is_held_to_reading(self._run, job):
            return await self._run.do(replace(job, access="read", prepare=prepare, stand_in=self))
        return await _read_a_copy(self._run, job, self._work.record)

    async def diff(self) -> Diff:
        """Of the launches that have ended."""
        await self._collect()
        return self._snapshots._diff(joined(self._work.record.landed, self._work.record.pending))

    async def apply(self, *, reverify: str | None = None) -> list[str]:
        """Bring the edits into the folder, all or none, and return their paths. Raises `Conflict`.

        If the folder has changed since the work began, `reverify` must first pass on the two merged.
        """
        await self._collect()
        work, record = self._work, self._work.record
        if fault := self._fault():
            raise Fail(fault, next=self._run.command("resume", "--redo", self._run.prefix + self._name))
        if record.pending:
            if self._run.dry_run:
                await self._run.step(f"{self._name}/apply", lambda: None)  # A dry run lists it, and stops here.
            try:
                if reverify and not work.receipt("applied").exists():
                    work.save(unverified=await self._catch_up(reverify))
                landed, news = await work.in_thread(self._apply)
            except InTheWay as obstacles:
                raise await self._conflict(printable(obstacles.args)) from None
            if news:
                self._run.say(news)
            work.save(landed=joined(record.landed, landed), pending={}, base=None, ended=True)
        return self.in_folder

    async def discard(self) -> str | None:
        """Give the edits up. Returns the patch that holds them, if there were any."""
        work = self._work
        if work.record.pending and not self._run.dry_run:
            await work.in_thread(applying.recover, self._snapshots)
            if work.receipt("applied").exists():  # A kill came just after it.
                await self.apply()
                return None
        await self._collect()
        diff = self._snapshots._diff(work.record.pending)
        if work.record.undone:  # By release 0.1.0.
            return work.record.undone["patch"]  # type: ignore[no-any-return]
        patch = self._snapshots.store / "discarded" / work.receipt("discarded").with_suffix(".patch").name
        if not (self._run.dry_run or work.record.ended):
            if diff:
                await work.in_thread(diff.save, patch)
            work.save(ended=True)
        return str(patch) if diff else None

    @property
    def _copy(self) -> Copy | None:
        last = self._work.record.copy
        return Copy(self._snapshots.folder, Path(last[0]), last[1]) if last else None

    @property
    def _claimed(self) -> Copy | None:
        return copy if (copy := self._copy) and copy.belongs_to(self._work.file) else None

    async def _execute(self, command: str, copy: Copy) -> Completed:
        script = keeping_the_hook(copy.inward(command))
        done = await self._run.exec(script, workdir=copy.path, env=self.env, timeout=_TIMEOUT)
        return Completed(done.code, done.output, command, _TIMEOUT)

    async def _catch_up(self, command: str) -> list[str]:
        """Require the command to pass on the edits merged with the user's present files. Returns those still newer.

        The edits stay as they are: the user may take their changes back, and a formatter must not rewrite those.
        """
        work, seen, reruns = self._work, self._work.record.base, 0
        while True:
            copy = await self._refresh()
            now, newer = await work.in_thread(self._users_changes, seen, copy)
            if not newer or reruns == _MAX_RERUNS:
                return newer
            if (reruns := reruns + 1) == 1:  # Only once, as this line may go to a log in the folder.
                self._run.say(f"verifying again, with your changes to {some_of(newer)}")
            edits = await work.in_thread(applying.rebased, self._snapshots, work.record.pending, copy.path)
            await work.in_thread(self._put_edits, copy, None, Record(base=now, pending=edits))
            if not (done := await self._execute(command, copy)).ok:
                raise await self._conflict(newer, done)
            work.save(reverified=done.output)
            seen = now

    def _users_changes(self, seen: str | None, copy: Copy) -> tuple[str, list[str]]:
        """The snapshot of a fresh copy, and the files in which it differs from the snapshot `seen`."""
        now, folder = self._take(copy), self._snapshots.folder
        changes = self._between(seen, now)
        return now, printable(it for it in changes if changes[it].of_file and not in_place.is_own_output(folder / it))

    async def _conflict(self, paths: list[str], failed: Completed | None = None) -> Conflict:
        kept = await self._work.in_thread(self._work.keep, self._work.record.pending)
        if failed:
            message = (
                f"nothing was applied, because the edits fail together with your changes to: {some_of(paths)}. "
                f"Yours are as you left them, and the worker's versions are in {kept}. Finish your changes, or set "
                f"them aside, and resume\n{self.at_home(failed.failure or '')}"
            )
        else:
            message = (
                f"nothing was applied, because you changed what the worker changed in: {some_of(paths)}. "
                f"Yours are as you left them, and its versions are in {kept}. Merge those by hand, or set "
                "your change to those lines aside and resume"
            )
        return Conflict(message, paths, kept, self._run.command("resume"), failed)

    def _apply(self) -> tuple[Changes, str | None]:
        """Also returns what the user should know."""
        copy = self._copy
        assert copy
        with self._snapshots._locked(), Objects(self._snapshots._git_dir) as objects:
            changes = copy.spelt_for_home(self._work.record.pending, objects)
            wiped = applying.wiped(self._snapshots.folder, objects, changes)
        kept = wiped and self._work.keep(opposite(wiped))  # First, so that no kill comes between.
        news = f"the work replaced what no commit has of {some_of(printable(wiped))}; your versions are in {kept}"
        landed = applying.apply(self._snapshots, changes, self._work.receipt("applied"), merging=True)
        return landed, news if kept else None

    def _dropped(self, laid_out: str) -> list[str]:
        others = {path for path in self._reverted if not litter.is_planted(path)} - self._work.record.pending.keys()
        return printable(others and others - self._snapshots._changes(None, laid_out).keys())

    def _fault(self) -> str | None:
        if self._work.to_take:
            return "the copy that it worked in was deleted, and its edits with it"
        unheld = printable(path for path, change in self._work.record.pending.items() if not change.held)
        return f"a file that is unreadable or over 512 MiB cannot be changed: {some_of(unheld)}" if unheld else None

    async def _begin(self, *, afresh: bool) -> None:
        count = len(self._work.launches)
        if afresh or self._work.record.ended:
            self._work.record = Record(count)
        before, _ = await self._lay_out()
        self._work.save(begun=(before, count))

    async def _collect(self) -> None:
        """Take the changes of a launch that has ended."""
        work = self._work
        if not (before := work.to_take):
            return
        if not work.record.copy:  # Release 0.1.0 began it.
            await work.in_thread(in_place.end, work)
        elif copy := self._claimed:
            changes = await work.in_thread(self._since, before, copy)
            planted = {path: it for path, it in changes.items() if litter.is_planted(path) and not it.old}
            if files := self._snapshots._diff(planted).paths:
                kept = await work.in_thread(work.keep, planted)
                self._run.say(f"settings that the sandbox renamed are left out: {some_of(files)}; they are in {kept}")
            edits = {path: change for path, change in changes.items() if path not in planted}
            work.save(begun=None, pending=joined(work.record.pending, edits))

    def _since(self, before: str, copy: Copy) -> Changes:
        return self._between(before, self._take(copy))

    def _between(self, before: str | None, after: str) -> Changes:
        changes = self._snapshots._changes(before, after)
        with Objects(self._snapshots._git_dir) as objects:
            return litter.without_caches(changes, objects)

    def _take(self, copy: Copy) -> str:
        copy.make_whole()
        return self._snapshots._take(copy.path, f"{copy.number}.status")

    async def _lay_out(self, only: Collection[str] | None = None) -> tuple[str, Copy]:
        """Give a copy the files that the work began on, with its edits, and the user's ignored files as they are."""
        copy = await self._refresh()
        return await self._work.in_thread(self._put_edits, copy, only, self._over), copy

    async def _refresh(self) -> Copy:
        copy = await self._work.in_thread(self._claim)
        with self._run.working:
            self.env, self._reverted = await copy.refresh(self._snapshots._outside)
        return copy

    def _claim(self) -> Copy:
        work, folder = self._work, self._snapshots.folder
        applying.recover(self._snapshots)
        work.save()
        with self._snapshots._locked():
            copy = Copy.claim(folder, top_of(folder), work.file)
        work.save(copy=(str(copy.top), copy.number))
        return copy

    def _put_edits(self, copy: Copy, only: Collection[str] | None, over: Record | None) -> str:
        record, now = over or self._work.record, self._take(copy)
        if not (record.base or over):
            self._work.save(base=now)
        edits = record.pending
        if only is not None:
            named = {path for path in edits if printable([path])[0] in only}
            above = {str(parent) for path in named for parent in Path(path).parents}
            edits = {path: change for path, change in edits.items() if path in named or path in above}
        # After an upgrade or an apply, some of the edits are in the user's folder, and so in the base.
        left_out = {} if only is None else {path: it for path, it in record.landed.items() if path not in only}
        wanted = joined(self._snapshots._changes(now, record.base or now), edits | opposite(left_out))
        if not wanted:
            return now
        with Objects(self._snapshots._git_dir) as objects, self._snapshots._locked():
            take_back(copy.path, objects, opposite(wanted))
        return self._take(copy)


async def read_only(run: Run, job: Job) -> Result:
    """`run.do(job)` with read access. A worker that cannot be held to that gets a copy; if it writes, raises `Fail`."""
    if _is_held_to_reading(run, job):
        return await run.do(replace(job, access="read"))
    return await _read_a_copy(run, job, None)


def _is_held_to_reading(run: Run, job: Job) -> bool:
    worker = job.worker or run.worker
    return worker.enforces_read or run.confines(worker)


async def _read_a_copy(run: Run, job: Job, over: Record | None) -> Result:
    async def complaint() -> str | None:
        diff = await aside.diff()
        return f"read-only work changed files, in a copy that is dropped: {some_of(diff.paths)}" if diff else None

    async def prepare() -> None:
        await aside._begin(afresh=True)
        await _call(job.prepare)

    async def check(result: Result) -> None:
        if reason := await complaint():
            raise Reject(reason, final=True)
        return await _call(job.check, result)  # type: ignore[no-any-return]

    async with Aside(run, job.name, job.workdir) as aside:
        aside._over = over
        try:
            return await run.do(replace(job, access="read", prepare=prepare, check=check, stand_in=aside))
        except JobFailed:
            if reason := await complaint():
                raise Fail(reason, next=run.command("resume", "--redo", run.prefix + job.name)) from None
            raise


def _is_rewrite(change: Change) -> bool:
    return change.held and all(entry and not entry.is_dir for entry in change)


async def _call(hook: Any, *args: object) -> Any:
    """Call a job's own hook, sync or async, without blocking other jobs."""
    value = hook and await in_thread(hook, *args)
    return await value if inspect.isawaitable(value) else value
