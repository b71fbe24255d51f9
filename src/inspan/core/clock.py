"""The time that back-offs and usage limits wait on. A test can pass a faster one."""

from __future__ import annotations

import asyncio
import time

_LOOK_EVERY = 5.0


class Clock:
    def now(self) -> float:
        return time.time()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def sleep_until(self, moment: float) -> None:
        """Looks at the wall clock often: it can jump, and timers stand still while a laptop sleeps."""
        while (left := moment - self.now()) > 0:
            await self.sleep(min(left, _LOOK_EVERY))
