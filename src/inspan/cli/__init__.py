"""The command line: it parses, calls and renders."""

from inspan.cli.main import main

__all__ = ["main"]
