"""The base's promises, each held on both launchers."""

import pytest
from lab import Lab
from support import WARM_FOR_HOSTS


@pytest.fixture(params=["local", pytest.param("temporal", marks=pytest.mark.full)])
def lab(request, cli, tmp_path):
    flags = ()
    if request.param == "temporal":
        cluster = request.getfixturevalue("cluster")
        cli.env |= cluster.env
        cli.warm = WARM_FOR_HOSTS
        flags = cluster.flags
    bench = Lab(cli, tmp_path, flags)
    yield bench
    bench.close()
