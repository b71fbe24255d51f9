from contextlib import ExitStack, closing

import pytest
from cluster import Temporal
from support import WARM_FOR_HOSTS
from temporal.helpers import Site


@pytest.fixture
def cli(cli):
    cli.warm = WARM_FOR_HOSTS
    return cli


@pytest.fixture
def site(cli, cluster, tmp_path):
    """The shared servers, and a queue of this test's own with no host yet."""
    with ExitStack() as stack:
        yield Site(cli, tmp_path, stack, cluster.server, cluster.s3)


@pytest.fixture
def served(site):
    """The shared servers and their two hosts."""
    site.queue = "inspan"
    return site


@pytest.fixture
def own_site(cli, tmp_path):
    """Makes a site whose server can be killed. Its store is a folder, unless `s3` is given."""
    with ExitStack() as stack:

        def make(*, s3=None, keeps_state=True):
            server = stack.enter_context(closing(Temporal(tmp_path / "temporal", keeps_state=keeps_state)))
            return Site(cli, tmp_path, stack, server.ready(), s3)

        yield make
