"""Telling, by its output, a command that lacks something in a fresh checkout from one that found a fault."""

from __future__ import annotations

import re
from pathlib import Path

from inspan import Completed
from inspan.workspace.checkouts.files import Checkout

_MISSES = re.compile(r"^.*(?:No such file|No module named|Cannot find (?:module|package)|ENOENT).*$", re.MULTILINE)
_NOT_STARTED = re.compile(
    r"^(?:\S+: (?:line )?\d+|\S*sh): (?:exec: |cannot open )?"
    r"(?P<program>[^:\n]+): (?:(?:command )?not found|No such file)"
    r"|^\S*python[\d.]*: (?:No module named|can't open file) '?(?P<module>[^';\s]+)"
    r"|^make.*: (?P<tool>[^:\n]+): No such file or directory\nmake.* Error 127"
    r"|npx canceled due to missing packages.*\[\"(?P<package>[^\"]+)",
    re.MULTILINE,
)


def misses_a_program(output: str) -> bool:
    return bool(_NOT_STARTED.search(output))


def did_not_start(ran: Completed, root: Path, task: str) -> bool:
    if ran.ok or not (missing := _NOT_STARTED.search(ran.output)):
        return ran.code in (126, 127)
    name = missing[missing.lastgroup or 0]
    # The task may be to write that very file. If the user has one, it is only that a fresh checkout has not.
    is_to_come = ("." in name or "/" in name) and Path(name).name in task and not (root / name).exists()
    is_to_come |= missing.lastgroup == "module" and f"-m {name.removesuffix('.__main__')}" in task
    # With another exit code, it may be a test's own output. Python and make have codes of their own.
    return not is_to_come and (ran.code == 127 or missing.lastgroup != "program" or missing.start() == 0)


async def missed_ignored_file(checkout: Checkout, output: str, task: str) -> str | None:
    """One that the user has and the checkout lacks, if the output says that it, or its module, was not found."""
    if not (words := set(re.findall(r"[\w@./-]+", "\n".join(_MISSES.findall(output))))):
        return None
    root = checkout.repository.root
    paths = {word.removeprefix(f"{checkout.path}/").removeprefix("./") for word in words}
    modules = {f"/{word.replace('.', '/')}.py" for word in words}
    packages = re.findall(r"Cannot find (?:module|package) '([@\w][^']*)'", output)
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    for entry in (await checkout.repository.git(*listing)).split("\0")[:-1]:
        name = entry.removesuffix("/")
        is_missed = (
            name in paths
            or f"/{name}".endswith(tuple(modules))
            or any(path.startswith(f"{name}/") and (root / path).exists() for path in paths)
            or (name == "node_modules" and any((root / name / package).is_dir() for package in packages))
        )
        if is_missed and not (checkout.path / name).exists() and Path(name).name not in task:
            return name
    return None
