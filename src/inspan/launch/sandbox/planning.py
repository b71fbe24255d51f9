"""Turns a policy into a plan, by the files and variables of the machine that will run the process."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from inspan._variables import OF_THE_SESSION, is_secret
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.policy import Policy
from inspan.core.model.text import excerpt
from inspan.core.seams.launcher import Process
from inspan.harness.footprints import FILLINGS, Footprint, footprint_of, logins
from inspan.launch.sandbox import caches, private
from inspan.launch.sandbox.mechanisms import Mechanism, cure, mechanism, why_none
from inspan.launch.sandbox.plan import Plan, Unconfinable
from inspan.launch.sandbox.rules import Rules

_IN_TEMPORARY = re.compile(r"""(?<!\w)(?:/private)?(?:/var)?/tmp/[^\s:;,'"`)]+""")
_TOP_IN_TEMPORARY = re.compile(r"((?:/private)?(?:/var)?/tmp)/([^/]+)")
_SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")
_NAMES_AN_INPUT = re.compile(r"PATH$|HOME$|ROOT$|CONFIG|CERT|CA_BUNDLE|VIRTUAL_ENV", re.IGNORECASE)
_OF_AN_AGENT = re.compile(r"(ANTHROPIC|CLAUDE|OPENAI|CODEX|GEMINI|OPENCODE|PI|INSPAN)_")
_NAME_COMMANDS = ("settings.json", "config.toml", "hooks.json", ".env")
_MOST_NAMED = 10
_INSTALLED_IN = str(Path(__file__).parents[3])
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")


def confine(process: Process, policy: Policy, folder: LaunchFolder, machine: Mapping[str, str]) -> dict[str, Any]:
    """The parts of a keeper's request that confinement changes. `machine` is the environment to inherit."""
    if (found := mechanism()) is None:
        raise Unconfinable(why_none(), cure())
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
    withheld = _withheld(machine, policy, agent)
    env = {name: machine[name] for name in machine.keys() - withheld} | caches.variables(cache, machine)
    if not any(path.name == ".npmrc" for path in policy.read):
        env |= caches.npm_settings(env, folder.path)
    env |= {**agent.env, "PWD": str(workdir), **process.env}
    env |= agent.without_scratch(env) if found.name == "srt" else {}
    argv = process.argv if not agent.unnested or _nests(found) else agent.unnested(process.argv)

    rules, secret = Rules(workdir), [*private.keys(machine), *map(str, logins(machine))]
    rules.hide([*secret, *private.inspans_own(machine, folder.path), *private.socket_folders(machine)])
    rules.hide(map(str, policy.hide))
    rules.hide(private.TEMPORARY, "scratch")
    env |= _show_programs(rules, argv, env, workdir, policy.project or workdir)
    folders = list(filter(os.path.isdir, dict.fromkeys(map(rules.real, policy.write))))
    users = [it for it in folders if rules.access(it) != "hidden"]
    narrowly = found.name == "Landlock"
    # Landlock can keep nothing back in a writable folder. In inspan's own, at least, all that appears is the launch's.
    guarded = list(_guarded(rules, [it for it in folders if it not in users] if narrowly else folders))
    rules.allow([folder.path, workdir, *policy.read, *agent.read], "read")
    rules.allow([folder.outputs, cache, *policy.write, *agent.write], "write")
    rules.guard([*guarded, *found.programs])
    _guard_users_home(rules, machine, secret)
    _give_home(rules, agent, found)
    if found.holds_missing:
        rules.hold_missing()
    elif not narrowly and (top := rules.real(workdir)) in users and os.listdir(top):  # A clone wants it empty.
        rules.reserve(f"{top}/{name}" for name in private.SETTINGS_FOLDERS)
    own = [*map(os.path.basename, found.programs)]
    for searched in (rules.real(it) for it in os.get_exec_path(machine) if it.startswith("/")):
        rules.guard(private.programs_in(searched, own) if rules.is_writable(searched) else ())
    _fit(rules, found, policy, secret)
    missing = (f"{folder}/{name}" for folder in users for name in private.SETTINGS_FILES)
    rules.judge(rules.watched.intersection(missing))
    if narrowly:
        rules.judge(_open_under_landlock(users, agent))
        env |= {name: str(cache / name.lower()) for name in agent.movable}

    plan = Plan(
        mechanism=found.name,
        programs=list(found.programs),
        rules=rules.needed(),
        watched=sorted(rules.watched),
        judged=sorted(rules.judged),
        placeholders=rules.placeholders,
        fillings=FILLINGS,
        cache=str(cache),
        warnings=[] if policy.agent else list(_tell_of(withheld - process.env.keys())),
        hosts=None if policy.hosts is None else list(policy.hosts),
        upstream={name.lower().removesuffix("_proxy"): machine[name] for name in _PROXIES if machine.get(name)},
    )
    return {"argv": list(argv), "env": env, "sandbox": plan}


def _withheld(machine: Mapping[str, str], policy: Policy, agent: Footprint) -> set[str]:
    wanted = [*policy.env, *agent.variables, *_PROXIES]
    withheld = {
        name
        for name, value in machine.items()
        if (name in private.SOCKET_VARIABLES or is_secret(name.removeprefix("GIT_CONFIG_KEY"), value))
        and not any(fnmatchcase(name, pattern) for pattern in wanted)
    }
    if any(name.startswith("GIT_CONFIG_") for name in withheld):
        withheld.add("GIT_CONFIG_COUNT")  # Git refuses to run with a part of that list.
    return withheld


def _tell_of(withheld: set[str]) -> Iterator[str]:
    """A test may skip itself for want of one."""
    others = withheld.difference(private.SOCKET_VARIABLES)
    if names := sorted(it for it in others if not (OF_THE_SESSION.fullmatch(it) or _OF_AN_AGENT.match(it))):
        listed = ", ".join(names[:_MOST_NAMED]) + (" and more" if names[_MOST_NAMED:] else "")
        yield f"the sandbox keeps these secret variables from commands: {listed}. If a test needs one, pass --env NAME"


def _show_programs(
    rules: Rules, argv: Sequence[str], env: Mapping[str, str], workdir: Path, project: Path
) -> dict[str, str]:
    """Programs may be installed in a folder that is hidden or private. Returns the PATH that finds them inside."""
    folders = env.get("PATH", os.defpath).split(os.pathsep)
    program = shutil.which(argv[0], path=os.pathsep.join(folders)) or "/"
    needed = [sys.prefix, sys.base_prefix, _INSTALLED_IN, program, *_git_folders(workdir)]
    needed += [*(it for it in folders if it.startswith("/")), *map(rules.real, private.SYSTEM_NEEDS)]
    # Of the user's /tmp, only inputs. A path that a command writes must be its own, or it would read a stale file.
    inputs = [*needed, *map(rules.real, needed), *map(rules.real, (workdir, project)), _borrowed_from(workdir), *argv]
    inputs += (it for name in filter(_NAMES_AN_INPUT.search, env) for it in env[name].split(os.pathsep))
    inputs += filter(_is_program, _IN_TEMPORARY.findall("\n".join([*argv, *env.values()])))
    tops = {f"{rules.real(top[1])}/{top[2]}" for top in map(_TOP_IN_TEMPORARY.match, inputs) if top}
    rules.show(path for path in tops if os.path.isdir(path) or os.path.isfile(path))
    rules.show(needed)
    # A version manager may keep its links in /run.
    return {"PATH": os.pathsep.join(rules.real(it) if it[:1] == "/" and rules.is_unseen(it) else it for it in folders)}


def _is_program(path: str) -> bool:
    return os.path.isfile(path) and (path.endswith(_SCRIPTS) or os.access(path, os.X_OK))


def _git_folders(workdir: Path) -> list[str]:
    """Where a linked worktree's repository is."""
    with suppress(OSError, ValueError):
        if (workdir / ".git").is_file():
            own = workdir / os.fsdecode((workdir / ".git").read_bytes()).removeprefix("gitdir:").strip()
            shared = own.parents[1] if own.parent.name == "worktrees" else own
            return [os.path.realpath(shared)] if (shared / "HEAD").is_file() else []
    return []


def _borrowed_from(workdir: Path) -> str:
    """The repository whose objects a checkout uses."""
    alternates = workdir / ".git/objects/info/alternates"
    return excerpt(alternates, 5000).partition("\n")[0] if os.path.isfile(alternates) else ""


def _guarded(rules: Rules, folders: Sequence[str]) -> Iterator[str]:
    # A repository in inspan's own folders is a throwaway, which its owner disarms.
    throwaways = {it for it in folders if it.endswith("/.git") and rules.access(it) == "hidden"}
    for folder in {*folders} - throwaways:
        yield from private.settings_in(folder)
        if f"{folder}/.git" not in throwaways:
            yield from private.obeyed_by_git(folder)


def _guard_users_home(rules: Rules, machine: Mapping[str, str], secret: Iterable[str]) -> None:
    """For a job that may write it, or a folder in it."""
    writable = tuple(path.rstrip("/") + "/" for path, access in rules.by_path.items() if access == "write")
    places = (*private.guarded_in_home(machine), *secret)
    rules.guard(path for path in places if f"{rules.real(path.rpartition('/')[0])}/".startswith(writable))


def _give_home(rules: Rules, agent: Footprint, found: Mechanism) -> None:
    """A CLI's state may be written. All else in its folder is the user's: settings, hooks, plugins, scripts."""
    if agent.home is None or rules.by_path.get(home := rules.real(agent.home)) == "write":
        return
    narrowly, has_scratch = found.name == "Landlock", found.name != "srt"
    rules.by_path[home] = "write" if narrowly and agent.renames else "home"
    guarded = []
    for name in {*os.listdir(home), *(name.rstrip("/") for name in agent.obeyed)}:
        path = f"{home}/{name}"
        if name in agent.scratch and has_scratch:
            rules.hide([path], "scratch")
        elif name in agent.scratch or not agent.is_state(name):
            guarded.append(path)
        elif narrowly:  # A link opens nothing, since a launch may have made it.
            rules.by_path[path] = "write"
    rules.guard(guarded)


def _open_under_landlock(folders: Sequence[str], agent: Footprint) -> Iterator[str]:
    """What names commands, but for that in a folder which was allowed by name."""
    for git in {it if it.endswith("/.git") else f"{it}/.git" for it in folders}:
        yield from (it for it in private.run_by_git(git) if f"{git}/hooks" not in folders or "/hooks/" not in it)
    if agent.home and agent.renames and os.path.realpath(agent.home) not in folders:
        yield from (f"{agent.home}/{name}" for name in _NAME_COMMANDS if name in agent.obeyed)


def _fit(rules: Rules, found: Mechanism, policy: Policy, secret: Iterable[str]) -> None:
    """What only one mechanism needs, or cannot do."""
    if found.name == "srt":
        from inspan.launch.sandbox import srt

        return srt.check(rules.needed())
    from inspan.launch.sandbox import linux

    rules.hide_if_only_readable(linux.sockets())
    return linux.check_landlock(rules, policy, secret) if found.name == "Landlock" else None


def _nests(found: Mechanism) -> bool:
    if found.name != "bubblewrap":
        return False
    from inspan.launch.sandbox import linux

    return linux.nests(*found.programs)
