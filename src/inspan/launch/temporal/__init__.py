"""Launches on many hosts. Temporal hands each to a host; a store that all can reach carries its files.

`controller` and `host` are the two sides. The modules beside them are what both must agree on: `protocol` for all
that passes through Temporal, and `blob_names`, `request`, `roster` and `ending` for all that passes through the store.
"""

from inspan.launch.temporal.controller.launcher import TemporalLauncher

__all__ = ["TemporalLauncher"]
