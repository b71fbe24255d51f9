"""Confines a process to its `Policy`, with bubblewrap or else with Landlock.

The launcher finds a `mechanism`, and `planning` turns the policy into a `Plan` for this machine. The keeper starts the
process by that plan, in an `enclosure`.
"""

from inspan.launch.sandbox.mechanisms import NO_MECHANISM, Mechanism, cure, mechanism

__all__ = ["NO_MECHANISM", "Mechanism", "cure", "mechanism"]
