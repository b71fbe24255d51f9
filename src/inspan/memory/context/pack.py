"""A context pack, and its text."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Citation:
    path: str
    heading: str
    line_start: int
    line_end: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line_start}-{self.line_end}"


@dataclass(frozen=True)
class Excerpt(Citation):
    """The cited lines of a note."""

    title: str
    text: str
    status: str
    """Of a decision; or `superseded`, for any note."""
    superseded_by: list[str]
    """Its successor, then that one's: the last is current."""

    def markdown(self) -> str:
        status = f" [{self.status}]" if self.status else ""
        if self.status == "superseded":
            status = f" [SUPERSEDED by {', then '.join(self.superseded_by) or 'a note that is not in the store'}]"
        quoted = "\n".join(f"> {line}".rstrip() for line in self.text.split("\n"))
        return f"### {self.title} ({self}){status}\n\n{quoted}"


@dataclass(frozen=True)
class Gap:
    path: str | None
    reason: str


@dataclass(frozen=True)
class Question(Citation):
    text: str


@dataclass
class Pack:
    """What to know before a task. For a job: `inputs={"context.md": pack.markdown()}`."""

    task: str
    must_read: list[Excerpt] = field(default_factory=list)
    relevant_decisions: list[Excerpt] = field(default_factory=list)
    stale_or_missing_context: list[Gap] = field(default_factory=list)
    open_questions: list[Question] = field(default_factory=list)
    citations: list[Citation] = field(default_factory=list)
    omitted: int = 0
    """How many items the size limit left out."""

    def markdown(self) -> str:
        gaps = [
            f"- {gap.path}: {gap.reason}" if gap.path else f"- {gap.reason}" for gap in self.stale_or_missing_context
        ]
        sections = {
            "Must read": "\n\n".join(each.markdown() for each in self.must_read),
            "Relevant decisions": "\n\n".join(each.markdown() for each in self.relevant_decisions),
            "Stale or missing context": "\n".join(gaps),
            "Open questions": "\n".join(f"- {each.text} ({each})" for each in self.open_questions),
            "Citations": "\n".join(f"- {each}" for each in self.citations),
        }
        parts = [f"# Context: {self.task}", *(f"## {name}\n\n{text}" for name, text in sections.items() if text)]
        if self.omitted:
            parts.append(f"{self.omitted} more did not fit the size limit.")
        return "\n\n".join(parts) + "\n"
