"""The workflow's own commands, such as a test suite. Each runs under a keeper, so none outlives its run."""

from __future__ import annotations

import asyncio
import os
import shlex
import shutil
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path

from inspan._threads import to_the_end
from inspan.core.activity import Activity
from inspan.core.model.errors import BadCall, Blocker, Reject, SetupFailed, storage_errors
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.result import Result
from inspan.core.model.text import as_footnotes, excerpt
from inspan.core.reporter import Reporter
from inspan.core.seams.launcher import Exit, Launcher, Process, place_of
from inspan.core.seams.site import Site

OUTPUT_CHARS = 20_000
_FOLDER = "commands"
_TRIES_ON_HOSTS = 3

current: ContextVar[Commands] = ContextVar("inspan_commands")
"""Set by each call of a run, so that `shell` finds that run."""


@dataclass(frozen=True, slots=True)
class Completed:
    """A command that has ended, with all that it started."""

    code: int | None
    """The exit code, negative for a signal; None if it ran past its timeout."""
    output: str
    """stdout and stderr as one text. The middle of a long one is left out."""
    _script: str = field(repr=False)
    _timeout: float | None = field(repr=False)

    @property
    def ok(self) -> bool:
        return self.code == 0

    @property
    def failure(self) -> str | None:
        """A reason for `Reject`: the command and how it ended, and below that its output. None if it is `ok`."""
        if self.ok:
            return None
        ending = f"ran past {self._timeout:g} seconds" if self.code is None else f"exited with {self.code}"
        return f"`{self._script}` {ending}\n{self.output}".rstrip()


def shell(command: str | Sequence[str], timeout: float | None = 1800) -> Callable[[Result], Awaitable[None]]:
    """A check that runs `command` in the job's directory, and rejects with its output unless it exits 0.

    Text is run by `sh`; a list is a program and its arguments. `INSPAN_IN` and `INSPAN_OUT` are the candidate's.
    """
    script = script_of(command)

    async def check(result: Result) -> None:
        if (commands := current.get(None)) is None:
            raise BadCall("shell(...) works only as a job's check, or inside one; elsewhere use run.exec(...)")
        launch = LaunchFolder.of(commands.site.folder, result.launch)
        env = {**result._env(), "INSPAN_IN": str(launch.inputs), "INSPAN_OUT": str(launch.outputs)}
        ending = await commands.activity.call(commands.run, script, result.workdir, timeout, env, [launch.outputs])
        if failure := Completed(*ending, script, timeout).failure:
            raise Reject(failure)

    return check


@dataclass
class Commands:
    launcher: Launcher
    site: Site
    activity: Activity
    tie_locks: Callable[[Path], None]
    reporter: Reporter

    async def run(
        self, script: str, workdir: Path, timeout: float | None, env: Mapping[str, str], opened: Sequence[Path] | None
    ) -> tuple[int | None, str]:
        """Its exit code and its output. If it is confined, it may also write in `opened`; None keeps it outside."""
        if not all(isinstance(word, str) and "\0" not in word for word in (*env, *env.values())):
            raise BadCall("a command's environment must be text, with no NUL character")
        await self.activity.before("command", script, "it has no name, so it runs on every pass")
        allowed = None if opened is None else self.site.policy_for(None, workdir)
        if isinstance(allowed, Blocker):
            await self.activity.suspend(allowed)
        policy = allowed and allowed.widened(write=[workdir, *(opened or ())], read=[self.site.folder / "launches"])
        with self.activity.working():
            # A check's command needs the candidate's files, which are here.
            source = await self.site.source_of(workdir) if opened == () else None
        if isinstance(for_setup := self.site.setup_policy(source), Blocker):
            await self.activity.suspend(for_setup)
        process = Process(argv_of(script), env, workdir, timeout, None, policy, None, source, for_setup, True)
        for _ in range(_TRIES_ON_HOSTS if source else 1):
            exit, output = await self._launch(process)
            if exit.end not in ("lost", "unstarted"):  # The second, if its host was lost as it took the command.
                break
        self.reporter.warn_once("", exit.warnings)
        if exit.end == "unprepared":
            raise SetupFailed(exit.detail + as_footnotes(exit.warnings))
        if exit.end not in ("exited", "timeout"):
            message = f"`{script}` could not finish: {exit.detail or 'its keeper was told to stop'}"
            resume = self.reporter.resume
            await self.activity.suspend(Blocker("blocked", message, f"{exit.fix} && {resume}" if exit.fix else resume))
        return exit.code, output if exit.code == 0 else output + as_footnotes(exit.warnings)

    async def end_leftovers(self) -> None:
        """End the commands that a killed controller left running."""
        with storage_errors():
            endings = []
            for folder in leftovers(self.site.folder):
                launcher = self.site.launcher if folder.source.exists() else self.launcher
                endings.append(_end(launcher, folder, asyncio.create_task(launcher.adopt(folder))))
            await asyncio.gather(*endings)

    async def _launch(self, process: Process) -> tuple[Exit, str]:
        launcher = self.site.launcher if process.source else self.launcher
        folder = LaunchFolder(self.site.folder / _FOLDER / os.urandom(8).hex())
        with self.activity.working(), storage_errors():
            folder.path.mkdir(parents=True)
            folder.prompt.touch()
            if process.source:
                folder.place.write_text(place_of(launcher, self.site.folder))
            self.tie_locks(folder.path)
            process = replace(process, env={**process.env, "INSPAN_LAUNCH": folder.id})
            running = asyncio.create_task(launcher.start(folder, process))
            try:
                return await asyncio.shield(running), output_of(folder)
            finally:
                await to_the_end(asyncio.create_task(_end(launcher, folder, running)))


def leftovers(run_folder: Path) -> list[LaunchFolder]:
    """Between passes, the commands that may still be running."""
    return [LaunchFolder(path) for path in (run_folder / _FOLDER).glob("*")]


async def _end(launcher: Launcher, folder: LaunchFolder, running: asyncio.Task[Exit]) -> None:
    """If its launcher fails, it may still be running, and its folder stays for the next pass."""
    if not running.done():
        await launcher.stop(folder)
    await running
    shutil.rmtree(folder.path, ignore_errors=True)


def argv_of(script: str) -> list[str]:
    return ["/bin/sh", "-c", f"exec 2>&1; {script}"]


def output_of(folder: LaunchFolder) -> str:
    """The shell reports a syntax error before it has joined the two streams."""
    return excerpt(folder.stdout, OUTPUT_CHARS) + excerpt(folder.stderr, OUTPUT_CHARS)


def script_of(command: str | Sequence[str]) -> str:
    script = command if isinstance(command, str) else shlex.join(map(os.fspath, command))
    if not script.strip() or "\0" in script:
        raise BadCall(f"{command!r} is not a command; give one such as 'pytest -q'")
    return script
