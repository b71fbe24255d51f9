"""`MEMORY.md`: the user's rules for what is remembered, and how."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from inspan import InspanError
from inspan.memory.layout import POLICY, Layout
from inspan.memory.notes.frontmatter import as_text
from inspan.memory.notes.parsing import NOT_UTF_8, Note

REQUIRED = ("What to capture", "How to write it", "Dedup and updates")
STARTER = Path(__file__).with_name("starter.md")


@dataclass(frozen=True)
class Policy:
    note: Note

    @classmethod
    def read(cls, layout: Layout) -> Policy | None:
        try:
            return cls(Note.read(layout.root, POLICY))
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
        if (problems := policy.problems()) or policy.note.warning == NOT_UTF_8:
            causes = [f"it has {policy.note.warning}"] if policy.note.warning else []
            raise InspanError(f"the policy {layout.root / POLICY} cannot be used: {'; '.join(causes + problems)}")
        return policy

    def section(self, name: str) -> str:
        """The text under the `##` heading `name`, in any letter case and with any punctuation."""
        inside, parts = False, []
        for block in self.note.blocks:
            if block.level in (1, 2):
                inside = _words(block.heading) == _words(name)
            elif inside:
                parts.append(self.note.text(block))
        return "\n\n".join(parts)

    @property
    def window_size(self) -> str:
        """As it is written, under either of IWE's names; empty if it is not set."""
        group = self.note.fields.get("distill")
        size = as_text(group.get("max_chunk_size") or "") if isinstance(group, dict) else ""
        return size or self.note.field("chunk_chars")

    def problems(self) -> list[str]:
        found = [f"it needs a section `## {name}` with some text" for name in REQUIRED if not self.section(name)]
        if (size := self.window_size) and not (size.isdecimal() and len(size) < 10):
            found.append(f"its window size must be plain digits, such as `chunk_chars: 25000`, not {size!r:.50}")
        return found


def write_starter(folder: Path) -> bool:
    """False if there is a policy already, which stays as it is."""
    try:
        with (folder / POLICY).open("xb") as file:
            file.write(STARTER.read_bytes())
    except FileExistsError:
        return False
    return True


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", heading.casefold())
