"""The side of `inspan host`: it takes launches from a queue, and runs each on the local launcher."""
