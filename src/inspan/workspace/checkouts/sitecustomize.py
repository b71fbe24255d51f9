"""Makes Python import a checkout's code, where an environment has another checkout of the project installed.

A copy is put on PYTHONPATH, beside `places`: this checkout, then the others. It runs in the project's Python, which may
be as old as 3.7, after the .pth files and before the project's code.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from importlib.machinery import ModuleSpec
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))


def read_places() -> list[str]:
    with open(os.path.join(HERE, "places"), "rb") as file:
        return [os.fsdecode(place) for place in file.read().split(b"\0")]


def is_in(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def moved(path: str) -> str | None:
    """The same place in this checkout, or None if the path is not in the code of another."""
    real = os.path.realpath(path)
    own = (CHECKOUT, HERE, os.path.realpath(sys.prefix) + "/lib", os.path.realpath(sys.base_prefix) + "/lib")
    if not os.path.isabs(path) or "site-packages" in real or any(is_in(real, folder) for folder in own):
        return None
    for other in OTHERS:
        if is_in(real, other):
            return CHECKOUT + real[len(other) :]
    return None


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
    for entry in sys.path:
        if entry.endswith(("site-packages", "dist-packages")) and os.path.isdir(entry):
            paths.extend(installed_copies(entry))
        paths.append(moved(entry) or entry)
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
