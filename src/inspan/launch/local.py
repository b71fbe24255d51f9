"""Runs launches on this machine, each under a keeper."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from inspan._threads import in_thread
from inspan._variables import GIT_LOCATION
from inspan.core.model.folder import LaunchFolder
from inspan.core.seams.launcher import Exit, Process
from inspan.launch import record
from inspan.launch.processes import KEEPER
from inspan.launch.system import allow_many_files, is_locked, machine_name, try_lock
from inspan.launch.tree import SearchedTree, send_signal

_POLL = 0.03


@dataclass(frozen=True)
class Lease:
    """The keeper ends its launch as `lost` once `file` has not been touched for `seconds`."""

    file: Path
    seconds: float


class LocalLauncher:
    local = True

    def __init__(self, env: Mapping[str, str] = os.environ) -> None:
        self._env = env
        self.place = machine_name()
        self._idle: list[_Keeper] = []
        allow_many_files()

    async def start(self, folder: LaunchFolder, process: Process, lease: Lease | None = None) -> Exit:
        workdir = str(process.workdir or folder.path)
        request = {
            "folder": str(folder.path),
            "argv": list(process.argv),
            "env": {**self._inherited(), "PWD": workdir, **process.env},
            "workdir": workdir,
            "timeout": process.timeout,
            "stall": process.stall,
            "lease": lease and {"file": str(lease.file), "seconds": lease.seconds},
            "controller": os.getpid(),
        }
        if process.terminal:
            request["terminal"] = str(process.terminal)
        if process.policy:
            from inspan.launch.sandbox import plan, planning

            try:
                request |= planning.confine(process, process.policy, folder, self._inherited())
            except plan.Unconfinable as error:
                return Exit("blocked", time.time(), detail=str(error), fix=error.fix)
        try:
            keeper = self._take_idle() or await _Keeper.start()
        except OSError as error:
            return Exit("blocked", time.time(), detail=f"cannot start a keeper: {error.strerror}")
        try:
            reply = await keeper.ask(json.dumps(request).encode())
        except BaseException:
            keeper.dismiss()
            raise
        if reply:
            self._idle.append(keeper)
            return Exit(**json.loads(reply))
        keeper.dismiss()
        ending = await self.adopt(folder)
        if ending.end in ("unstarted", "lost"):
            return Exit("lost", time.time(), detail="its keeper was killed")
        return ending

    async def adopt(self, folder: LaunchFolder) -> Exit:
        while not _settle_if_unkept(folder.path):
            await asyncio.sleep(_POLL)
        if ending := record.read_exit(folder.path):
            return Exit(**ending)
        last_heard = max((path.stat().st_mtime for path in folder.path.glob("std*")), default=0)
        ended = time.time() if await self.end_survivors(folder) or not last_heard else last_heard
        return Exit("lost", ended, detail="its keeper was killed, or the machine went down")

    async def stop(self, folder: LaunchFolder) -> None:
        lock = folder.path / record.LOCK
        while not _settle_if_unkept(folder.path):
            # The pid is read under a held lock, so it is the keeper's and no other process's.
            if (pid := lock.read_bytes()).endswith(b"\n") and is_locked(lock):
                with suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGTERM)
                return
            await asyncio.sleep(_POLL)

    async def end_survivors(self, folder: LaunchFolder) -> bool:
        """Kill what a launch with no keeper has left running. Returns whether there was anything."""
        found, tree = False, SearchedTree.left_by_keeper(folder.path)
        while send_signal(await in_thread(tree.processes), signal.SIGKILL):
            found = True
            await asyncio.sleep(_POLL)
        return found

    async def close(self) -> None:
        keepers, self._idle = self._idle, []
        for keeper in keepers:
            keeper.process.kill()
            keeper.process.wait()
            keeper.dismiss()

    def _inherited(self) -> dict[str, str]:
        return {name: self._env[name] for name in self._env if name not in GIT_LOCATION}

    def _take_idle(self) -> _Keeper | None:
        while self._idle:
            keeper = self._idle.pop()
            if keeper.process.poll() is None:
                return keeper
            keeper.dismiss()
        return None


def _settle_if_unkept(folder: Path) -> bool:
    """Whether no keeper holds the launch. If none ever did, it is recorded as unstarted, so that none will."""
    with _lock(folder) as free:
        if free and folder.exists() and not record.has_started(folder):
            record.write_unstarted(folder)
        return free


@contextmanager
def _lock(folder: Path) -> Iterator[bool]:
    if not folder.exists():
        yield True
    elif (descriptor := try_lock(folder / record.LOCK)) is None:
        yield False
    else:
        try:
            yield True
        finally:
            os.close(descriptor)


@dataclass(frozen=True)
class _Keeper:
    process: subprocess.Popen[bytes]
    replies: asyncio.StreamReader
    requests: asyncio.StreamWriter

    @classmethod
    async def start(cls) -> _Keeper:
        ours, theirs = socket.socketpair()
        with theirs:
            # Not an asyncio subprocess: the loop would kill it on its way out, and a keeper must outlive us.
            process = subprocess.Popen(
                [sys.executable, "-S", "-P", "-m", KEEPER],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={**os.environ, "PYTHONPATH": _import_path()},
                start_new_session=True,
            )
        return cls(process, *await asyncio.open_unix_connection(sock=ours))

    async def ask(self, request: bytes) -> bytes:
        """The keeper's reply, or nothing if it died."""
        self.requests.write(request + b"\n")
        try:
            return await self.replies.readline()
        except ConnectionError:
            return b""

    def dismiss(self) -> None:
        self.requests.close()


def _import_path() -> str:
    """Where inspan and psutil are, and none of the workflow's folders, whose files could shadow any module."""
    from importlib.util import find_spec

    specs = (find_spec(package) for package in ("inspan", "psutil"))
    libraries = [str(Path(spec.origin).parents[1]) for spec in specs if spec and spec.origin]
    return os.pathsep.join([str(Path(os.__file__).parent), *libraries])
