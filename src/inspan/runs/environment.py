"""The variables that a run last had, so that a resume from elsewhere can go on with them. No secret is stored."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from inspan._variables import GIT_LOCATION, OF_THE_SESSION, SECRET_NAME, is_secret

Stored = dict[str, Any]
"""`values` by name, and the names of the `secrets`."""


def without_the_session(present: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in present.items() if not _is_of_the_session(name)}


def to_store(present: Mapping[str, str]) -> Stored:
    ours = without_the_session(present)
    secrets = {name for name, value in ours.items() if is_secret(name, value)}
    return {"values": {name: ours[name] for name in ours.keys() - secrets}, "secrets": sorted(secrets)}


def restored(stored: Stored | None, present: Mapping[str, str]) -> dict[str, str]:
    """The run's own variables, with the secrets and the session of the present environment."""
    if stored is None:
        return dict(present)
    taken = {
        name: value
        for name, value in present.items()
        if _is_of_the_session(name) or name in stored["secrets"] or SECRET_NAME.search(name)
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
    return name in GIT_LOCATION or bool(OF_THE_SESSION.fullmatch(name))
