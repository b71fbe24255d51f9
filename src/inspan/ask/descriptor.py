"""A session, as the front doors know it."""

from inspan.runs.shipped import Descriptor

DESCRIPTOR = Descriptor(name="ask", address="inspan.ask:converse")
