"""`MEMORY.md`: the user's rules for what is remembered, and how."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspan import InspanError
from inspan.memory.layout import POLICY, Layout
from inspan.memory.notes.parsing import Note

REQUIRED = ("What to capture", "How to write it", "Dedup and updates")


@dataclass(frozen=True)
class Policy:
    note: Note

    @classmethod
    def read(cls, layout: Layout) -> Policy | None:
        try:
            return cls(Note.parse(POLICY, layout.read(POLICY)))
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InspanError(f"the policy {layout.root / POLICY} cannot be read: {error.strerror}") from None

    @classmethod
    def require(cls, layout: Layout) -> Policy:
        policy = cls.read(layout)
        if policy is None:
            raise InspanError(
                f"{layout.root} has no {POLICY}, the policy that tells readers what to capture; "
                "write a starter with `inspan memory init`, or name another store with --store"
            )
        if problems := policy.problems():
            raise InspanError(f"the policy {layout.root / POLICY} cannot be used: {'; '.join(problems)}")
        return policy

    def section(self, name: str) -> str:
        """The text under the `##` heading `name`, in any letter case."""
        inside, parts = False, []
        for block in self.note.blocks:
            if block.level in (1, 2):
                inside = block.heading.casefold().split() == name.casefold().split()
            elif inside:
                parts.append(self.note.text(block))
        return "\n\n".join(parts)

    def problems(self) -> list[str]:
        return [f"it needs a section `## {name}` with some text" for name in REQUIRED if not self.section(name)]

    def setting(self, *names: str) -> Any:
        """The first of these front matter fields that is set. A dot reaches into a group."""
        for name in names:
            group, _, inner = name.partition(".")
            value = self.note.fields.get(group)
            if value := (value.get(inner) if isinstance(value, dict) else None) if inner else value:
                return value
        return None


def write_starter(folder: Path) -> bool:
    """False if there is a policy already, which stays as it is."""
    try:
        with (folder / POLICY).open("xb") as file:
            file.write(Path(__file__).with_name("starter.md").read_bytes())
    except FileExistsError:
        return False
    return True
