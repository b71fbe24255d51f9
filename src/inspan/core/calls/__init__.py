"""The calls of a run, other than one job."""
