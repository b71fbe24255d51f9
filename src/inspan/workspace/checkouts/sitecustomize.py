"""Makes Python import a checkout's code, where an environment has another checkout of the project installed.

A copy is put on PYTHONPATH, beside `places`: this checkout, then the others. It runs in the project's Python, which may
be as old as 3.7, after the .pth files and before the project's code. A clone that `places` lacks is recognised here,
since only now is it known which environment a command uses.
"""

from __future__ import annotations

import os
import sys
from functools import lru_cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from importlib.machinery import ModuleSpec
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
NAMES = {
    "pyproject.toml": r"""^\[(?:project|tool\.poetry)\].*\n(?:(?!\[).*\n)*?[ \t]*name\s*=\s*["']([\w.-]+)""",
    "setup.cfg": r"^\[metadata\].*\n(?:(?!\[).*\n)*?name\s*[=:]\s*([\w.-]+)",
    "setup.py": r"""\bsetup\([^()]*?\bname\s*=\s*["']([\w.-]+)["']""",
}


def read_places() -> list[str]:
    with open(os.path.join(HERE, "places"), "rb") as file:
        return [os.fsdecode(place) for place in file.read().split(b"\0")]


def is_in(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def folders_around(path: str) -> Iterator[str]:
    while path != os.path.dirname(path):
        yield path
        path = os.path.dirname(path)


@lru_cache(maxsize=1024)
def project_name(folder: str) -> str | None:
    """That of the distribution which is built from the folder, if a file states it plainly."""
    import re

    for file, pattern in NAMES.items():
        if os.path.isfile(os.path.join(folder, file)) and os.access(os.path.join(folder, file), os.R_OK):
            with open(os.path.join(folder, file), encoding="utf-8-sig", errors="replace") as text:
                found = re.search(pattern, text.read(), re.MULTILINE)
            if found:
                return re.sub(r"[-_.]+", "-", found[1]).lower()
    return None


@lru_cache(maxsize=1024)
def first_commits(folder: str) -> set[bytes]:
    import subprocess

    command = ["git", "--git-dir", folder + "/.git", "rev-list", "--max-parents=0", "HEAD", "--"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        return set(subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True).stdout.split())
    except OSError:
        return set()


def clone_around(path: str, checkout: str) -> str | None:
    """The top of another copy of the checkout's project, if the path is in one.

    Names decide where both have one: a shallow clone lacks the first commit, and a template gives it to other projects.
    """
    project = next(filter(project_name, folders_around(path)), None)
    for top in folders_around(path):
        is_repository = os.path.exists(top + "/.git")
        ours = project_name(checkout + project[len(top) :]) if project and is_in(project, top) else None
        if project and ours == project_name(project) and (is_repository or top == project):
            return top
        if is_repository:
            is_alike = not ours and os.path.exists(checkout + path[len(top) :])
            return top if is_alike and first_commits(top) & first_commits(checkout) else None
    return None


def moved(path: str, *, installed: bool = True) -> str | None:
    """The same place in this checkout, or None if the path is not in the code of another."""
    real = os.path.realpath(path)
    own = (CHECKOUT, HERE, os.path.realpath(sys.prefix) + "/lib", os.path.realpath(sys.base_prefix) + "/lib")
    if not os.path.isabs(path) or "site-packages" in real or any(is_in(real, folder) for folder in own):
        return None
    other = next((other for other in OTHERS if is_in(real, other)), None)
    if not other and installed and "dist-packages" not in real:
        other = clone_around(real, CHECKOUT)
    return CHECKOUT + real[len(other) :] if other else None


class Redirecting:
    """Stands before the import hook of an editable install, which names the other checkout's files."""

    def __init__(self, hook: Any) -> None:
        self.hook = hook

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        from importlib.util import spec_from_file_location

        spec = self.hook.find_spec(name, path, target)
        file = moved(spec.origin) if spec and spec.has_location else None
        if not file:
            return None
        if not os.path.exists(file):
            raise ModuleNotFoundError(f"No module named {name!r} in {CHECKOUT}", name=name)
        return spec_from_file_location(name, file)


def installed_copies(folder: str) -> Iterator[str]:
    """This checkout's sources for what `pip install .` copied, or `flit install --symlink` linked, into the folder."""
    for name in os.listdir(folder):
        entry = os.path.join(folder, name)
        linked = os.path.islink(entry) and moved(entry)
        if linked:
            yield os.path.dirname(linked)
        elif name.endswith(".dist-info") and os.path.exists(entry + "/direct_url.json"):
            import json
            from urllib.parse import unquote

            with open(entry + "/direct_url.json") as file:
                origin = json.load(file)
            project = moved(unquote(origin["url"][len("file://") :])) if "dir_info" in origin else None
            if project and not origin["dir_info"].get("editable"):
                yield project + "/src" if os.path.isdir(project + "/src") else project


def redirect() -> None:
    paths: list[str] = []
    # A test may name an old clone there on purpose. Those that the user's shell names are in `places`.
    chosen = [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    for entry in sys.path:
        if entry.endswith(("site-packages", "dist-packages")) and os.path.isdir(entry):
            paths.extend(installed_copies(entry))
        paths.append(moved(entry, installed=entry not in chosen) or entry)
    sys.path[:] = paths
    for hook in list(sys.meta_path):
        module = sys.modules.get(getattr(hook, "__module__", ""))
        if "editable" in getattr(module, "__name__", ""):
            sys.meta_path.insert(sys.meta_path.index(hook), Redirecting(hook))
            for folders in getattr(module, "NAMESPACES", {}).values():  # setuptools' packages with no __init__.py
                folders[:] = [moved(folder) or folder for folder in folders]
            mapping = getattr(module, "MAPPING", {})
            mapping.update({name: moved(folder) or folder for name, folder in mapping.items()})


def run_the_shadowed() -> None:
    from importlib.machinery import PathFinder
    from importlib.util import module_from_spec

    later = sys.path[sys.path.index(HERE) + 1 :] if HERE in sys.path else []
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in later if entry != HERE])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    PLACES = read_places()
    CHECKOUT, OTHERS = PLACES[0], sorted(PLACES[1:], key=len, reverse=True)
    redirect()
    run_the_shadowed()
