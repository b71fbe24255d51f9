"""Durable workflows for headless coding agents."""

from typing import TYPE_CHECKING

from inspan._lazy import lazy_exports

if TYPE_CHECKING:
    from inspan.core.budget import Budget, Usage
    from inspan.core.errors import BadCall, Blocker, Fail, InspanError, JobFailed, Reject, RunBusy, RunPaused
    from inspan.core.job import Job
    from inspan.core.outcomes import Outcome
    from inspan.core.result import Result
    from inspan.core.run import PastLaunch, Run
    from inspan.core.session import Session
    from inspan.core.shell import Completed, shell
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
    "Completed",
    "Fail",
    "Fallback",
    "Gemini",
    "InspanError",
    "Job",
    "JobFailed",
    "OpenCode",
    "Outcome",
    "PastLaunch",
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

if not TYPE_CHECKING:
    __getattr__ = lazy_exports(
        __name__,
        {
            "inspan.core.budget": ("Budget", "Usage"),
            "inspan.core.errors": (
                "BadCall",
                "Blocker",
                "Fail",
                "InspanError",
                "JobFailed",
                "Reject",
                "RunBusy",
                "RunPaused",
            ),
            "inspan.core.job": ("Job",),
            "inspan.core.outcomes": ("Outcome",),
            "inspan.core.result": ("Result",),
            "inspan.core.run": ("PastLaunch", "Run"),
            "inspan.core.session": ("Session",),
            "inspan.core.shell": ("Completed", "shell"),
            "inspan.core.worker": ("Fallback", "Worker"),
            "inspan.harness.claude": ("Claude",),
            "inspan.harness.codex": ("Codex",),
            "inspan.harness.command": ("Command",),
            "inspan.harness.gemini": ("Gemini",),
            "inspan.harness.opencode": ("OpenCode",),
            "inspan.harness.pi": ("Pi",),
            "inspan.launch.processes": ("inside_launch",),
            "inspan.runs.opening": ("open_run",),
            "inspan.runs.workers": ("parse_worker",),
        },
    )
