"""A plan's rules as the settings of srt, the sandbox runtime that confines a process with Seatbelt on macOS.

It is a Node program that starts a chain of shells, all outside the sandbox. So it gets a folder and variables of its
own, which also keeps its built-in list of guarded names, such as `.vscode`, from applying to the work directory.
What is said of it here is as of `VERSION`.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from inspan.launch.sandbox.mechanisms import Mechanism
from inspan.launch.sandbox.plan import UNSEEN, WRITABLE, Access, Unconfinable, access_of, parents

VERSION = "0.0.84"
ON_SEATBELT = sys.platform == "darwin"
"""On Linux, srt uses bubblewrap, in a network of its own."""
_SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
_SHARED_BY_DEFAULT = "/tmp/claude"
_SERVICES = ("com.apple.FSEvents", "com.apple.SystemConfiguration.configd")
"""To watch files, and to read the network's settings."""
_TRIAL_SECONDS = 60


def mechanism() -> Mechanism | None:
    programs = _programs()
    return Mechanism("srt", programs, holds_missing=ON_SEATBELT) if programs and not _fault(programs) else None


def why_none() -> str:
    programs = _programs()
    return f"srt, which needs Node 22.12, fails ({_fault(programs)})" if programs else "srt or Node is not installed"


def cure() -> str:
    install = f"npm install -g @anthropic-ai/sandbox-runtime@{VERSION}"
    return install if shutil.which("node") else f"brew install node && {install}"


def check(rules: Mapping[str, Access]) -> None:
    """A path that srt is told to guard holds nothing that may be written."""
    for guarded in _guarded(rules):
        if inner := next((it for it in rules if rules[it] in WRITABLE and guarded in parents(it)), None):
            outer = next(it for it in parents(guarded) if rules.get(it) in WRITABLE)
            cause = f"srt cannot guard {guarded} from a job that may write both {outer} and {inner}"
            raise Unconfinable(f"{cause}; work in a folder below, or allow all of it or none")


def command(
    programs: Sequence[str], rules: Mapping[str, Access], folder: str, ports: Sequence[int], *, loopback: bool
) -> tuple[list[str], dict[str, str]]:
    """What goes before a program's words, and srt's variables. Run it in `folder`, whose `tmp` is the program's."""
    node, script, link, packages = programs
    os.mkdir(temporary := f"{folder}/tmp")
    shown = [it for it in (folder, packages, link) if access_of(it, rules) in UNSEEN]
    chosen = settings({**rules, **dict.fromkeys(shown, "read"), temporary: "write"}, ports, loopback=loopback)
    chosen["network"]["allowUnixSockets"] = [temporary]
    Path(folder, "settings.json").write_text(json.dumps(chosen))
    env = {"PATH": f"{_SYSTEM_PATH}:{os.path.dirname(link)}", "HOME": folder, "TMPDIR": folder}
    return [node, script, "--settings", f"{folder}/settings.json", "--"], env


def settings(rules: Mapping[str, Access], ports: Sequence[int], *, loopback: bool) -> dict[str, Any]:
    """srt has no open network but one that opens every socket too. So all goes by the proxy, on the first port."""
    hidden = [it for it in rules if _is_unseen(it, rules) and not _is_unseen(os.path.dirname(it), rules)]
    shown = [it for it in rules if not _is_unseen(it, rules) and _is_unseen(os.path.dirname(it), rules)]
    if not ON_SEATBELT:  # There it mounts a shown folder over the writable ones in it. Those it hides, it mounts again.
        hidden += [it for it in rules if rules[it] in WRITABLE and os.path.isdir(it) and {*parents(it)} & {*shown}]
    shared = [it for it in [os.path.realpath(_SHARED_BY_DEFAULT)] if not _is_opened(it, rules)]
    return {
        "filesystem": {
            "denyRead": [_as_pattern(it) if _is_between(it, shown) else _literal(it) for it in hidden],
            "allowRead": [*map(_literal, shown)],
            "allowWrite": [_literal(it) for it in rules if rules[it] in WRITABLE],
            "denyWrite": [*map(_literal, (*_guarded(rules), *shared))],
        },
        "network": {
            "allowedDomains": [],
            "deniedDomains": [],
            "httpProxyPort": ports[0],
            "socksProxyPort": ports[0],
            "allowLocalPorts": [*ports],
            "allowLocalBinding": loopback,
            "allowMachLookup": _SERVICES,
        },
        "allowPty": True,
        "enableWeakerNetworkIsolation": True,  # Else no program that asks the system can check a certificate.
    }


def _guarded(rules: Mapping[str, Access]) -> list[str]:
    return [it for it in rules if rules[it] not in WRITABLE and access_of(os.path.dirname(it), rules) in WRITABLE]


def _is_unseen(path: str, rules: Mapping[str, Access]) -> bool:
    return access_of(path, rules) in UNSEEN


def _is_opened(path: str, rules: Mapping[str, Access]) -> bool:
    return access_of(path, rules) in WRITABLE or any(rules[it] in WRITABLE and path in parents(it) for it in rules)


def _is_between(path: str, others: Sequence[str]) -> bool:
    """Whether one of them is above it, and one below."""
    return any(it in others for it in parents(path)) and any(path in parents(it) for it in others)


def _literal(path: str) -> dict[str, Any]:
    return {"path": path, "literal": True}


def _as_pattern(path: str) -> str:
    """On macOS, a path that is hidden inside a shown one hides all below it. A pattern spares what is shown there."""
    return re.sub(r"[*?\[]|[A-Za-z0-9](?=[^A-Za-z0-9]*$)", r"[\g<0>]", path)


def _programs() -> tuple[str, ...]:
    """Node, srt's script, the link to that, and its packages. npm puts the link beside the Node that it ran on."""
    link = shutil.which(os.environ.get("INSPAN_SRT") or "srt")
    node = link and (shutil.which("node", path=os.path.dirname(link)) or shutil.which("node"))
    if not (link and node):
        return ()
    script = os.path.realpath(link)
    return os.path.realpath(node), script, os.path.abspath(link), "".join(script.partition("/node_modules")[:2])


@cache
def _fault(programs: tuple[str, ...]) -> str | None:
    """Another program has that name too, so it must show that it runs a command, and confines it."""
    with tempfile.TemporaryDirectory(prefix="inspan-", dir="/tmp") as made:
        words, env = command(programs, {}, folder := os.path.realpath(made), [1], loopback=False)
        words += ["/bin/sh", "-c", "echo > tmp/allowed; echo > refused"]
        try:
            done = subprocess.run(words, input=b"", capture_output=True, cwd=folder, env=env, timeout=_TRIAL_SECONDS)
        except (OSError, subprocess.TimeoutExpired) as error:
            return str(error)
        if os.path.exists(f"{folder}/refused"):
            return "it confines nothing"
        return None if os.path.exists(f"{folder}/tmp/allowed") else complaint(os.fsdecode(done.stderr))


def complaint(stderr: str) -> str:
    lines = stderr.strip().splitlines() or ["it ran nothing"]
    return next((it for it in lines if "Error" in it), lines[0]).strip()[:300]
