"""The pytest fixtures. pytest finds this module by its entry point."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping

import pytest

from inspan.testing.scripted import Acts, ScriptedWorker


@pytest.fixture
def scripted_worker(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Callable[..., ScriptedWorker]]:
    """Makes a `ScriptedWorker` from a script; by default, every job answers "Done.". Call it once for each worker."""
    if not os.environ.get("INSPAN_HOME"):  # Made-up costs must stay out of the user's record of spending.
        monkeypatch.setenv("INSPAN_HOME", str(tmp_path_factory.mktemp("state")))
    workers: list[ScriptedWorker] = []

    def make(script: Mapping[str, Acts] | None = None) -> ScriptedWorker:
        workers.append(ScriptedWorker(tmp_path_factory.mktemp("worker"), {"*": "Done."} if script is None else script))
        return workers[-1]

    yield make
    for worker in workers:
        worker.close()
