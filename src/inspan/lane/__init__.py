"""Build, review and ship one change, with proof at every stage."""

from inspan.lane.flow import run_lane
from inspan.lane.report import LaneFailed, Report
from inspan.lane.spec import Lane
from inspan.lane.stored import allow, create_lane, report_of

__all__ = ["Lane", "LaneFailed", "Report", "allow", "create_lane", "report_of", "run_lane"]
