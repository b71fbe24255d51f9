"""Confines a process to its `Policy`: on Linux with bubblewrap or else with Landlock, and on macOS with srt.

The launcher finds a `mechanism`, and `planning` turns the policy into a `Plan` for this machine. The keeper starts the
process by that plan, in an `enclosure`.
"""

from inspan.launch.sandbox.mechanisms import Mechanism, cure, mechanism, why_none

__all__ = ["Mechanism", "cure", "mechanism", "why_none"]
