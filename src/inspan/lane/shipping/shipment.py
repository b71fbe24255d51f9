"""What it takes to ship a reviewed head."""

from __future__ import annotations

from dataclasses import dataclass, field

from inspan import Run
from inspan.lane.heads.branches import Branches
from inspan.lane.heads.history import History
from inspan.lane.planning.plan import Plan
from inspan.lane.shipping.precedence import Precedence
from inspan.lane.spec import Lane
from inspan.workspace.checkouts.proving import Proving


@dataclass(frozen=True)
class Shipment:
    run: Run
    spec: Lane
    plan: Plan
    history: History
    branches: Branches
    proving: Proving
    precedence: Precedence
    pushed: set[str] = field(default_factory=set)
    """The commits pushed in this pass, of which GitHub can have nothing to say yet."""
