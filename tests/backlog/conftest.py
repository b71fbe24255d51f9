import pytest
from backlog.night import Night
from lane.conftest import github, project  # noqa: F401 (fixtures)


@pytest.fixture
def night(project):  # noqa: F811
    return Night(project)
