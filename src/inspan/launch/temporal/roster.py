"""A blob that names launches, so that one write speaks for any number: a host's pulse, or a controller's stop."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from inspan.launch.temporal.protocol import VERSION, NewerVersion, less_version
from inspan.launch.temporal.store import BadBlob, Store


@dataclass(frozen=True)
class Roster:
    id: str
    """Tells it from the last, which may have named the same launches."""
    launches: list[str]

    @classmethod
    def of(cls, launches: Iterable[str]) -> Roster:
        return cls(os.urandom(8).hex(), sorted(launches))

    @classmethod
    def read(cls, store: Store, name: str) -> Roster:
        """One that has gone, or is damaged, names no launch."""
        try:
            fields = less_version(json.loads(store.read(name)))
            return cls(str(fields["id"]), list(map(str, fields["launches"])))
        except (BadBlob, NewerVersion, KeyError, TypeError, ValueError):
            return cls("", [])

    def write(self, store: Store, name: str) -> None:
        store.put(name, io.BytesIO(json.dumps({"version": VERSION, **asdict(self)}).encode()))
