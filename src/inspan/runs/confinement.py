"""Which of a run's workers are confined, and what the user allows them."""

from __future__ import annotations

from pathlib import Path

from inspan.core.model.errors import Blocker
from inspan.core.model.policy import Policy
from inspan.core.model.worker import Worker


def policy_for(worker: Worker, *, project: Path) -> Policy | Blocker | None:
    return Policy(project=project) if getattr(worker, "footprint", None) else None
