"""Many lanes as one run.

`files` and `issues` read `tasks`, and `intake` joins them to those of earlier calls. `stored` keeps them with the run.
`flow` is the workflow: it has `schedule` start each lane as `purse` allows, shows them on the `board`, and ends by
`learning`. `uncommitted` sees when the user's own edits no longer hold up a merge.
"""

from typing import TYPE_CHECKING

from inspan._lazy import lazy_exports

if TYPE_CHECKING:
    from inspan.backlog.flow import backlog  # noqa: F401 (stored backlogs name it, as `inspan.backlog:backlog`)

FLOW = "inspan.backlog:backlog"

if not TYPE_CHECKING:
    __getattr__ = lazy_exports(__name__, {"inspan.backlog.flow": ("backlog",)})
