"""A controller with no terminal. Its parent waits for one line: that it holds the run, or why it cannot."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from inspan.core.engine import storage_errors
from inspan.core.model.errors import BadCall, InspanError
from inspan.core.model.progress import Progress
from inspan.runs.flows import user_traceback
from inspan.runs.options import Options
from inspan.runs.resuming import resume

LOG = "controller.log"


def detach(folder: Path, options: Options) -> None:
    fields = asdict(options) | {"workdir": options.workdir and str(options.workdir.absolute())}
    with storage_errors(), (folder / LOG).open("ab") as log:
        reply = subprocess.run(
            [sys.executable, "-P", "-m", "inspan.runs.background", str(folder)],
            input=json.dumps(fields).encode(),
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
            check=False,
        ).stdout
    if not reply:
        raise InspanError(f"the background controller did not start; see {folder / LOG}")
    if refusal := json.loads(reply):
        raise (BadCall if refusal["bad_call"] else InspanError)(refusal["message"])


async def _control(folder: Path, options: Options) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def reply(refusal: dict[str, object] | None = None) -> None:
        if not replies.closed:
            with replies:
                json.dump(refusal, replies)

    def watch(progress: Progress) -> None:
        if progress.kind in ("warning", "note"):
            print(f"{progress.kind}: {progress.name} {progress.text}", file=sys.stderr, flush=True)

    task = asyncio.current_task()
    assert task
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    try:
        await resume(folder, options, watch=watch, on_start=reply)
    except InspanError as error:
        reply({"message": str(error), "bad_call": isinstance(error, BadCall)})
        print(error, file=sys.stderr)
    except (Exception, asyncio.CancelledError) as error:
        print(user_traceback(error), file=sys.stderr)
    reply()


def main() -> None:
    fields = json.load(sys.stdin)
    options = Options(**fields | {"workdir": fields["workdir"] and Path(fields["workdir"])})
    if os.fork() == 0:  # The parent leaves at once, so whoever detached has no child to reap.
        asyncio.run(_control(Path(sys.argv[1]), options))


if __name__ == "__main__":
    main()
