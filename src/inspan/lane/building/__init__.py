"""One round. `build` makes a head, by way of `merges` for a repair; `proof` and `review` judge it; `sending_back` says
whether there may be another.
"""
