"""Whether a stored audit still speaks of the code as it is."""

from __future__ import annotations

from pathlib import Path

from inspan import runs
from inspan.audit import scope
from inspan.audit.destinations import Destinations
from inspan.workspace.snapshots import files_of


def changed_files(run: runs.StoredRun) -> list[str] | None:
    """Those that are new, gone or edited, other than by its own repairs. None if it did not record what it read."""
    steps, settings = run.steps(), run.settings
    planned = next((step["value"] for step in steps if step["name"] == "scope"), None)
    if planned is None:
        return []
    if isinstance(planned, list) or (then := scope.Plan(**planned)).digests is None:  # A resume migrates the list.
        return None
    expected: dict[str, str | None] = dict(then.digests)
    for step in (it for it in steps if it["name"].endswith("/digests")):
        for file, (before, after) in step["value"].items():
            if expected.get(file, before) == before:
                expected[file] = after

    args, folder = settings.args, Path(settings.workdir or settings.cwd)
    files = {*files_of(folder)} - Destinations(args.get("markdown"), args.get("sarif")).inside(folder)
    now = scope.plan(folder, files, scope.inside(folder, args.get("paths", ())), args.get("since"))
    found = now.digests or {}
    edited = {file for file in (*then.digests, *found) if found.get(file) != expected.get(file)}
    return sorted(edited | (then.skipped.keys() ^ now.skipped.keys()))
