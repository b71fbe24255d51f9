"""Build, review and ship one change, with proof at every stage."""

from inspan.lane.flow import run_lane
from inspan.lane.report import LaneFailed, Report
from inspan.lane.spec import Lane
from inspan.lane.stored import lane  # noqa: F401 (stored lanes name it, as `inspan.lane:lane`)

__all__ = ["Lane", "LaneFailed", "Report", "run_lane"]
