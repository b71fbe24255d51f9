"""What it takes to ship a reviewed head."""

from __future__ import annotations

from dataclasses import dataclass

from inspan import Run
from inspan.lane.branches import Branches
from inspan.lane.history import History
from inspan.lane.plan import Plan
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
