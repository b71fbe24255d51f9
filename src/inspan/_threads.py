"""Blocking work off the event loop."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def start_thread(work: Callable[P, T], *args: P.args, **options: P.kwargs) -> Future[T]:
    """Not the loop's pool: its few threads would queue checks behind each other, and hold up an exit on Ctrl-C."""
    ending: Future[T] = Future()
    ending.set_running_or_notify_cancel()

    def run() -> None:
        try:
            ending.set_result(work(*args, **options))
        except StopIteration as error:  # An asyncio future cannot hold one, so its waiter would never wake.
            ending.set_exception(RuntimeError("StopIteration was raised").with_traceback(error.__traceback__))
        except BaseException as error:
            ending.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return ending


async def in_thread(work: Callable[P, T], *args: P.args, **options: P.kwargs) -> T:
    """A thread cannot be stopped, so a cancelled caller waits for it: nothing goes on behind that caller's back."""
    running = asyncio.wrap_future(start_thread(work, *args, **options))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        with suppress(Exception):
            await to_the_end(running)
        raise


async def to_the_end(task: asyncio.Future[T]) -> T:
    """Wait for clean-up that must finish, however often the waiter is cancelled meanwhile."""
    while not task.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([task])
    return task.result()
