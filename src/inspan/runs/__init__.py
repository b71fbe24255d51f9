"""Stored runs: start, find, resume, answer, cancel and report them."""

from typing import TYPE_CHECKING

from inspan._lazy import lazy_exports

if TYPE_CHECKING:
    from inspan.core.model.progress import Progress
    from inspan.core.seams.clock import Clock
    from inspan.runs.catalog import create, find, list_runs
    from inspan.runs.options import Options
    from inspan.runs.places import home
    from inspan.runs.settings import Settings
    from inspan.runs.stored import StoredRun, refuse_inside_launch

__all__ = [
    "Clock",
    "Options",
    "Progress",
    "Settings",
    "StoredRun",
    "create",
    "find",
    "home",
    "list_runs",
    "refuse_inside_launch",
]

if not TYPE_CHECKING:
    __getattr__ = lazy_exports(
        __name__,
        {
            "inspan.core.seams.clock": ("Clock",),
            "inspan.core.model.progress": ("Progress",),
            "inspan.runs.catalog": ("create", "find", "list_runs"),
            "inspan.runs.options": ("Options",),
            "inspan.runs.places": ("home",),
            "inspan.runs.settings": ("Settings",),
            "inspan.runs.stored": ("StoredRun", "refuse_inside_launch"),
        },
    )
