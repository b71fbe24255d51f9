"""Secrets in text. `shapes` finds those sure enough to refuse a commit for; `masking` adds the rest, and hides all."""

from inspan._secrets.masking import head, masked, masked_json, tail
from inspan._secrets.shapes import find_secrets

__all__ = ["find_secrets", "head", "masked", "masked_json", "tail"]
