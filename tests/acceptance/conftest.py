"""The base's promises, each held on both launchers."""

import pytest
from lab import Lab


@pytest.fixture(params=["local", pytest.param("temporal", marks=pytest.mark.full)])
def lab(request, cli, tmp_path):
    flags = ()
    if request.param == "temporal":
        cluster = request.getfixturevalue("cluster")
        cli.env |= cluster.env
        flags = cluster.flags
    bench = Lab(cli, tmp_path, flags)
    yield bench
    bench.close()
