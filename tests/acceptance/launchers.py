import pytest


def variants(name, first, *others):
    """For cases that differ only in the controller: all run on the local launcher, and the first on Temporal too."""
    cases = [("local", case) for case in (first, *others)] + [pytest.param("temporal", first, marks=pytest.mark.full)]
    return pytest.mark.parametrize(("lab", name), cases, indirect=["lab"])
