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
        """Looks at the wall clock often, as timers stand still while a laptop sleeps. Ends early if it is set back."""
        start = self.now()
        while start <= (now := self.now()) < moment:
            await self.sleep(min(moment - now, _LOOK_EVERY))
