"""Which mechanism this machine has, found by trying it."""

from __future__ import annotations

import os
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from inspan.launch.sandbox import bubblewrap, landlock

NO_MECHANISM = "no sandbox can start here: bubblewrap is missing or refused, and the kernel offers no Landlock"
_SYSTEM_PATH = "/usr/bin:/bin:/usr/local/bin"
_INSTALLERS = {"apt-get": "install", "dnf": "install", "zypper": "install", "pacman": "-S", "apk": "add"}
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_PROFILE = "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict"
_TRIAL_SECONDS = 60


@dataclass(frozen=True)
class Mechanism:
    bwrap: str | None
    """The program. None means Landlock."""

    @property
    def name(self) -> str:
        return "bubblewrap" if self.bwrap else "Landlock"

    @property
    def gaps(self) -> str | None:
        """What it does not cover, in one line."""
        if self.bwrap:
            return None
        gaps = [
            "git's hooks and the settings in a folder that the job may write",
            "the settings of a Claude or Codex that has a saved login",
            "the names and modes of files",
            *(gap for since, gap in landlock.COVERED_SINCE.items() if landlock.version() < since),
        ]
        return f"bubblewrap cannot start here, so Landlock confines the work; it does not guard {'; '.join(gaps)}"

    @property
    def nests(self) -> bool:
        """Whether a program inside can start a bubblewrap of its own."""
        return self.bwrap is not None and _starts(self.bwrap, self.bwrap, *bubblewrap.NESTED)


def mechanism() -> Mechanism | None:
    if (bwrap := _bwrap()) and _starts(bwrap):
        return Mechanism(bwrap)
    return Mechanism(None) if landlock.version() >= landlock.OLDEST else None


def cure() -> str:
    """What is most likely to let bubblewrap start."""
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
