"""The names of a run's blobs. A name says all about its blob, so one listing brings a controller all its news.

to-hosts/LAUNCH                              the request
stops/ID                                     a roster of launches that are to be stopped
from-hosts/CREW.pulse.HOST                   a roster of those that a host still holds; written over
from-hosts/LAUNCH.taken.HOST                 written before the host reads the launch
from-hosts/LAUNCH.stdout.OFFSET.SIZE.SHA256  the next piece of a stream; likewise stderr
from-hosts/LAUNCH.plea.N                     the host cannot reach Temporal; deleting this renews its lease
from-hosts/LAUNCH.ended.SIZE.SHA256          the ending
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

from inspan.launch.temporal.protocol import Seal

TO_HOSTS = "to-hosts"
STOPS = "stops"
FROM_HOSTS = "from-hosts"
STREAMS = ("stdout", "stderr")
PIECE_BYTES = 4 * 2**20

_SEAL = r"\d{1,15}\.[0-9a-f]{64}"
_DETAILS = {
    **dict.fromkeys(("taken", "pulse"), ".+"),
    **dict.fromkeys(STREAMS, rf"\d{{1,15}}\.{_SEAL}"),
    "plea": r"\d+",
    "ended": _SEAL,
}


def request_blob(launch: str) -> str:
    return f"{TO_HOSTS}/{launch}"


def stop_blob(roster: str) -> str:
    return f"{STOPS}/{roster}"


@dataclass(frozen=True)
class HostBlob:
    """The name of a blob in `from-hosts`."""

    launch: str
    kind: str
    detail: str

    @classmethod
    def taken(cls, launch: str, host: str) -> HostBlob:
        return cls(launch, "taken", quote(host, safe=""))

    @classmethod
    def pulse(cls, crew: str, host: str) -> HostBlob:
        return cls(crew, "pulse", quote(host, safe=""))

    @classmethod
    def piece(cls, launch: str, stream: str, offset: int, seal: Seal) -> HostBlob:
        return cls(launch, stream, f"{offset}.{seal.size}.{seal.sha256}")

    @classmethod
    def ended(cls, launch: str, seal: Seal) -> HostBlob:
        return cls(launch, "ended", f"{seal.size}.{seal.sha256}")

    @classmethod
    def parse(cls, name: str) -> HostBlob | None:
        parts = re.fullmatch(r"(\w+)\.(\w+)\.(.+)", name)
        known = parts and parts[2] in _DETAILS and re.fullmatch(_DETAILS[parts[2]], parts[3])
        return cls(*parts.groups()) if parts and known else None

    @property
    def name(self) -> str:
        return f"{FROM_HOSTS}/{self.launch}.{self.kind}.{self.detail}"

    @property
    def host(self) -> str:
        return unquote(self.detail)

    @property
    def offset(self) -> int:
        return int(self.detail.partition(".")[0])

    @property
    def seal(self) -> Seal:
        size, sha256 = self.detail.split(".")[-2:]
        return Seal(int(size), sha256)
