"""The checks that a pull request will get, found before any of them has registered."""

from __future__ import annotations

import re
from typing import Any

from inspan.lane.github.client import GitHub
from inspan.lane.github.signals import Expected, Pull
from inspan.workspace import Repository

_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_FILTERED_FILES = 300
"""GitHub may apply a `paths` filter to only so many of the changed files."""
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "?", "+": "+"}
_TOKEN = re.compile(r"\*\*/|\*\*|\[[\w-]+\]|\\?.", re.DOTALL)


async def expected_of(github: GitHub, pull: Pull, required: frozenset[str], *, since: str, base_tip: str) -> Expected:
    """`since` is where the head leaves the base."""
    repository, workflows = github.repository, {}
    changed = await _changed(repository, since, pull.head)
    # A pull request runs its merge with the base, where a file that the base has changed may say something else.
    unsure = await _changed(repository, since, base_tip, ".github/workflows")
    pushed = None if pull.from_fork or (await github.remotes()).fork else pull.branch
    for path in (await repository.git("ls-tree", "-z", "--name-only", pull.head, ".github/workflows/")).split("\0"):
        if _WORKFLOW.fullmatch(path) and path not in unsure:
            text = await repository.git("cat-file", "blob", f"{pull.head}:{path}")
            if name := triggered(path, text, base=pull.base, pushed=pushed, changed=changed):
                workflows[path] = name
    if workflows:
        workflows = {path: workflows[path] for path in await github.enabled(list(workflows))}
    return Expected(required=required, workflows=workflows, usual=await github.usual_checks(pull.base))


def triggered(path: str, text: str, *, base: str, pushed: str | None, changed: list[str]) -> str | None:
    """The workflow's name, if it is sure to run. `pushed` is the branch, unless that is a fork's."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        workflow = YAML(typ="base", pure=True).load(text)
        on = workflow["on"]
        events = {name: filters or {} for name, filters in on.items()} if isinstance(on, dict) else {}
        events = events or {name: {} for name in _items(on)}
        if ("pull_request" in events and _runs_on_pull(events["pull_request"], base, changed)) or (
            "push" in events and pushed and _runs_on_push(events["push"], pushed)
        ):
            return str(workflow.get("name") or path)
    except (YAMLError, LookupError, TypeError, AttributeError, RecursionError, re.error):
        pass  # GitHub reports a file that it cannot read as a failed run.
    return None


def _runs_on_pull(filters: dict[str, Any], base: str, changed: list[str]) -> bool:
    if "types" in filters and not {"opened", "synchronize"} <= set(_items(filters["types"])):
        return False
    if len(changed) > _FILTERED_FILES and filters.keys() & {"paths", "paths-ignore"}:
        return False
    return _passes(filters, "branches", base) and any(_passes(filters, "paths", file) for file in changed)


def _runs_on_push(filters: dict[str, Any], branch: str) -> bool:
    """A filter of paths sees only the last push, which cannot be told from here."""
    kinds = {name.removesuffix("-ignore") for name in filters}
    return "paths" not in kinds and kinds != {"tags"} and _passes(filters, "branches", branch)


def _passes(filters: dict[str, Any], kind: str, name: str) -> bool:
    if kind in filters:
        return _matches(filters[kind], name)
    return not _matches(filters.get(f"{kind}-ignore", []), name)


def _matches(patterns: Any, name: str) -> bool:
    """The last pattern that matches decides."""
    matching = [it for it in _items(patterns) if re.fullmatch(_TOKEN.sub(_translated, it.removeprefix("!")), name)]
    return bool(matching) and not matching[-1].startswith("!")


def _translated(token: re.Match[str]) -> str:
    text = token[0]
    return _WILDCARDS.get(text) or (text if text.startswith("[") else re.escape(text[-1]))


def _items(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(value)


async def _changed(repository: Repository, old: str, new: str, *below: str) -> list[str]:
    return (await repository.git("diff-tree", "-r", "-z", "--name-only", old, new, "--", *below)).split("\0")[:-1]
