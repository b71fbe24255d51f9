"""What the person who starts the server lets an agent do, apart from spending."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from inspan import BadCall, runs
from inspan.lane.spec import REACH, Until
from inspan.runs.shipped import descriptor_of

_FILE_AND_FUNCTION = re.compile(r"([^\0]+\.py)(?::(\w+))?")
_INSPAN = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Preset:
    """What the person's flags and settings give each run of one kind."""

    options: runs.Options
    """Its limits are each run's own, within the server's ceilings."""
    arguments: Mapping[str, Any]
    """By the names of the command's parameters."""

    def verify_with(self, asked: str | None) -> str | None:
        """If the person has set one, it is the only command that may prove the work."""
        verify: str | None = self.arguments.get("verify")
        if verify is not None and asked not in (None, verify):
            raise BadCall(f"the person has set the verify command to {verify!r}; leave `verify` out")
        return verify or asked

    def for_workflow(self, args: Mapping[str, Any]) -> Preset:
        """Any argument that holds text may be a command of the agent's own."""
        has_text = any(isinstance(value, str | list | dict) for value in args.values())
        confined = has_text or self.options.sandbox is not False
        return replace(self, options=replace(self.options, confine_commands=confined))

    def given(self, verify: str | None) -> Preset:
        """For a run with that command. One of the agent's own is confined, even with the sandbox turned off."""
        is_agents = verify is not None and self.arguments.get("verify") is None
        return replace(self, options=replace(self.options, confine_commands=True)) if is_agents else self


@dataclass(frozen=True)
class Policy:
    project: Path
    """The folder that the server was started in. Only its runs can be seen or changed."""
    options: runs.Options
    """The ceilings."""
    until: Until
    presets: Mapping[str, Preset]
    """For `run`, `audit`, `lane` and `backlog`."""
    workflows: bool
    store: Path | None

    def owns(self, run: runs.StoredRun) -> bool:
        return Path(run.settings.cwd).is_relative_to(self.project)

    def find(self, name: str) -> runs.StoredRun:
        run = runs.find(name)
        if not self.owns(run):
            raise BadCall(f"run {run.ref} was started outside {self.project}, and this server serves only that folder")
        return run

    def workflow(self, flow: str) -> str:
        """The address of a workflow file in the project. No module: the shipped ones take authority as an argument."""
        parts = _FILE_AND_FUNCTION.fullmatch(flow)
        if not parts or not (path := Path(os.path.realpath(self.project / parts[1]))).is_relative_to(self.project):
            raise BadCall(f"a workflow must be FILE.py or FILE.py:FUNCTION, with the file inside {self.project}")
        if "site-packages" in path.relative_to(self.project).parts or path.is_relative_to(_INSPAN):
            raise BadCall(f"{path} is part of an installed package, not a workflow of this project")
        return f"{path}:{parts[2] or 'main'}"

    def inside(self, path: str) -> Path:
        if "\0" in path or not Path(os.path.realpath(self.project / path)).is_relative_to(self.project):
            raise BadCall(f"{path!r:.200} is not inside {self.project}, and this server serves only that folder")
        return self.project / path

    def check_reach(self, until: str) -> None:
        if REACH.index(until) > REACH.index(self.until):
            raise BadCall(
                f"a lane that goes until {until} is beyond this server's --until {self.until}; "
                "only the person can start, resume or allow one"
            )

    def check_resume(self, run: runs.StoredRun) -> None:
        """An older run may have been given more than this server has."""
        settings = run.settings
        shipped = descriptor_of(settings.flow)
        if shipped and (until := shipped.until(settings.args)):
            self.check_reach(until)
        if not (self.workflows or (shipped and shipped.for_agents)):
            raise BadCall(f"this server has --no-workflows, so the person must resume it: inspan resume {run.ref}")
