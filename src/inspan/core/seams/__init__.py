"""How the core reaches processes, their output and the time."""
