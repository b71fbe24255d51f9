"""Saved conversations of Claude Code, Codex and Pi, read as a stream."""

from inspan.memory.transcripts.finding import Transcript, named, saved
from inspan.memory.transcripts.windows import MAX_WINDOW_CHARS, Cursor, Reader, Window

__all__ = ["MAX_WINDOW_CHARS", "Cursor", "Reader", "Transcript", "Window", "named", "saved"]
