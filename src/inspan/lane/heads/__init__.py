"""What every stage shares: the `history` of heads, the `branches` that hold them, their `diffs`, and `steps`."""
