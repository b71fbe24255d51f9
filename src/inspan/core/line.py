"""Taking turns, first come first served."""

from __future__ import annotations

import asyncio
from collections import OrderedDict
from typing import Any


class Line:
    """As `asyncio.Lock`, but that searches its queue for each cancelled waiter, which makes a pause quadratic."""

    def __init__(self) -> None:
        self._turns: OrderedDict[asyncio.Task[Any] | None, asyncio.Future[None]] = OrderedDict()

    async def __aenter__(self) -> None:
        turn = self._turns[asyncio.current_task()] = asyncio.get_running_loop().create_future()
        if len(self._turns) > 1:
            try:
                await turn
            except asyncio.CancelledError:
                self._leave()
                raise

    async def __aexit__(self, *_: object) -> None:
        self._leave()

    def _leave(self) -> None:
        del self._turns[asyncio.current_task()]
        first = next(iter(self._turns.values()), None)
        if first and not first.done():
            first.set_result(None)
