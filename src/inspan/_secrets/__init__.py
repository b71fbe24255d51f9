"""Secrets in text. `shapes` finds those sure enough to refuse a commit for; `masking` adds the rest, and hides all."""

from inspan._secrets.masking import end_of, masked, masked_json, start_of
from inspan._secrets.shapes import find_secrets

__all__ = ["end_of", "find_secrets", "masked", "masked_json", "start_of"]
