"""Headless turns on any worker, with the diff taken by code."""

from inspan.ask.turn import Answer, Spent, ask

__all__ = ["Answer", "Spent", "ask"]
