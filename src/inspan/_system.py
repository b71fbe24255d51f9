"""Which calls this machine has. The keeper uses this too, so it imports nothing of inspan."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from platformdirs.unix import Unix

LINUX = sys.platform == "linux" and not os.environ.get("INSPAN_PORTABLE")
"""Whether to use what only Linux has. The variable lets tests on Linux run what other systems do."""


def own_folders() -> Unix:
    """On macOS too, as the agent CLIs have it. Its own folder has a space in its path, which breaks many builds."""
    from platformdirs.unix import Unix

    return Unix("inspan")


def cores() -> int:
    """That this process may use."""
    if sys.platform == "linux" and LINUX:
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
