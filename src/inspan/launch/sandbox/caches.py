"""Each project has caches of its own. The user's are not shared: what an agent put there would run outside."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from inspan.harness.environment import folder_of

_PLACES = {
    "XDG_CACHE_HOME": "",
    "UV_CACHE_DIR": "uv",
    "UV_TOOL_DIR": "uv-tools",
    "PIP_CACHE_DIR": "pip",
    "npm_config_cache": "npm",
    "npm_config_store_dir": "pnpm",
    "PNPM_HOME": "pnpm-home",
    "YARN_CACHE_FOLDER": "yarn",
    "YARN_GLOBAL_FOLDER": "yarn-berry",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "CARGO_HOME": "cargo",
    "GOCACHE": "go-build",
    "GOPATH": "go",
    "GOMODCACHE": "go/pkg/mod",
    "GRADLE_USER_HOME": "gradle",
}
_NPM_LOGIN = re.compile(rb"(?im)^.*(_auth|_password|://[^/\s]+@).*\n?")
_NPM_VARIABLE = re.compile(rb'[^=]*=[ \t"]*\$\{(\w+)\??\}[\s"]*')


def root(env: Mapping[str, str]) -> Path:
    chosen = env.get("INSPAN_HOME")
    own = Path(chosen).expanduser() if chosen else folder_of(env, "XDG_CACHE_HOME", ".cache") / "inspan"
    return own.resolve() / "caches"


def name_for(project: Path) -> str:
    return f"{project.name[:40]}-{hashlib.sha256(os.fsencode(project)).hexdigest()[:12]}"


def folder_for(project: Path, env: Mapping[str, str]) -> Path:
    folder = root(env) / name_for(project)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.touch()  # `gc` goes by this time, and by the lock that each keeper holds on the folder.
    return folder.resolve()


def variables(cache: Path, env: Mapping[str, str]) -> dict[str, str]:
    moved = {name: str(cache / place) for name, place in _PLACES.items()}
    moved |= {name: moved[name.lower()] for name in env if name.lower() in moved}  # npm reads either case.
    if (browsers := folder_of(env, "XDG_CACHE_HOME", ".cache") / "ms-playwright").is_dir():
        moved["PLAYWRIGHT_BROWSERS_PATH"] = env.get("PLAYWRIGHT_BROWSERS_PATH", str(browsers))
    pythons = Path(env.get("UV_PYTHON_INSTALL_DIR") or folder_of(env, "XDG_DATA_HOME", ".local/share") / "uv/python")
    if not any(pythons.glob("*-*")):  # Else the user's own are the ones to use.
        moved["UV_PYTHON_INSTALL_DIR"] = str(cache / "uv-python")
    _lend(folder_of(env, "CARGO_HOME", ".cargo"), "config*", cache, "cargo")
    for pattern in ("gradle.properties", "init.*"):
        _lend(folder_of(env, "GRADLE_USER_HOME", ".gradle"), pattern, cache, "gradle")
    # Poetry keeps environments in its cache. The user's can be run, and a checkout gets one of its own.
    _lend(folder_of(env, "XDG_CACHE_HOME", ".cache") / "pypoetry/virtualenvs", "*-py*", cache, "pypoetry/virtualenvs")
    return moved | {"UV_LINK_MODE": env.get("UV_LINK_MODE", "copy")}  # No hard link crosses a mount.


def npm_settings(env: Mapping[str, str], launch: Path) -> dict[str, str]:
    """npm keeps its registry's address and its tokens in one file. The launch gets a copy with no token.

    A line that only names a variable stays, if the launch has that one.
    """

    def kept(login: re.Match[bytes]) -> bytes:
        named = _NPM_VARIABLE.fullmatch(login[0])
        return login[0] if named and named[1].decode() in env else b""

    original = folder_of(env, "HOME", "") / ".npmrc"
    if "npm_config_userconfig" in map(str.lower, env) or not os.path.isfile(original):
        return {}
    (launch / "npmrc").write_bytes(_NPM_LOGIN.sub(kept, original.read_bytes()))
    return {"npm_config_userconfig": str(launch / "npmrc")}


def _lend(users: Path, pattern: str, cache: Path, place: str) -> None:
    """Link what a tool would miss once its folder has moved."""
    for original in users.glob(pattern):
        with suppress(OSError), ExitStack() as cleanup:
            # By descriptor, since a launch may put a link in a folder's place at any moment.
            folder = None
            for name in (str(cache), *place.split("/")):
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
                folder = os.open(name, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                cleanup.callback(os.close, folder)
            os.symlink(original, original.name, dir_fd=folder)
