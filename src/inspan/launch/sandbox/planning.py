"""Turns a policy into a plan, by the files and variables of the machine that will run the process."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from os.path import realpath
from pathlib import Path
from typing import Any

import inspan
from inspan._variables import is_secret
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.policy import Policy
from inspan.core.model.text import excerpt
from inspan.core.seams.launcher import Process
from inspan.harness.footprints import Footprint, footprint_of, logins
from inspan.launch.sandbox import caches, landlock, private
from inspan.launch.sandbox.mechanisms import NO_MECHANISM, Mechanism, cure, mechanism
from inspan.launch.sandbox.plan import Access, Plan, Unconfinable, access_of, parents

_IN_TEMPORARY = re.compile(r"""(?<![\w>])(?<!> )(?:/var)?/tmp/[^/\s:;,'"`)]+""")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
_UNSEEN = ("hidden", "scratch")


def confine(process: Process, policy: Policy, folder: LaunchFolder, machine: Mapping[str, str]) -> dict[str, Any]:
    """The parts of a keeper's request that confinement changes. `machine` is the environment to inherit."""
    if (found := mechanism()) is None:
        raise Unconfinable(NO_MECHANISM, cure())
    try:
        return _confine(process, policy, folder, machine, found)
    except OSError as error:
        raise Unconfinable(f"cannot prepare its sandbox: {error.strerror} ({error.filename})") from None


def _confine(
    process: Process, policy: Policy, folder: LaunchFolder, machine: Mapping[str, str], found: Mechanism
) -> dict[str, Any]:
    workdir = process.workdir or folder.path
    agent = footprint_of(policy.agent, machine, workdir)
    cache = caches.folder_for(policy.project or workdir, machine)
    env = _inherited(machine, policy, agent) | caches.variables(cache, machine)
    if not any(path.name == ".npmrc" for path in policy.read):
        env |= caches.npm_settings(machine, folder.path)
    env |= {**agent.env, "PWD": str(workdir), **process.env}
    argv = process.argv if not agent.unnested or found.nests else agent.unnested(process.argv)

    rules = _Rules(realpath(workdir))
    secret = [*private.keys(machine), *map(str, logins(machine))]
    rules.hide([*secret, *private.inspans_own(machine, folder.path)])
    rules.hide(private.TEMPORARY, "scratch")
    rules.show_temporary([*argv, *env.values(), *map(realpath, _programs(argv[0], env)), *_git_folders(workdir)])
    rules.show_temporary(_borrowed_from(workdir))
    rules.hide(private.socket_folders(machine))
    rules.show([*map(realpath, private.SYSTEM_NEEDS), *_programs(argv[0], env), *_git_folders(workdir)])
    # A repository in inspan's own folders is a throwaway, which its owner disarms.
    lasting = [path for path in map(realpath, policy.write) if not (path.endswith("/.git") and rules.is_hidden(path))]
    rules.allow([folder.path, workdir, *policy.read, *agent.read], "read")
    rules.allow([folder.outputs, cache, *policy.write, *agent.write], "write")
    opened = set(map(realpath, [*policy.write, *agent.write]))
    guarded = [it for path in lasting for it in private.guarded_in(path)]
    rules.guard([*guarded, *private.guarded_in_home(machine), *secret, *filter(None, [found.bwrap])], opened)
    rules.give_home(agent, narrowly=not found.bwrap)
    rules.hide_readable(private.sockets())
    if not found.bwrap:
        _check_landlock(policy, rules.by_path, secret)
        env |= {name: str(cache / name.lower()) for name in agent.movable}

    plan = Plan(
        bwrap=found.bwrap,
        rules=rules.needed(),
        watched=sorted(set(rules.watched)),
        hosts=None if policy.hosts is None else list(policy.hosts),
        upstream={name.lower().removesuffix("_proxy"): machine[name] for name in _PROXIES if machine.get(name)},
    )
    return {"argv": list(argv), "env": env, "sandbox": plan}


class _Rules:
    def __init__(self, workdir: str) -> None:
        self.by_path: dict[str, Access] = {}
        self.watched: list[str] = []
        self._workdir = workdir

    def hide(self, paths: Iterable[str], access: Access = "hidden") -> None:
        self.by_path |= {realpath(path): access for path in paths if os.path.exists(path)}

    def hide_readable(self, paths: Iterable[str]) -> None:
        self.hide([it for it in map(realpath, paths) if it not in self.by_path and self._access(it) == "read"])

    def is_hidden(self, path: str) -> bool:
        return self._access(path) == "hidden"

    def show_temporary(self, texts: Iterable[str]) -> None:
        """The temporary folders are private, but a project, a program or a home may lie in one."""
        for path in set(_IN_TEMPORARY.findall("\n".join([self._workdir, *texts]))):
            if (os.path.isdir(path) or os.path.isfile(path)) and not os.path.islink(path):
                self.by_path.setdefault(path, "read")

    def show(self, paths: Iterable[str]) -> None:
        """Never by way of a link, which an earlier launch may have pointed at a key."""
        for path in map(os.path.abspath, paths):
            if self._access(path) in _UNSEEN and os.path.exists(path) and realpath(path) == path:
                self.by_path.setdefault(path, "read")

    def allow(self, paths: Iterable[Path], access: Access) -> None:
        for path in paths:
            real = realpath(path)
            if not self._leaves_workdir(os.path.abspath(path), real):
                self.by_path[real] = access

    def guard(self, paths: Iterable[str], exempt: Container[str]) -> None:
        for path in paths:
            if not os.path.lexists(path) or os.path.islink(path):
                place = realpath(os.path.dirname(path))
                if self._is_writable(place) and realpath(path) not in exempt:
                    self.watched.append(os.path.join(place, os.path.basename(path)))
            if os.path.exists(path) and self._is_writable(real := realpath(path)) and real not in exempt:
                self.by_path[real] = "read"

    def give_home(self, agent: Footprint, *, narrowly: bool) -> None:
        """Its state may be written. All else there is the user's: settings, hooks, plugins, scripts."""
        if agent.home is None:
            return
        home = realpath(agent.home)
        if self.by_path.get(home) == "write":
            return
        opened = {path for path, access in self.by_path.items() if access == "write"}
        self.by_path[home] = "write" if narrowly and agent.renames else "home"
        for name in os.listdir(home):
            path = f"{home}/{name}"
            if name in agent.scratch:
                self.hide([path], "scratch")
            elif not agent.is_state(name):
                self.guard([path], opened)
            elif narrowly or os.path.islink(path):
                self.by_path[realpath(path)] = "write"
        self.guard([f"{home}/{name}".rstrip("/") for name in agent.obeyed if not agent.is_state(name)], opened)

    def needed(self) -> dict[str, Access]:
        """Less the rules that hide what is hidden already."""
        return {
            path: access
            for path, access in self.by_path.items()
            if not (access == "hidden" and self._access(os.path.dirname(path)) in _UNSEEN)
        }

    def _is_writable(self, path: str) -> bool:
        return self._access(path) in ("write", "home")

    def _access(self, path: str) -> Access:
        return access_of(path, self.by_path)

    def _leaves_workdir(self, path: str, real: str) -> bool:
        """Whether a link in the work directory leads out of it. An earlier launch may have made it."""
        return self._workdir in parents(path) and self._workdir not in (real, *parents(real))


def _inherited(machine: Mapping[str, str], policy: Policy, agent: Footprint) -> dict[str, str]:
    wanted = [*policy.env, *agent.variables, *_PROXIES]
    return {
        name: value
        for name, value in machine.items()
        if not (name in private.SOCKET_VARIABLES or is_secret(name, value))
        or any(fnmatchcase(name, pattern) for pattern in wanted)
    }


def _programs(program: str, env: Mapping[str, str]) -> Iterator[str]:
    """Wherever programs are installed, even in a folder that is hidden."""
    path = env.get("PATH", os.defpath)
    yield from (folder for folder in path.split(os.pathsep) if folder.startswith("/"))
    yield from (sys.prefix, sys.base_prefix, os.path.dirname(inspan.__path__[0]))
    if found := shutil.which(program, path=path):
        yield found


def _git_folders(workdir: Path) -> list[str]:
    """Where a linked worktree's repository is."""
    with suppress(OSError):
        if (workdir / ".git").is_file():
            own = workdir / os.fsdecode((workdir / ".git").read_bytes()).removeprefix("gitdir:").strip()
            shared = own.parents[1] if own.parent.name == "worktrees" else own
            return [realpath(shared)] if (shared / "HEAD").is_file() else []
    return []


def _borrowed_from(workdir: Path) -> list[str]:
    """The repository whose objects a checkout uses."""
    alternates = workdir / ".git/objects/info/alternates"
    return excerpt(alternates, 5000).splitlines()[:1] if alternates.is_file() else []


def _check_landlock(policy: Policy, rules: Mapping[str, Access], secret: Iterable[str]) -> None:
    if policy.hosts is not None and landlock.version() < landlock.PORTS_SINCE:
        raise Unconfinable("--allow-host needs bubblewrap, or Linux 6.7 for Landlock")
    for path in secret:
        above = next((it for it in parents(path) if rules.get(it) == "write"), None)
        if above and rules.get(path) == "hidden":
            raise Unconfinable(f"Landlock cannot hide {path} from a job that may write {above}; work in a folder below")
