"""Changes to what judges the work. Many are right, so they are pointed out and never refused."""

from __future__ import annotations

import re
from collections.abc import Callable
from posixpath import normpath

from inspan.lane.report import DELETES_TESTS, SKIPS_TESTS
from inspan.lane.screening.subject import Subject
from inspan.lane.screening.weakening import weakened
from inspan.workspace.changes import ABSENT, Change
from inspan.workspace.kinds import is_test, matcher

_is_ci = matcher("""
    /.github/workflows/ /.github/actions/ /.gitlab-ci.yml /.gitlab/ci/ /.circleci/ /.buildkite/ /.travis.yml /.drone.yml
    /.woodpecker* /.forgejo/workflows/ /.gitea/workflows/ /.cirrus.yml /ci/ /.ci/ Jenkinsfile* azure-pipelines*
    bitbucket-pipelines.yml *appveyor.yml *codecov.y*ml CODEOWNERS .pre-commit-config.yaml .husky/ .githooks/ lefthook.*
""")
_is_a_setting = matcher("""
    inspan.toml .gitattributes .gitignore .gitmodules Makefile GNUmakefile makefile *.mk [Jj]ustfile Taskfile.* Rakefile
    pyproject.toml setup.cfg setup.py tox.ini noxfile.py pytest.ini .pytest.ini pytest.toml conftest.py sitecustomize.py
    *.pth .coveragerc mypy.ini .mypy.ini ruff.toml .ruff.toml .flake8 .pylintrc pyrightconfig.json
    package.json .npmrc jest.config.* jest.setup.* vitest.* vite.config.* playwright.config.* karma.conf.* .mocharc*
    .nycrc* tsconfig*.json eslint.config.* .eslintrc* .eslintignore biome.json*
    Cargo.toml build.rs clippy.toml .cargo/ go.mod .golangci.* pom.xml build.gradle* CMakeLists.txt meson.build .rspec
    .rubocop.yml phpunit.xml*
""")
_instructs_agents = matcher(
    "AGENTS.md CLAUDE.md GEMINI.md .claude/ .codex/ .gemini/ .opencode/ .pi/ opencode.json .mcp.json"
)
_is_a_script = matcher("*.sh *.bash *.mk Makefile [Jj]ustfile package.json tox.ini scripts/ script/ tools/ bin/")
_RUNNERS = {"make": "Makefile", "just": "justfile", "tox": "tox.ini"} | dict.fromkeys(
    ("npm", "pnpm", "yarn", "bun"), "package.json"
)
_MAX_SCRIPT_BYTES = 200_000


def judges(subject: Subject, verify: str, read: Callable[[str], bytes]) -> dict[str, list[str]]:
    """The changed paths, under a heading for each kind."""
    named = _named_by(subject, verify, read)
    moved = {source.path for path, source in subject.sources.items() if is_test(path)}
    found: dict[str, list[str]] = {}
    for change in subject.changes:
        if heading := _heading(change, named, is_moved=change.path in moved):
            found.setdefault(heading, []).append(change.path)
    losing, found[SKIPS_TESTS] = weakened(subject, read)
    found[DELETES_TESTS] = sorted({*found.get(DELETES_TESTS, ()), *losing})
    return found


def _heading(change: Change, named: set[str], *, is_moved: bool) -> str | None:
    if change.path in named:
        return "changes files that the verify command names or runs"
    if _is_ci(change.path):
        return "changes CI or hooks"
    if _instructs_agents(change.path):
        return "changes what agents are told, reviewers too"
    if _is_a_setting(change.path):
        return "changes how the project is built or checked"
    if is_test(change.path):
        if change.mode == ABSENT and not is_moved:
            return DELETES_TESTS
        return "adds tests" if change.old_mode == ABSENT else "changes tests"
    return None


def _named_by(subject: Subject, verify: str, read: Callable[[str], bytes]) -> set[str]:
    """The files that the command names, and the scripts that its scripts name in turn."""
    named = _paths_in(verify, subject)
    waiting = [path for path in named if _runs(subject, path)]
    while waiting:
        path = waiting.pop()
        if subject.modes.get(path, "").startswith("100") and "\n" not in path:
            text = read(f"{subject.commit}:{path}")[:_MAX_SCRIPT_BYTES].decode(errors="replace")
            further = {it for it in _paths_in(text, subject) - named if _runs(subject, it)}
            named |= further
            waiting += further
    return named


def _runs(subject: Subject, path: str) -> bool:
    return subject.modes.get(path) == "100755" or _is_a_script(path)


def _paths_in(command: str, subject: Subject) -> set[str]:
    words = {normpath(word).lstrip("/") for word in re.findall(r"[\w./+@-]+", command)}
    modules = {word.replace(".", "/") for word in re.findall(r"-m +([\w.]+)", command)}
    words |= {f"{module}{ending}" for module in modules for ending in (".py", "/__main__.py")}
    words |= {_RUNNERS[word] for word in words & _RUNNERS.keys()}
    folders = ["", *(f"{folder}/" for folder in re.findall(r"(?:\bcd|-C) +([\w./-]+)", command))]
    paths = {normpath(folder + word) for folder in folders for word in words}
    return {path for path in paths if path in subject.modes or path in subject.in_base}
