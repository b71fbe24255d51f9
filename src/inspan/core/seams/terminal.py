"""How a person's terminal is handed to a launch: by a file that names it, and is locked while they are there."""

from __future__ import annotations

import fcntl
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

FOLDER = "terminals"
"""In the run's folder."""


@contextmanager
def offered(file: Path, device: str, env: Mapping[str, str]) -> Iterator[None]:
    """`env` describes the terminal to a program."""
    with file.open("x") as offer:
        try:
            fcntl.flock(offer, fcntl.LOCK_EX)
            json.dump({"version": 1, "device": device, "env": dict(env)}, offer)
            offer.flush()
            yield
        finally:
            file.unlink(missing_ok=True)


def read_offer(file: Path) -> tuple[str, dict[str, str]]:
    offer = json.loads(file.read_bytes())
    return offer["device"], offer["env"]


def is_attended(file: Path) -> bool:
    try:
        with file.open() as offer:
            fcntl.flock(offer, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
