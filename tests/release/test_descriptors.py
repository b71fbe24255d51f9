"""What the front doors take on trust from a descriptor."""

from importlib import import_module
from pathlib import Path

import pytest

import inspan
from inspan.runs.flows import Flow
from inspan.runs.shipped import descriptor_of

SOURCE = Path(inspan.__file__).parent


@pytest.mark.parametrize("package", sorted(path.parent.name for path in SOURCE.glob("*/descriptor.py")))
def test_a_descriptor_leads_to_its_workflow_renderer_and_template(package):
    shipped = import_module(f"inspan.{package}.descriptor").DESCRIPTOR
    assert descriptor_of(Flow.load(shipped.address).address) is shipped
    assert callable(import_module(f"inspan.cli.{shipped.name}").renderer)
    assert (SOURCE / "web/templates" / f"{shipped.name}.html").exists() == bool(shipped.stages)


@pytest.mark.parametrize("address", [None, "/inspan.audit:audit", "inspan.audit:other", "inspan.new:x", "inspan.web:x"])
def test_no_other_workflow_passes_for_a_shipped_one(address):
    assert descriptor_of(address) is None
