"""Estimates of cost, from the price list that ships inside genai-prices. Nothing is fetched."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple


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
        if not (model and (listed := _look_up(model.rpartition("/")[2]))):
            return None
        fee, prices = listed
        counts = (self.input - self.cache_read - self.cache_write, self.output, self.cache_read, self.cache_write)
        if counts[0] < 0:
            return None
        size = self.input // requests
        return fee * requests + sum(count * _rate(it, size) for count, it in zip(counts, prices, strict=True)) / 1e6


@lru_cache(maxsize=256)
def _look_up(model: str) -> tuple[float, list[Any]] | None:
    """The fee for a request, and the price of each field of `Tokens`. The library's own sum is slower than parsing."""
    import genai_prices  # Takes 0.3 s, and a CLI that states its own cost never needs it.

    try:
        empty = genai_prices.calc_price(genai_prices.Usage(), model)
    except (LookupError, ValueError):
        return None
    listed = empty.model_price
    cached = [listed.input_mtok if it is None else it for it in (listed.cache_read_mtok, listed.cache_write_mtok)]
    return float(empty.total_price), [listed.input_mtok, listed.output_mtok, *cached]


def _rate(price: Any, size: int) -> float:
    """Dollars for a million tokens, in a request with `size` input tokens."""
    passed = [tier.price for tier in getattr(price, "tiers", ()) if size > tier.start]
    return float(passed[-1] if passed else getattr(price, "base", price) or 0)
