"""Getting rid of a checkout at once. Deleting a large one can take far longer than all the rest of a lane."""

from __future__ import annotations

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from inspan._threads import start_thread

_WAIT_SECONDS = 0.3
# Tools such as Go leave read-only folders.
_DELETE = """rm -rf "$@" || { find "$@" -type d ! -perm -700 -exec chmod u+rwx {} ';'; rm -rf "$@"; }"""


def discard(folder: Path, *, trash: Path) -> None:
    """Move it into `trash`, and delete it there with whatever an earlier call left. That may outlast this process."""
    try:
        folder.rename(trash / f".discarded-{os.urandom(8).hex()}")
    except FileNotFoundError:
        return
    deleter = subprocess.Popen(
        ["/bin/sh", "-c", _DELETE, "sh", *trash.glob(".discarded-*")],
        cwd="/",
        env={"PATH": os.environ.get("PATH", os.defpath)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    with suppress(TimeoutError):
        start_thread(deleter.wait).result(_WAIT_SECONDS)
