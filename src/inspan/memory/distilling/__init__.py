"""Agents read transcripts and propose notes."""
