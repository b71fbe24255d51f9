"""How a project is usually set up and tested, judged from the files that it has committed."""

from __future__ import annotations

import json
import re
import shlex
import shutil
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspan import BadCall
from inspan._git import git

_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_FOR_TESTS = ("test", "tests", "testing", "dev")
"""What an extra, a group or a requirements file is called that the tests need; the narrowest first."""


@dataclass(frozen=True)
class Recipe:
    setup: str | None
    verify: str


class _Committed:
    """A lane sees only these. An ignored lockfile, for one, is not there."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        listed = git("ls-tree", "-r", "-z", "--name-only", "HEAD", cwd=folder).stdout
        self.names = frozenset(listed.decode(errors="surrogateescape").split("\0"))

    def text(self, name: str) -> str:
        if name not in self.names:
            return ""
        return git("cat-file", "blob", f"HEAD:./{name}", cwd=self._folder).stdout.decode("utf-8-sig", "replace")

    def parsed(self, name: str, parse: Callable[[str], object]) -> object:
        try:
            return parse(self.text(name)) if name in self.names else {}
        except (ValueError, RecursionError) as error:
            raise BadCall(f"cannot read the committed {name}: {error}. Mend it, or pass --verify") from None


def recipes(folder: Path) -> list[Recipe]:
    """To try in turn. Each covers every language that has tests: to prove half of a project would be a false green."""
    files = _Committed(folder)
    languages = [found for find in (_node, _cargo, _go) if (found := find(files))]
    has_manifest = files.names & {"pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"}
    if (has_manifest or not languages) and (python := _python(files)):
        languages.insert(0, python)
    found = [_joined(each[:turn][-1] for each in languages) for turn in (1, 2)] if languages else []
    if target := _make_target(files):
        found.append(Recipe(found[0].setup if found else None, f"make {target}"))
    return list(dict.fromkeys(found))


def _joined(parts: Iterable[Recipe]) -> Recipe:
    setups, verifies = zip(*((part.setup, part.verify) for part in parts), strict=True)
    return Recipe(" && ".join(filter(None, setups)) or None, " && ".join(verifies))


def _python(files: _Committed) -> list[Recipe]:
    if not any(map(_PYTHON_TEST.search, files.names)):
        return []
    manifest = files.parsed("pyproject.toml", tomllib.loads)
    extra = _for_tests(_table(manifest, "project", "optional-dependencies"))
    group = _for_tests(_table(manifest, "dependency-groups"))
    if "uv.lock" in files.names and shutil.which("uv"):
        sync = ["uv sync --locked", "--all-packages" * bool(_table(manifest, "tool", "uv", "workspace"))]
        sync += [f"--{kind} {name}" for kind, name in (("extra", extra), ("group", group)) if name]
        borrowed = "" if 'name = "pytest"' in files.text("uv.lock") else " --with pytest"
        return [Recipe(" ".join(filter(None, sync)), f"uv run --no-sync{borrowed} python -m pytest -q")]

    needs = ["-e", f".[{extra}]" if extra else "."] if _is_package(files, manifest) else _dependencies(manifest, extra)
    needs += [word for name in _requirements_files(files) for word in ("-r", name)]
    poetry_groups = _table(manifest, "tool", "poetry", "group")
    needs += _table(poetry_groups, _for_tests(poetry_groups), "dependencies")
    needs += ["--group", group] if group else []
    needs += [] if "pytest" in needs else ["pytest"]
    installs = [["pip>=25.1"], needs] if group else [needs]  # A new venv's pip may be too old for --group.
    setup = " && ".join(["python3 -m venv .venv", *(f".venv/bin/pip install -q {shlex.join(it)}" for it in installs)])
    return [Recipe(setup, ".venv/bin/python -m pytest -q")]


def _is_package(files: _Committed, manifest: object) -> bool:
    """An application often lists its dependencies, and is nothing that pip can build."""
    has_src = _table(manifest, "project") and any(name.startswith("src/") for name in files.names)
    builds = "setup.py" in files.names or _table(manifest, "build-system") or has_src
    return bool(builds) and _table(manifest, "tool", "poetry").get("package-mode") is not False


def _dependencies(manifest: object, extra: str) -> list[str]:
    project = _table(manifest, "project")
    lists = (project.get("dependencies"), _table(project, "optional-dependencies").get(extra))
    of_poetry = [name for name in _table(manifest, "tool", "poetry", "dependencies") if name != "python"]
    return [str(name) for names in lists if isinstance(names, list) for name in names] + of_poetry


def _requirements_files(files: _Committed) -> list[str]:
    forms = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "requirements/{}.txt")
    for_tests = [form.format(name) for name in _FOR_TESTS for form in forms] + ["tests/requirements.txt"]
    usual = ["requirements.txt"] if "requirements.txt" in files.names else []
    return usual + [name for name in for_tests if name in files.names][:1]


def _node(files: _Committed) -> list[Recipe]:
    manifest = _table(files.parsed("package.json", json.loads))
    scripts = _table(manifest, "scripts")
    workspaces = "workspaces" in manifest or "pnpm-workspace.yaml" in files.names
    if "pnpm-lock.yaml" in files.names:
        tool, install, each = "pnpm", "pnpm install --frozen-lockfile", "pnpm -r test"
    elif "yarn.lock" in files.names:
        tool, install, each = "yarn", "yarn install --frozen-lockfile", "yarn workspaces run test"
    else:
        locked = files.names & {"package-lock.json", "npm-shrinkwrap.json"}
        tool, each = "npm", "npm test --workspaces --if-present"
        install = "npm ci" if locked else "npm install --no-package-lock"
    if "test" in scripts and "no test specified" not in str(scripts["test"]):
        test = f"{tool} test"
    elif workspaces and any(name.endswith("/package.json") and '"test"' in files.text(name) for name in files.names):
        test = each
    else:
        return []
    setup = install if workspaces or manifest.get("dependencies") or manifest.get("devDependencies") else None
    # Built in the set-up, as `prepare` scripts do, the code under test would be that of an earlier round.
    return [Recipe(setup, f"{tool} run build && {test}")] * ("build" in scripts) + [Recipe(setup, test)]


def _cargo(files: _Committed) -> list[Recipe]:
    locked = " --locked" * ("Cargo.lock" in files.names)
    return [Recipe(None, f"cargo test --workspace{locked}")] if "Cargo.toml" in files.names else []


def _go(files: _Committed) -> list[Recipe]:
    return [Recipe(None, "go test ./...")] if "go.mod" in files.names else []


def _make_target(files: _Committed) -> str | None:
    rules = "\n".join(map(files.text, ("GNUmakefile", "makefile", "Makefile")))
    return next((name for name in ("test", "check") if re.search(rf"^{name}\s*:(?!:?=)", rules, re.MULTILINE)), None)


def _for_tests(names: Iterable[str]) -> str:
    return next((name for name in _FOR_TESTS if name in names), "")


def _table(value: object, *path: str) -> dict[str, Any]:
    """The table at `path`, or an empty one whatever else is there."""
    for name in path:
        value = _table(value).get(name)
    return value if isinstance(value, dict) else {}
