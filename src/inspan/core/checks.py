"""Calling the workflow's checks, and telling a verdict from a bug."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from inspan.core.engine import Engine, current
from inspan.core.model.errors import BadCall, Fail, JobFailed, Reject, StorageError


async def run_check(engine: Engine, owner: str, check: Callable[[Any], object], subject: object) -> Reject | None:
    token = current.set(engine)
    try:
        answer = await engine.user_code(check, subject)
        if answer is not None:
            raise BadCall(
                f"the check of {owner} returned {answer!r:.60}; return None to accept, or raise Reject(reason)"
            )
    except Reject as rejection:
        return rejection
    except (Fail, JobFailed, StorageError):
        raise
    except Exception as error:
        # Remembered, so that the run fails even if the workflow swallows it.
        engine.check_bug = engine.check_bug or error
        raise
    finally:
        current.reset(token)
    return None
