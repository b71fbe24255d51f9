"""The outcome of keeping or skipping several candidates."""

from dataclasses import dataclass, field


@dataclass
class Settled:
    """The keys that left the inbox, and why each of the others could not."""

    written: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
