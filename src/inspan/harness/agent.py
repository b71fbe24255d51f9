"""What the adapters of agent CLIs share: the worker's identity, its refusals, its prompt and its permission flags."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from inspan.core.model.budget import Budget, Usage
from inspan.core.model.errors import BadCall
from inspan.core.model.job import Job
from inspan.core.model.session import Session
from inspan.core.model.worker import Brief, Invocation, Native, Reader
from inspan.harness import footprints
from inspan.harness.appendix import appendix, as_no_command
from inspan.harness.busy import busy_script
from inspan.harness.prices import Tokens
from inspan.harness.reader import Json, JsonReader
from inspan.harness.sessions import entries_since

_LONG_PROMPT = "inspan-request.md"


@dataclass(frozen=True)
class AgentCli(ABC):
    """A worker that runs an agent CLI. A subclass sets `program` and writes `argv` and `reader`."""

    model: str | None = None
    """By default, the one in the CLI's own settings."""
    args: Sequence[str] = ()
    """More flags for the CLI."""

    program: ClassVar[str]
    """The executable, and the name that `--worker` takes."""
    tested_version: ClassVar[str | None] = None
    """What `inspan doctor` compares the installed version with."""
    enforces_read: ClassVar[bool] = False
    """Whether `argv` really stops writes in a read-only job. If not, such a job is refused."""
    caps_turns: ClassVar[bool] = False
    """Whether `argv` passes on `job.max_turns`. If not, a job that sets it is refused."""
    interactive: ClassVar[bool] = False
    """Whether `argv` and `env` open the CLI's own interface for a brief that is `by_hand`."""
    _max_prompt_chars: ClassVar[int | None] = None
    """A longer prompt goes in a file that the agent is told to read."""
    _write_flags: ClassVar[Mapping[tuple[str, ...], Sequence[str]]] = {}
    """Each permission flag's spellings, and what a job with write access gets unless `args` has one of them."""

    def __post_init__(self) -> None:
        kind = type(self).__name__
        if self.model is not None and not (_is_word(self.model) and self.model[:1] not in ("", "-")):
            raise BadCall(f"{kind} takes a model's name or None, not {self.model!r}; flags go in `args`")
        if not isinstance(self.args, list | tuple) or not all(map(_is_word, self.args)):
            raise BadCall(f'{kind} takes `args` as a list of text, such as ["--flag", "value"], not {self.args!r}')
        object.__setattr__(self, "args", tuple(self.args))

    @abstractmethod
    def argv(self, brief: Brief) -> list[str]:
        """The command line. The prompt arrives on stdin."""

    @abstractmethod
    def reader(self, fork: Native | None) -> Reader: ...

    def env(self, brief: Brief) -> dict[str, str]:
        """Variables to add to the environment."""
        return {}

    def recall(self, session: Native, since: float, env: Mapping[str, str]) -> Reader:
        """A reader of what was said and spent in that session since a person took it over."""
        reader, files = self.reader(session), self._session_files(session["id"], env)
        for entry in entries_since(files, since):
            reader.feed(json.dumps(self._as_event(entry)).encode(), "stdout")
        if files and isinstance(reader, JsonReader) and not reader.usage.tokens:
            reader.usage = Usage(cost=0.0)
        return reader

    def payer(self, env: Mapping[str, str]) -> str | None:
        """Which credential pays in that environment, as a phrase that holds no secret. None if it is not known."""
        return None

    def knows_price(self) -> bool:
        """Whether launches will have a cost. Override it for a CLI that states its own."""
        return Tokens().cost(self.model) is not None

    def options(self, brief: Brief) -> list[str]:
        """`--model`, `args`, and the default permissions. A read-only job gets no permission flag from either."""
        model = ["--model", self.model] if self.model else []
        if brief.job.access == "read":
            return model + _without(self.args, {flag for flags in self._write_flags for flag in flags})
        given = {_flag(word) for word in self.args}
        defaults = [words for flags, words in self._write_flags.items() if given.isdisjoint(flags)]
        return [*model, *self.args, *(word for words in defaults for word in words)]

    def folders(self, brief: Brief) -> list[Path]:
        """What the agent must be able to reach, besides its work directory."""
        return brief.folders

    @property
    def name(self) -> str:
        return f"{self.program}:{self.model}" if self.model else self.program

    @property
    def footprint(self) -> str | None:
        """Names what it needs inside a sandbox. A CLI whose needs inspan does not know is not confined unasked."""
        return self.name if self.program in footprints.KNOWN else None

    @property
    def identity(self) -> object:
        return [self.program, self.model, list(self.args)]

    def refusal(self, job: Job, budget: Budget) -> str | None:
        if job.access == "read" and not self.enforces_read:
            return f"{self.program} has no mode that stops writes; choose another worker for a read-only job"
        if job.max_turns is not None and not self.caps_turns:
            return f"{self.program} has no turn cap; drop the cap and rely on `timeout`, or choose another worker"
        if budget.cost is not None and not self.knows_price():
            return (
                f"the price of {self.model or 'its default model'} is unknown, so a cost limit cannot hold; "
                f"name a model with a public price, as in {self.program}:MODEL, or limit tokens instead"
            )
        return None

    def can_fork(self, session: Session, workdir: Path) -> bool:
        native = session["native"]
        ours = str(session["worker"]).partition(":")[0] == self.program
        # The id becomes a word of the command line, and a session may have been stored and edited by anyone.
        return ours and isinstance(native, dict) and _is_word(native.get("id")) and native["id"][:1].isalnum()

    def invoke(self, brief: Brief) -> Invocation:
        files, notes = self._launch_files(brief) | busy_script(self, self.model), appendix(brief)
        prompt = self._quote(f"{brief.prompt}\n\n{notes}")
        if self._max_prompt_chars is not None and len(prompt) > self._max_prompt_chars:
            path = brief.folder.inputs / _LONG_PROMPT
            files[str(path.relative_to(brief.folder.path))] = brief.prompt
            prompt = self._quote(
                f"The request is too long to show here. Read it in {path} and carry it out.\n\n{notes}"
            )
        return Invocation(self.argv(brief), prompt, env=self.env(brief), files=files)

    def _has_flag(self, *flags: str) -> bool:
        return any(_flag(word) in flags for word in self.args)

    def _launch_files(self, brief: Brief) -> dict[str, str]:
        """Name and text of files to write in the launch's folder."""
        return {}

    def _session_files(self, session: str, env: Mapping[str, str]) -> list[Path]:
        """With none, the cost of a person's time in it is unknown."""
        return []

    def _as_event(self, entry: Json) -> Json:
        """A line of those files, as its reader takes it."""
        return entry

    def _quote(self, prompt: str) -> str:
        """The prompt in a form that the CLI passes to the model and does not act on itself."""
        return as_no_command(prompt, "/", "!")


def _is_word(word: object) -> bool:
    return isinstance(word, str) and "\0" not in word


def _flag(word: str) -> str | None:
    """The flag in `--flag`, `--flag=value` or `-fvalue`."""
    if word.startswith("--"):
        return word.partition("=")[0]
    return word[:2] if word.startswith("-") else None


def _without(args: Sequence[str], flags: Collection[str]) -> list[str]:
    """`args` less those flags and their values."""
    kept, current = [], None
    for word in args:
        current = _flag(word) or current
        if current not in flags:
            kept.append(word)
    return kept
