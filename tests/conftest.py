import asyncio
import inspect
import os

import pytest
from cluster import cluster  # noqa: F401 (a fixture)
from hypothesis import settings
from lab import Lab
from released import release  # noqa: F401 (a fixture)
from support import Cli

FULL_ONLY = ("web", "mcp_server", "temporal")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests that need extras and real programs")


def pytest_ignore_collect(collection_path, config):
    if collection_path.parent.name == "tests" and collection_path.name in FULL_ONLY and not config.getoption("--all"):
        return True
    return None


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"a skipped test is a failure: {report.longrepr}"
    return report


def pytest_pyfunc_call(pyfuncitem):
    """Runs `async def` tests."""
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    names = inspect.signature(pyfuncitem.obj).parameters
    asyncio.run(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
    return True


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path, monkeypatch):
    """No test sees the user's runs, settings or default worker."""
    for name in [name for name in os.environ if name.startswith("INSPAN_") and name != "INSPAN_PORTABLE"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("INSPAN_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "user/.config"))


@pytest.fixture
def cli(tmp_path):
    program = Cli(tmp_path)
    yield program
    program.close()


@pytest.fixture
def lab(cli, tmp_path):
    bench = Lab(cli, tmp_path)
    yield bench
    bench.close()
