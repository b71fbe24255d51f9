"""The variables that a run last had, so that a resume from elsewhere can go on with them. No secret is stored."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from inspan._variables import GIT_LOCATION

Stored = dict[str, Any]
"""`values` by name, and the names of the `secrets`."""

_SECRET_NAME = re.compile(
    r"TOKEN(?!S|IZER)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK|PRIVATE_|SIGNATURE|AUTHORIZATION|HEADERS"
    r"|(KEYS?|(?<!BY)PASS)\d*(_|$)|(^|_)(PW|PWD|PIN|PAT|AUTH|DSN|SALT|JWT|OTP|SESSION|CREDS?)(_|$)",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(
    r"://[^\s@]{1,2000}@|://\S{1,2000}\?|(token|secret|passw\w*|pwd|key|auth\w*)\W{0,2}[=:]|bearer |-----BEGIN"
    r"|(^|\s)(-u|--(proxy-)?user)[ =]?[^\s:]{1,200}:\S",
    re.IGNORECASE,
)
_WORD = re.compile(r"[A-Za-z0-9+=]{16,}|[0-9a-f-]{36}")
_PLAIN_WORDS = re.compile(
    r"[a-z+=]*|(?!.*(?i:[^aeiouy]{5}))[+=]?[A-Z]?[a-z]{2,}([A-Z][a-z]+)*([A-Z][a-z]{3,})(=[a-z]+)?"
)
"""As in `internationalization`, `AdministratorAccess` and `StrictHostKeyChecking=no`."""
_OF_THE_SESSION = re.compile(
    r"_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|STY|WINDOW|WINDOWID|INSPAN_HOME|INSPAN_LAUNCH|JOURNAL_STREAM|INVOCATION_ID"
    r"|(WAYLAND_)?DISPLAY|XAUTHORITY|GPG_TTY|XDG_RUNTIME_DIR|(COLOR)?TERM|LS_COLORS"
    r"|(SSH|TERM|TMUX|DBUS|XDG_SESSION|VSCODE|KITTY|ALACRITTY|GNOME_TERMINAL|KONSOLE|WT|SYSTEMD)(_.*)?"
)
"""These name a terminal or a login, which may be gone by the time of a resume."""
_LONGEST_VALUE = 2**16


def to_store(present: Mapping[str, str]) -> Stored:
    ours = {name: value for name, value in present.items() if not _is_of_the_session(name)}
    secrets = {name for name, value in ours.items() if _is_secret(name, value)}
    return {"values": {name: ours[name] for name in ours.keys() - secrets}, "secrets": sorted(secrets)}


def restored(stored: Stored | None, present: Mapping[str, str]) -> dict[str, str]:
    """The run's own variables, with the secrets and the session of the present environment."""
    if stored is None:
        return dict(present)
    taken = {
        name: value
        for name, value in present.items()
        if _is_of_the_session(name) or name in stored["secrets"] or _SECRET_NAME.search(name)
    }
    return taken | dict(stored["values"])


def differences(before: Stored, now: Stored) -> str:
    """The names that differ, as a phrase; empty if none does. Whether a secret has changed cannot be known."""
    old, new = (dict.fromkeys(it["secrets"]) | it["values"] for it in (before, now))
    kinds = {
        "no longer set": old.keys() - new.keys(),
        "changed": {name for name in old.keys() & new.keys() if old[name] != new[name]},
        "new": new.keys() - old.keys(),
    }
    return "; ".join(f"{kind}: {', '.join(sorted(names))}" for kind, names in kinds.items() if names)


def _is_of_the_session(name: str) -> bool:
    return name in GIT_LOCATION or bool(_OF_THE_SESSION.fullmatch(name))


def _is_secret(name: str, value: str) -> bool:
    if _SECRET_NAME.search(name) or len(value) > _LONGEST_VALUE or _SECRET_VALUE.search(value):
        return True
    # A long run of letters and digits is taken for a key, unless it is part of a path, as in a Nix store.
    is_paths = name.endswith("PATH") or value.startswith("/")
    return not is_paths and not all(map(_PLAIN_WORDS.fullmatch, _WORD.findall(value)))
