"""A run of `distill`, as the front doors know it."""

from inspan.runs.shipped import Descriptor

DESCRIPTOR = Descriptor(name="memory", address="inspan.memory:distill")
