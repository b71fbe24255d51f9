"""Proposed notes, waiting for a person. Staging is open to all; only `keep` writes to the store."""
