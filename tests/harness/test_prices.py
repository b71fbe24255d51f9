import genai_prices
import pytest
from genai_prices.data import providers

from inspan.harness.prices import Tokens


@pytest.mark.parametrize("size", [1000, 200_000, 200_001, 900_000])
def test_an_estimate_is_what_the_price_library_would_say(size):
    usage = genai_prices.Usage(input_tokens=size, output_tokens=70, cache_read_tokens=300, cache_write_tokens=50)
    expected = {}
    for name in {model.id for provider in providers for model in provider.models if "/" not in model.id}:
        try:
            expected[name] = float(genai_prices.calc_price(usage, name).total_price) * 2
        except LookupError:
            expected[name] = None
    assert sum(cost is not None for cost in expected.values()) > 100
    assert {name: Tokens(size * 2, 140, 600, 100).cost(name, 2) for name in expected} == pytest.approx(expected)
