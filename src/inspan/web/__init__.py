"""The local page, and a run as one HTML file. Needs the extra `web`."""

from inspan.web.report import report
from inspan.web.server import serve

__all__ = ["report", "serve"]
