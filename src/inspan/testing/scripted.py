"""A worker that does what a test tells it to, as a real process that goes through the real file protocol."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Literal, TypeAlias

from inspan.core.model.budget import Budget, Usage
from inspan.core.model.errors import BadCall
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.job import Job
from inspan.core.model.session import Session
from inspan.core.model.worker import Brief, Event, Invocation, Native, Report
from inspan.harness.reader import Json, JsonReader
from inspan.testing import _actor

_ENDINGS = {
    None: Report("ok"),
    "outage": Report("outage", reason="scripted outage"),
    "limit": Report("blocked", reason="scripted usage limit"),
    "login": Report("blocked", reason="scripted: not logged in", fix="scripted login"),
    "cap": Report("capped", reason="scripted turn cap", cap="turns"),
}
_FAILURES = ("crash", "hang", *filter(None, _ENDINGS))


@dataclass(frozen=True)
class Act:
    """What one launch does, in this order: writes, speaks, spends, waits if it is held, and ends."""

    text: str = "Done."
    """The final message. For a job with `returns`, its JSON."""
    _: KW_ONLY
    files: Mapping[str, str] = field(default_factory=dict)
    """Name and text of files to write in the output folder."""
    edits: Mapping[str, str] = field(default_factory=dict)
    """The same, in the work directory."""
    problem: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    hold: bool = False
    """Wait for `ScriptedWorker.release`."""
    fail: Literal["crash", "hang", "outage", "limit", "login", "cap"] | None = None
    resets_at: float | None = None
    """When a `limit` ends, in seconds since the epoch."""

    def __post_init__(self) -> None:
        if self.fail is not None and self.fail not in _FAILURES:
            raise BadCall(f"an Act can fail with {', '.join(_FAILURES)}; not {self.fail!r}")
        if not all(isinstance(text, str) for text in (self.text, *self.files.values(), *self.edits.values())):
            raise BadCall("an Act's message and files must be text; for a value, use json.dumps")


Acts: TypeAlias = Act | str | Sequence[Act | str]


@dataclass(frozen=True)
class Launched:
    """One line of the log that the worker's processes keep."""

    job: str
    attempt: int
    launch: str
    folder: Path
    pid: int

    @property
    def prompt(self) -> str:
        return LaunchFolder(self.folder).prompt.read_bytes().decode()


class ScriptedWorker:
    """Plays `script`, which maps a job's name, or a pattern such as `draft/*`, to what its launches do.

    A list gives one act to each launch of a job, and its last act repeats. Text stands for `Act(text)`. The script and
    the log are kept in `folder`, so other processes get the same worker from `--worker` and this one's `name`.
    """

    enforces_read = True

    def __init__(self, folder: str | os.PathLike[str] | None, script: Mapping[str, Acts] | None = None) -> None:
        if not folder:
            raise BadCall("the scripted worker needs the folder of its script, as in scripted:FOLDER")
        self._folder = Path(folder).absolute()
        if script is not None:
            self.play(script)

    def play(self, script: Mapping[str, Acts]) -> None:
        """Use another script from the next launch on. The log stays, and so does each job's place in a list."""
        jobs = {name: _as_json(name, acts) for name, acts in script.items()}
        self._folder.mkdir(parents=True, exist_ok=True)
        for log in ("launches.jsonl", "released.jsonl"):
            (self._folder / log).touch()
        otherwise = Act(problem=f"the script has nothing for this job, only for {list(script)}")
        draft = self._folder / "script.new"
        draft.write_text(json.dumps({"version": 1, "jobs": jobs, "otherwise": vars(otherwise)}, default=dict))
        draft.replace(self._folder / "script.json")

    @property
    def launches(self) -> list[Launched]:
        """Every launch that really started, in order."""
        entries = map(json.loads, (self._folder / "launches.jsonl").read_text().split("\n")[:-1])
        return [Launched(**entry | {"folder": Path(entry["folder"])}) for entry in entries]

    @property
    def launched(self) -> list[str]:
        """The job of each launch."""
        return [launch.job for launch in self.launches]

    def wait_for(self, job: str = "*", count: int = 1, *, timeout: float = 120) -> list[Launched]:
        """Block until that many launches of a job or pattern have started, and return all that have."""
        deadline = time.monotonic() + timeout
        while len(found := [launch for launch in self.launches if _actor.matches(launch.job, job)]) < count:
            if time.monotonic() > deadline:
                raise TimeoutError(f"{job!r} had {len(found)} of {count} launches; all launches: {self.launched}")
            time.sleep(0.02)
        return found

    def release(self, job: str = "*") -> None:
        """Let the held launches of a job or pattern go on, now and later."""
        with (self._folder / "released.jsonl").open("a") as released:
            released.write(json.dumps(job) + "\n")

    def close(self) -> None:
        """Make every launch that still waits or hangs exit. Launches outlive their controller, and so a failed test."""
        (self._folder / "script.json").unlink(missing_ok=True)

    @property
    def name(self) -> str:
        return f"scripted:{self._folder}"

    @property
    def identity(self) -> object:
        return self.name

    def refusal(self, job: Job, budget: Budget) -> str | None:
        if not (self._folder / "script.json").is_file():
            return f"{self._folder} has no script; make one with ScriptedWorker(folder, script)"
        return None

    def can_fork(self, session: Session, workdir: Path) -> bool:
        return False

    def invoke(self, brief: Brief) -> Invocation:
        return Invocation([sys.executable, "-I", "-S", _actor.__file__, str(self._folder)], brief.prompt)

    def reader(self, fork: Native | None) -> JsonReader:
        return _Reader()


def _as_json(job: str, acts: Acts) -> list[Json]:
    listed = acts if isinstance(acts, list | tuple) else [acts]
    if not listed or not all(isinstance(act, Act | str) for act in listed):
        raise BadCall(f"the script for {job!r} must be an Act, text, or a list of them, not {acts!r}")
    return [vars(Act(act) if isinstance(act, str) else act) for act in listed]


class _Reader(JsonReader):
    def on_event(self, event: Json) -> Iterable[Event]:
        if "end" in event:
            self.ending = replace(_ENDINGS[event["end"]], resets_at=event["resets_at"])
        else:
            yield self.say(event.pop("text"))
            self.usage = Usage(**event, turns=1, context_tokens=event["input_tokens"])
            yield Event("usage", usage=self.usage)
