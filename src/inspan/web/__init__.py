"""The local page, and a run as one HTML file. Needs the extra `web`."""

from typing import TYPE_CHECKING

from inspan._lazy import lazy_exports

if TYPE_CHECKING:
    from inspan.web.export import report
    from inspan.web.server import serve

__all__ = ["report", "serve"]

if not TYPE_CHECKING:
    __getattr__ = lazy_exports(__name__, {"inspan.web.export": ("report",), "inspan.web.server": ("serve",)})
