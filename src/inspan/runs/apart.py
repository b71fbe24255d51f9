"""A controller in a process of its own, which has the run's directory, environment and modules.

The parent sends one request. The child answers with `started`, then each `progress`, and at last a `value` or an
`error`. A detached child is not listened to after `started`.
"""

from __future__ import annotations

import asyncio
import io
import os
import pickle
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from types import MappingProxyType
from typing import Any

from inspan.core.model.errors import InspanError, storage_errors
from inspan.core.model.progress import Progress
from inspan.runs import environment, passes
from inspan.runs.flows import user_traceback
from inspan.runs.options import Options, anchored
from inspan.runs.places import home, ref_of, start_directory
from inspan.runs.settings import opened

LOG = "controller.log"
_POLL = 0.02
_PLACES = ("INSPAN_HOME", "XDG_STATE_HOME", "HOME")


def detach(folder: Path, options: Options) -> None:
    """Returns once the new controller holds the run."""
    with storage_errors():
        log = (folder / LOG).open("ab")
    streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "start_new_session": True}
    with log, _child(folder, options, streams) as (_, pipe):
        try:
            while (message := pipe.recv())[0] == "progress":
                pass
        except (EOFError, ConnectionError):
            raise InspanError(f"the background controller did not start; see {folder / LOG}") from None
    if message[0] == "error":
        raise _unpacked(*message[1])


async def resume(folder: Path, options: Options, hooks: passes.Hooks) -> Any:
    """As `passes.resume`. Cancelling it stops the child's workers, and waits for that."""
    asks, cancelled = hooks.wait_for_answers(), False
    with _child(folder, options, {}, asks=asks) as (child, pipe), suppress(EOFError, ConnectionError):
        while True:
            while pipe.poll():
                kind, content = pipe.recv()
                if kind in ("value", "error"):
                    ending = asyncio.CancelledError() if cancelled else _unpacked(*content)
                    if isinstance(ending, BaseException):
                        raise ending
                    return ending
                if kind == "started":
                    hooks.on_start()
                elif hooks.watch:
                    with suppress(Exception):  # As in a pass of our own, a fault in the display costs no work.
                        hooks.watch(content)
            if asks and not (asks := hooks.wait_for_answers()):
                pipe.send("nobody is asking any more")
            try:
                await asyncio.sleep(_POLL)
            except asyncio.CancelledError:
                child.terminate()
                cancelled = True
    if cancelled:
        raise asyncio.CancelledError
    raise InspanError(f"the controller died; go on with: inspan resume {shlex.quote(ref_of(folder))}")


@contextmanager
def _child(
    folder: Path, options: Options, streams: dict[str, Any], *, asks: bool = False
) -> Iterator[tuple[subprocess.Popen[bytes], Connection]]:
    with opened(folder, scratch=options.dry_run) as (ledger, settings):
        env = environment.restored(ledger.get("environment") if options.same_env else None, os.environ)
    cwd = start_directory(folder, settings.cwd) if settings.flow else folder
    env["PWD"] = str(cwd)
    # Only where the child could find another state folder, since the variable also moves the caches.
    if env.get("INSPAN_HOME") or any(env.get(name) != os.environ.get(name) for name in _PLACES):
        env["INSPAN_HOME"] = str(home())
    ours, theirs = Pipe()
    with ours:
        with theirs:
            argv = [sys.executable, "-P", "-m", __name__, str(theirs.fileno())]
            child = subprocess.Popen(argv, cwd=cwd, env=env, pass_fds=[theirs.fileno()], **streams)
        with child:
            # The workflow may be in a module that only this program's path has.
            search = [] if options.same_env else [str(Path(entry).absolute()) for entry in sys.path]
            ours.send((folder, anchored(options), search, bool(streams), asks))
            yield child, ours


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, MappingProxyType):
            return dict, (dict(value),)
        if isinstance(value, InspanError):  # Their constructors do not take their `args`.
            return _error, (type(value), value.args), vars(value)
        return NotImplemented


def _error(kind: type[InspanError], args: tuple[object, ...]) -> InspanError:
    return kind.__new__(kind, *args)


def _packed(ending: object, stand_in: object) -> tuple[bytes, object]:
    """The `stand_in` serves if the ending cannot be pickled, or its class is one that the parent does not have."""
    buffer = io.BytesIO()
    with suppress(Exception):
        _Pickler(buffer).dump(ending)
    return buffer.getvalue(), stand_in


def _unpacked(data: bytes, stand_in: Any) -> Any:
    try:
        return pickle.loads(data)
    except Exception:
        return stand_in


async def _control(pipe: Connection, folder: Path, options: Options, *, detached: bool, asks: bool) -> None:
    def send(kind: str, content: object = None) -> None:
        with suppress(OSError):  # The run goes on without its parent.
            pipe.send((kind, content))

    def watch(progress: Progress) -> None:
        if not detached:
            send("progress", progress)
        elif progress.kind in ("warning", "note"):
            print(f"{progress.kind}: {progress.name} {progress.text}", file=sys.stderr, flush=True)

    task, loop = asyncio.current_task(), asyncio.get_running_loop()
    assert task
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, task.cancel)
    loop.add_signal_handler(signal.SIGHUP, lambda: None)
    hooks = passes.Hooks(
        watch=watch, on_start=lambda: send("started"), wait_for_answers=lambda: asks and not pipe.poll()
    )
    try:
        value = await passes.resume(folder, options, hooks)
        with opened(folder, scratch=options.dry_run) as (ledger, _):
            send("value", _packed(value, ledger.get("value")))
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        text = str(error) if isinstance(error, InspanError) else user_traceback(error)
        if detached:
            print(text, file=sys.stderr)
        elif not isinstance(error, InspanError):
            error.add_note(f"In its controller:\n{text}")  # A traceback does not cross.
        send("error", _packed(error, InspanError(text)))


def main() -> None:
    pipe = Connection(int(sys.argv[1]))
    os.set_inheritable(pipe.fileno(), False)
    folder, options, search, detached, asks = pipe.recv()
    sys.path += [entry for entry in search if entry not in sys.path]
    if not detached or os.fork() == 0:  # The parent leaves at once, so whoever detached has no child to reap.
        asyncio.run(_control(pipe, folder, options, detached=detached, asks=asks))


if __name__ == "__main__":
    from inspan.runs import apart  # By its own name, so that what it pickles is found by that name.

    apart.main()
