"""IWE's document schemas: the shape that a note's front matter, sections and blocks must have."""

from inspan.memory.schemas.loading import Schemas, Written

__all__ = ["Schemas", "Written"]
