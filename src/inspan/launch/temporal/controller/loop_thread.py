"""An event loop of the launcher's own, in a thread.

On the workflow's loop, the SDK's tasks would look like work of the workflow, so a run would never seem to be at rest.
And a workflow that blocks its loop would leave its hosts' pleas unanswered.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Coroutine
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


async def on_loop_thread(work: Coroutine[Any, Any, T]) -> T:
    """Work begins there in the order in which it is given."""
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, _loop()))


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """Never closed: a worker of the SDK that has lost its server may take longer to end than its run waits."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="inspan-temporal", daemon=True).start()
    return loop
