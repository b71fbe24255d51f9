"""Which of bubblewrap and Landlock this machine has, and what a plan must know of them."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from inspan.core.model.policy import Policy
from inspan.launch.sandbox import bubblewrap, landlock
from inspan.launch.sandbox.mechanisms import Mechanism
from inspan.launch.sandbox.plan import Unconfinable, parents
from inspan.launch.sandbox.rules import Rules

_SYSTEM_PATH = "/usr/bin:/bin:/usr/local/bin"
_INSTALLERS = {"apt-get": "install", "dnf": "install", "zypper": "install", "pacman": "-S", "apk": "add"}
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_PROFILE = "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict"
_NAME_SERVICES = ("/var/lib/sss/", "/run/nscd/")
_TRIAL_SECONDS = 60


def mechanism() -> Mechanism | None:
    if (bwrap := _bwrap()) and _starts(bwrap):
        return Mechanism("bubblewrap", (bwrap,))
    if landlock.version() < landlock.OLDEST:
        return None
    gaps = [
        "the settings and git's history in a folder that the job may write",
        "the plugins of a Claude or Codex that has a saved login",
        "the names and modes of files",
        *(gap for since, gap in landlock.COVERED_SINCE.items() if landlock.version() < since),
    ]
    told = f"bubblewrap cannot start here, so Landlock confines the work; it does not guard {'; '.join(gaps)}"
    return Mechanism("Landlock", gaps=told)


def why_none() -> str:
    return "bubblewrap is missing or refused, and the kernel offers no Landlock"


def cure() -> str:
    sudo = "sudo " if os.geteuid() else ""
    if not _bwrap():
        installer = next(filter(shutil.which, _INSTALLERS), "apt-get")
        return f"{sudo}{installer} {_INSTALLERS[installer]} bubblewrap"
    if _APPARMOR.exists() and _APPARMOR.read_text().strip() == "1":
        install = f"{sudo}apt-get install apparmor-profiles && {sudo}cp {_PROFILE} /etc/apparmor.d"
        return f"{install} && {sudo}systemctl reload apparmor"
    if Path("/.dockerenv").exists():
        return "start the container with --security-opt seccomp=unconfined --security-opt systempaths=unconfined"
    return f"{sudo}sysctl user.max_user_namespaces=16384"


def nests(bwrap: str) -> bool:
    """Whether a program inside can start a bubblewrap of its own."""
    return _starts(bwrap, bwrap, *bubblewrap.NESTED)


def sockets() -> Iterator[str]:
    """Every socket that something listens on. A read-only mount does not stop a connection."""
    bound = re.findall(r"^(?:\S+ +){7}(/.*)", os.fsdecode(Path("/proc/net/unix").read_bytes()), re.MULTILINE)
    for path in set(bound):
        with suppress(OSError):
            if not path.startswith(_NAME_SERVICES) and Path(path).is_socket():
                yield path


def check_landlock(rules: Rules, policy: Policy, secret: Iterable[str]) -> None:
    if policy.hosts is not None and landlock.version() < landlock.PORTS_SINCE:
        raise Unconfinable("--allow-host needs bubblewrap, or Linux 6.7 for Landlock", cure())
    for path in (rules.real(it) for it in secret if os.access(it, os.F_OK)):
        above = next((it for it in parents(path) if rules.by_path.get(it) == "write"), None)
        if above and rules.by_path.get(path) == "hidden":
            raise Unconfinable(f"Landlock cannot hide {path} from a job that may write {above}; work in a folder below")


def _bwrap() -> str | None:
    # The system's own comes first: a folder on PATH, such as a project's venv, may be one that agents write.
    found = os.environ.get("INSPAN_BWRAP") or shutil.which("bwrap", path=_SYSTEM_PATH) or shutil.which("bwrap")
    return found and os.path.realpath(found)


@cache
def _starts(bwrap: str, *inside: str) -> bool:
    argv = [bwrap, *bubblewrap.isolation(), *inside, "/bin/sh", "-c", ":"]
    try:
        return not subprocess.run(argv, input=b"", capture_output=True, env={}, timeout=_TRIAL_SECONDS).returncode
    except (OSError, subprocess.TimeoutExpired):
        return False
