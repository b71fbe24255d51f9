"""Headless turns on any worker, with the diff taken by code."""

from inspan.ask.flow import converse as converse  # Not for users: stored sessions name it `inspan.ask:converse`.
from inspan.ask.turn import Answer, ask

__all__ = ["Answer", "ask"]
