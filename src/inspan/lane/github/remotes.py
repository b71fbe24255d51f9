"""Which of a clone's remotes has the base, which takes a lane's branch, and what GitHub calls them."""

from __future__ import annotations

import os
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass, replace

from inspan._threads import in_thread
from inspan.lane.github.gh import Address, Gh, GitHubError, unless_refused
from inspan.workspace import Repository

_PATH = r"(?P<owner>\w[\w.-]*)/(?P<name>[\w.-]+?)(?:\.git)?/*"
_HOST = r"(?P<host>\w[\w.-]*)"
_URL = re.compile(rf"(?P<scheme>[\w+]+)://(?:[^/]*@)?{_HOST}(?::\d*)?/+{_PATH}")
_SCP = re.compile(rf"(?P<scheme>)(?:[^/:]*@)?{_HOST}:/?{_PATH}")
_NAMED = re.compile(rf"(?:{_HOST}/)?{_PATH}")
_GITHUB = "github.com"


@dataclass(frozen=True)
class Remotes:
    base: str = "origin"
    """The remote that has the base, the issues and the pull requests; or its URL, if the clone has none for it."""
    push: str = "origin"
    fork: str | None = None
    """The owner of `push`, if that is a fork of `base`."""


async def choose(repository: Repository) -> Remotes:
    """As gh does, except that work goes upstream only from a real fork: a private copy has an `upstream` too."""
    names = (await repository.git("remote")).split()
    if "origin" not in names and len(names) != 1:
        raise GitHubError(f"{repository.root} has no remote named origin; add one with `git remote add`")
    home = "origin" if "origin" in names else names[0]
    known = {name: address for name in names if (address := await _address(repository, name))}
    preferred = await repository.git("config", "remote.pushDefault", ok=(0, 1))
    push = preferred if preferred in known else home
    target = _from_environment() or await _gh_default(repository, known) or known.get("upstream") or known.get(home)
    ours = known.get(push)
    elsewhere = await _parse(await repository.git("config", f"remote.{push}.pushurl", ok=(0, 1)))
    if ours and elsewhere and not _same(ours, elsewhere):
        cure = "give that a remote of its own, and name it in `git config remote.pushDefault`"
        raise GitHubError(f"{push} fetches from {ours} but pushes to {elsewhere}, which a lane cannot watch; {cure}")
    if target and ours and target.host in ("", ours.host) and not _same(target, ours):
        about = await unless_refused(Gh(ours, repository.root).view("owner,parent"), {})
        if about.get("parent"):
            if ours.owner.lower() == target.owner.lower():  # gh names a fork by its owner alone.
                cure = f"work in a clone of {target}, or stay in the fork: gh repo set-default {ours}"
                raise GitHubError(f"gh cannot open a pull request from {ours} to a repository of its owner; {cure}")
            url = f"https://{ours.host}/{target.owner}/{target.name}.git"
            base = next((name for name, address in known.items() if _same(address, target)), url)
            return Remotes(base, push, about["owner"]["login"])
    return Remotes(home, home)


async def address_of(repository: Repository, remote: str) -> Address:
    if address := _from_environment() or await _parse(remote) or await _address(repository, remote):
        return address
    raise GitHubError(f"the remote {remote} of {repository.root} names no GitHub repository; set GH_REPO=OWNER/REPO")


def _from_environment() -> Address | None:
    if not (text := os.environ.get("GH_REPO", "").strip()):
        return None
    if address := _named(text):
        return address
    raise GitHubError("GH_REPO must be OWNER/REPO or HOST/OWNER/REPO")


def _named(text: str) -> Address | None:
    found = _URL.fullmatch(text) or _SCP.fullmatch(text) or _NAMED.fullmatch(text)
    return found and Address(_canonical(found["host"] or ""), found["owner"], found["name"])


async def _gh_default(repository: Repository, known: dict[str, Address]) -> Address | None:
    """What `gh repo set-default` chose."""
    for name, address in known.items():
        if chosen := await repository.git("config", f"remote.{name}.gh-resolved", ok=(0, 1)):
            other = _named(chosen)
            return replace(other, host=address.host) if other else address
    return None


async def _address(repository: Repository, remote: str) -> Address | None:
    """`insteadOf` may turn a short name into GitHub's address, or GitHub's address into a mirror's."""
    written = (await repository.git("config", "--get-all", f"remote.{remote}.url", ok=(0, 1))).partition("\n")[0]
    used = await repository.git("remote", "get-url", "--", remote, ok=(0, 2, 128))
    found = [address for url in dict.fromkeys((used, written)) if (address := await _parse(url))]
    return max(found, key=lambda it: (it.host == _GITHUB, "." in it.host), default=None)


async def _parse(url: str) -> Address | None:
    if not (found := _URL.fullmatch(url) or _SCP.fullmatch(url)):
        return None
    host = _canonical(found["host"])
    if host != _GITHUB and (not found["scheme"] or "ssh" in found["scheme"]):
        host = _canonical(await in_thread(_behind_alias, found["host"]))
    return Address(host, found["owner"], found["name"])


def _behind_alias(host: str) -> str:
    """`ssh -G` prints its settings for a host, and connects to nothing."""
    with suppress(OSError, subprocess.TimeoutExpired):
        shown = subprocess.run(["ssh", "-G", host], stdin=subprocess.DEVNULL, capture_output=True, timeout=30).stdout
        if found := re.search(rb"^hostname ([\w.-]+)$", shown, re.MULTILINE):
            return found[1].decode()
    return host


def _canonical(host: str) -> str:
    return _GITHUB if host.lower() in (f"www.{_GITHUB}", f"ssh.{_GITHUB}") else host.lower()


def _same(one: Address, other: Address) -> bool:
    return f"{one.owner}/{one.name}".lower() == f"{other.owner}/{other.name}".lower()
