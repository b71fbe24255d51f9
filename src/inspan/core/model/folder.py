"""The folder of one launch: all that the controller, the launcher and the worker share."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path


@dataclass(frozen=True)
class LaunchFolder:
    path: Path

    @classmethod
    def of(cls, run_folder: Path, launch: str) -> LaunchFolder:
        return cls(run_folder.joinpath("launches", launch))

    @property
    def id(self) -> str:
        return self.path.name

    @cached_property
    def prompt(self) -> Path:
        return self.path / "prompt.md"

    @cached_property
    def inputs(self) -> Path:
        return self.path / "in"

    @cached_property
    def outputs(self) -> Path:
        return self.path / "out"

    @property
    def problem(self) -> Path:
        """Inside `out/`, so that a sandboxed worker needs leave to write in one folder only."""
        return self.path / "out/.inspan-problem"

    @property
    def schema(self) -> Path:
        return self.path / "schema.json"

    @cached_property
    def stdout(self) -> Path:
        return self.path / "stdout"

    @property
    def stderr(self) -> Path:
        return self.path / "stderr"

    @property
    def source(self) -> Path:
        """Where a launcher notes the checkout to which the launch's changes go."""
        return self.path / "source.json"

    @property
    def place(self) -> Path:
        """Where a command that goes to a host notes what a job's launch has in the ledger."""
        return self.path / "place"

    @property
    def ticket(self) -> Path:
        """It is there once the launch may have been sent to a cluster."""
        return self.path / "ticket.json"

    @property
    def host(self) -> Path:
        """Where a launcher that uses other machines writes the name of the one that took the launch."""
        return self.path / "host"
