"""Estimates of cost, from the price list that ships inside genai-prices. Nothing is fetched."""

from __future__ import annotations

from typing import NamedTuple


class Tokens(NamedTuple):
    input: int = 0
    """Cached input included."""
    output: int = 0
    """Reasoning included."""
    cache_read: int = 0
    cache_write: int = 0

    def cost(self, model: str | None, requests: int = 1) -> float | None:
        """US dollars at list price, or None if the list lacks the model. `provider/model` is priced as `model`.

        Long requests cost more per token, so the sum of several is priced as that many of average size.
        """
        if not model:
            return None
        import genai_prices  # Takes 0.3 s, and a CLI that states its own cost never needs it.

        each = Tokens(*(count // requests for count in self))
        usage = genai_prices.Usage(
            input_tokens=each.input,
            output_tokens=each.output,
            cache_read_tokens=each.cache_read,
            cache_write_tokens=each.cache_write,
        )
        try:
            return float(genai_prices.calc_price(usage, model.rpartition("/")[2]).total_price * requests)
        except (LookupError, ValueError):
            return None
