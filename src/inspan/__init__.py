"""Durable workflows for headless coding agents."""

from typing import TYPE_CHECKING

from inspan._lazy import lazy_exports

if TYPE_CHECKING:
    from inspan.core.calls.shell import Completed, shell
    from inspan.core.model.budget import Budget, Usage
    from inspan.core.model.errors import (
        BadCall,
        Blocker,
        Fail,
        InspanError,
        LockBusy,
        Reject,
        RunBusy,
        RunPaused,
        SetupFailed,
    )
    from inspan.core.model.job import Job
    from inspan.core.model.message import Message, Told
    from inspan.core.model.outcomes import Outcome
    from inspan.core.model.result import JobFailed, PastLaunch, Result
    from inspan.core.model.session import Session
    from inspan.core.model.source import Source, Submodule
    from inspan.core.model.worker import Fallback, Worker
    from inspan.core.run import Run
    from inspan.harness.acp import ACP
    from inspan.harness.claude import Claude
    from inspan.harness.codex import Codex
    from inspan.harness.command import Command
    from inspan.harness.gemini import Gemini
    from inspan.harness.opencode import OpenCode
    from inspan.harness.pi import Pi
    from inspan.launch.processes import inside_launch
    from inspan.runs.passes import open_run
    from inspan.runs.workers import parse_worker

__all__ = [
    "ACP",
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
    "LockBusy",
    "Message",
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
    "SetupFailed",
    "Source",
    "Submodule",
    "Told",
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
            "inspan.core.model.budget": ("Budget", "Usage"),
            "inspan.core.model.errors": (
                "BadCall",
                "Blocker",
                "Fail",
                "InspanError",
                "LockBusy",
                "Reject",
                "RunBusy",
                "RunPaused",
                "SetupFailed",
            ),
            "inspan.core.model.job": ("Job",),
            "inspan.core.model.message": ("Message", "Told"),
            "inspan.core.model.outcomes": ("Outcome",),
            "inspan.core.model.result": ("JobFailed", "PastLaunch", "Result"),
            "inspan.core.run": ("Run",),
            "inspan.core.model.session": ("Session",),
            "inspan.core.model.source": ("Source", "Submodule"),
            "inspan.core.calls.shell": ("Completed", "shell"),
            "inspan.core.model.worker": ("Fallback", "Worker"),
            "inspan.harness.claude": ("Claude",),
            "inspan.harness.codex": ("Codex",),
            "inspan.harness.acp": ("ACP",),
            "inspan.harness.command": ("Command",),
            "inspan.harness.gemini": ("Gemini",),
            "inspan.harness.opencode": ("OpenCode",),
            "inspan.harness.pi": ("Pi",),
            "inspan.launch.processes": ("inside_launch",),
            "inspan.runs.passes": ("open_run",),
            "inspan.runs.workers": ("parse_worker",),
        },
    )
