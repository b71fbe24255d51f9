"""Taking turns, first come first served."""

from __future__ import annotations

import asyncio
from collections import OrderedDict
from itertools import islice
from typing import Any


class Fifo:
    """As `asyncio.Semaphore`, but that searches its queue for each cancelled waiter, which makes a pause quadratic."""

    def __init__(self, width: int = 1) -> None:
        self._width = width
        self._turns: OrderedDict[asyncio.Task[Any] | None, asyncio.Future[None]] = OrderedDict()

    async def __aenter__(self) -> None:
        turn = self._turns[asyncio.current_task()] = asyncio.get_running_loop().create_future()
        if len(self._turns) > self._width:
            try:
                await turn
            except asyncio.CancelledError:
                await self.__aexit__()
                raise

    async def __aexit__(self, *_: object) -> None:
        del self._turns[asyncio.current_task()]
        for turn in islice(self._turns.values(), self._width):
            if not turn.done():
                turn.set_result(None)
