"""Durable workflows for headless coding agents."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from inspan.core.budget import Budget, Usage
    from inspan.core.errors import BadCall, Blocker, Fail, InspanError, JobFailed, Reject, RunBusy, RunPaused
    from inspan.core.job import Job
    from inspan.core.outcomes import Outcome
    from inspan.core.result import Result
    from inspan.core.run import Run
    from inspan.core.session import Session
    from inspan.core.shell import shell
    from inspan.core.worker import Fallback, Worker
    from inspan.harness.claude import Claude
    from inspan.harness.codex import Codex
    from inspan.harness.command import Command
    from inspan.harness.gemini import Gemini
    from inspan.harness.opencode import OpenCode
    from inspan.harness.pi import Pi
    from inspan.launch.processes import inside_launch
    from inspan.runs.opening import open_run
    from inspan.runs.workers import parse_worker

__all__ = [
    "BadCall",
    "Blocker",
    "Budget",
    "Claude",
    "Codex",
    "Command",
    "Fail",
    "Fallback",
    "Gemini",
    "InspanError",
    "Job",
    "JobFailed",
    "OpenCode",
    "Outcome",
    "Pi",
    "Reject",
    "Result",
    "Run",
    "RunBusy",
    "RunPaused",
    "Session",
    "Usage",
    "Worker",
    "inside_launch",
    "open_run",
    "parse_worker",
    "shell",
]

# Names load on first use, so that a keeper or a quick command does not pay for the whole base.
_EXPORTS = {
    "core.budget": ("Budget", "Usage"),
    "core.errors": ("BadCall", "Blocker", "Fail", "InspanError", "JobFailed", "Reject", "RunBusy", "RunPaused"),
    "core.job": ("Job",),
    "core.outcomes": ("Outcome",),
    "core.result": ("Result",),
    "core.run": ("Run",),
    "core.session": ("Session",),
    "core.shell": ("shell",),
    "core.worker": ("Fallback", "Worker"),
    "harness.claude": ("Claude",),
    "harness.codex": ("Codex",),
    "harness.command": ("Command",),
    "harness.gemini": ("Gemini",),
    "harness.opencode": ("OpenCode",),
    "harness.pi": ("Pi",),
    "launch.processes": ("inside_launch",),
    "runs.opening": ("open_run",),
    "runs.workers": ("parse_worker",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(import_module(f"inspan.{module}"), name)
        raise AttributeError(f"module 'inspan' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
