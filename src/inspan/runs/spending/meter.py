"""One pass's side of the record: it enters the run's launches, and admits them under the daily limit."""

from __future__ import annotations

import asyncio
import math
import shlex
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cached_property

from inspan._figures import money
from inspan._threads import in_thread
from inspan.core.model.errors import BadCall, Blocker, StorageError
from inspan.core.model.worker import Worker
from inspan.core.seams.meter import Charge
from inspan.core.store.ledger import Ledger
from inspan.launch.processes import inside_launch
from inspan.runs.places import home, ref_of
from inspan.runs.settings import Settings
from inspan.runs.settings_file import users_file
from inspan.runs.spending.copying import catch_up, catch_up_with_orphans, register
from inspan.runs.spending.daily_limit import DAILY_COST, daily_limit, day_of
from inspan.runs.spending.record import Record

_LOOK_FOR_ORPHANS = 2.0
_BATCH = 0.5
"""Seconds for which entries gather while no limit needs them. After a kill, the ledger has them."""


class RecordMeter:
    """Opens nothing until there is a launch. Without a limit, a record that cannot be written stops no run."""

    def __init__(self, ledger: Ledger, settings: Settings, warn: Callable[[str], None]) -> None:
        self.has_limited = False
        self._ledger, self._settings, self._warn = ledger, settings, warn
        self._state, self._file, self._ref = home(), users_file(), ref_of(ledger.path.parent)
        self._resume = shlex.join(("inspan", "resume", self._ref))
        self._opened: tuple[Record, int] | None = None
        self._unsaved: dict[str, Charge | None] = {}
        """By launch; None strikes it."""
        self._batch: asyncio.TimerHandle | None = None
        self._limit: float | None = None
        self._caught_up = -math.inf
        self._warned: set[str] = set()

    async def admit(self, worker: Worker, expected: float, charge: Charge, *, claim: bool) -> Blocker | None:
        try:
            if (limit := self._read_limit()) is None:
                return None
        except BadCall as mistake:
            return Blocker("settings", str(mistake), self._resume)
        record, run = self._save()
        if time.monotonic() - self._caught_up > _LOOK_FOR_ORPHANS:
            await in_thread(self._catch_up)
        day, knows_price = day_of(charge.started), getattr(worker, "knows_price", lambda: True)
        if not knows_price() or record.is_unpriced(worker.name, day):
            return self._unpriced(worker.name)
        with record.transaction():
            record.expect(run, worker.name, expected)
            if (spent := record.spent(day)) >= limit:
                return self._spent(spent, limit, day[1])
            # As within one run: beside others, a launch starts only if all of them can be as dear as expected.
            others = record.still_expected(day)
            if self._is_nested:  # Its parent holds room and waits for it, so a wait for other runs might never end.
                others = {ref: cost for ref, cost in others.items() if ref == self._ref}
            if others and round(spent + sum(others.values()) + expected, 10) > limit:
                return self._crowded(sorted(others.keys() - {self._ref}) or [self._ref], limit)
            if claim:
                record.enter(run, charge, expected)
        return None

    def enter(self, charge: Charge) -> None:
        self._unsaved[charge.launch] = charge
        if self._limit is not None or not self._opened:
            self._try_to_save()
        elif not self._batch:
            self._batch = asyncio.get_running_loop().call_later(_BATCH, self._try_to_save)
        if self._limit is not None and charge.usage.unpriced:
            self._warn_once(f"a launch of {charge.worker} reported no cost, so {DAILY_COST} cannot count it")

    def strike(self, launch: str) -> None:
        if self._opened:  # Else it was never entered here, and `register` strikes what an earlier pass left.
            self._unsaved[launch] = None
            self._try_to_save()

    def left(self, moment: float) -> float | None:
        with suppress(BadCall):  # The last good value holds while the user edits the file.
            self._read_limit()
        if self._limit is not None:
            with suppress(StorageError):  # The next `admit` raises it.
                return max(round(self._limit - self._save()[0].spent(day_of(moment)), 10), 0)
        return None

    def close(self) -> None:
        if self._opened:
            self._try_to_save()
            self._opened[0].close()

    @cached_property
    def _is_nested(self) -> bool:
        return inside_launch()

    def _read_limit(self) -> float | None:
        try:
            self._limit = daily_limit(self._file)
        except BadCall:
            if not self._is_nested:  # A sandbox hides the user's file from the runs of a project's tests.
                raise
        self.has_limited |= self._limit is not None
        return self._limit

    def _catch_up(self) -> None:
        with closing(Record(self._state)) as record:  # A connection stays in its own thread.
            catch_up(record) if self._caught_up == -math.inf else catch_up_with_orphans(record)
        self._caught_up = time.monotonic()

    def _try_to_save(self) -> None:
        if self._batch:
            self._batch.cancel()
            self._batch = None
        try:
            self._save()
        except StorageError as error:
            self._warn_once(str(error))

    def _save(self) -> tuple[Record, int]:
        if not self._opened:
            record = Record(self._state)
            try:
                self._opened = record, register(record, self._ledger, self._settings)
            except BaseException:
                record.close()
                raise
        record, run = self._opened
        if self._unsaved:
            with record.transaction():
                for launch, charge in self._unsaved.items():
                    record.enter(run, charge) if charge else record.strike(launch)
            self._unsaved.clear()
        return self._opened

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._warn(text)

    def _spent(self, spent: float, limit: float, midnight: float) -> Blocker:
        message = (
            f"{DAILY_COST} is reached: all runs have spent {money(spent)} of {money(limit)} today. "
            f"It can go on at {time.strftime('%Y-%m-%d %H:%M %Z', time.localtime(midnight))}, "
            f"or once you raise {DAILY_COST} in {self._file}"
        )
        return Blocker("daily", message, self._resume, midnight)

    def _crowded(self, refs: list[str], limit: float) -> Blocker:
        message = f"the launches under way in {', '.join(refs)} may use up the rest of {DAILY_COST}, {money(limit)}"
        return Blocker("lock", message, shlex.join(("inspan", "status", refs[0])))

    def _unpriced(self, worker: str) -> Blocker:
        message = (
            f"the price of {worker} is unknown, so {DAILY_COST} cannot hold; "
            f"name a model with a public price, as in --worker codex:MODEL, or take {DAILY_COST} out of {self._file}"
        )
        return Blocker("price", message, self._resume)
