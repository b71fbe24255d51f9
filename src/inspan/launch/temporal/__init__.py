"""Launches on many hosts. Temporal hands each to a host; a store that all can reach carries its files."""

from inspan.launch.temporal.launcher import TemporalLauncher

__all__ = ["TemporalLauncher"]
