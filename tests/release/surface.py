"""Writes docs/commands.md, and the pin of the Python names that the user docs show: python tests/release/surface.py"""

import enum
import inspect
import re
from importlib import import_module
from pathlib import Path

import click

from inspan.cli.main import inspan

PACKAGES = ["", ".runs", ".harness", ".testing", ".workspace", ".ask", ".audit", ".lane", ".memory"]
# Users get these from inspan and never make them, so their constructors are no promise.
GIVEN_TO_USERS = {
    "inspan": "Blocker Completed JobFailed PastLaunch Result Run RunPaused Worker",
    "inspan.runs": "Progress Settings StoredRun",
    "inspan.harness": "Brief Reader",
    "inspan.testing": "Launched Request",
    "inspan.workspace": "Diff MergeRefused Repository Restored Worktree",
    "inspan.ask": "Answer",
    "inspan.audit": "AuditFailed",
    "inspan.lane": "LaneFailed Report",
    "inspan.memory": "Candidate Distilled Duplicate Hit Inbox Pack",
}
TAKE_FLAGS = ("Lane", "Options", "open_run")
"""The docs say that these have a command's flags as keywords."""
PINNED = Path(__file__).with_name("surface.txt")
DOCS = Path(__file__).parents[2] / "docs"
COMMANDS_PAGE = DOCS / "commands.md"


def commands(command=inspan, parent=None, name="inspan"):
    context = click.Context(command, parent, name, terminal_width=110, **command.context_settings)
    yield context
    for child in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(context, child), context, child)


def commands_page():
    parts = ["# Commands", "The `--help` of each command. `python tests/release/surface.py` writes this page."]
    for context in commands():
        parts += [f"## {context.command_path}", f"```text\n{context.get_help()}\n```"]
    return "\n\n".join(parts) + "\n"


def code_words(text):
    return set(re.findall(r"\w+", " ".join(re.findall(r"^```.*?^```|`[^`]+`", text, re.DOTALL | re.MULTILINE))))


def surface():
    """A name counts if a page has it in code. So does a member or a keyword, on a page that has its owner."""
    user_docs = [DOCS.with_name("README.md"), *(it for it in DOCS.glob("*.md") if it.stem not in ("code", "commands"))]
    pages = [code_words(page.read_text()) for page in user_docs]
    flags = {flag.replace("-", "_") for flag in re.findall(r"--([\w-]+)", commands_page())}
    modules = [import_module(f"inspan{package}") for package in PACKAGES]
    public = {f"{it.__name__}.{name}": getattr(it, name) for it in modules for name in sorted(it.__all__)}
    classes = {thing: name for name, thing in public.items() if isinstance(thing, type)}
    lines = []
    for name, thing in public.items():
        short_name = name.rpartition(".")[2]
        owners = {short_name, "run"} if short_name == "Run" else {short_name}
        if shown := set().union(*(words for words in pages if owners & words)):
            lines += describe(name, thing, classes, shown | flags if short_name in TAKE_FLAGS else shown)
    return "\n".join(lines) + "\n"


def describe(name, thing, classes, shown):
    if not isinstance(thing, type):
        return [name + (signature(thing, shown) if inspect.isfunction(thing) else "")]
    if issubclass(thing, enum.Enum):
        return [f"{name} has {member.value!r}" for member in thing if member.value in shown]
    bases = [base for base in thing.__mro__[1:] if base in classes]
    package, _, short_name = name.rpartition(".")
    made_by_users = "__init__" in members(thing) and short_name not in GIVEN_TO_USERS[package].split()
    lines = [name + (signature(thing, shown) if made_by_users else "")]
    lines += [f"{name} is a {classes[base]}" for base in bases]
    for member in sorted(members(thing).difference(*map(members, bases)) & shown):
        method = getattr(thing, member, None)
        if not member.startswith("_"):
            is_method = inspect.isroutine(method) and callable(method)
            lines.append(f"{name}.{member}" + (signature(method, shown) if is_method else ""))
    return lines


def members(thing):
    own = [base for base in thing.__mro__ if base.__module__.startswith("inspan")]
    return {member for base in own for member in (*vars(base), *inspect.get_annotations(base))}


def signature(function, shown):
    parameters = [
        parameter.replace(annotation=parameter.empty, default=default(parameter))
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self" and not parameter.name.startswith("_")
        if parameter.name in shown or parameter.kind is not parameter.KEYWORD_ONLY
    ]
    return str(inspect.Signature(parameters)) + (" async" if inspect.iscoroutinefunction(function) else "")


def default(parameter):
    plain = isinstance(parameter.default, int | float | str | tuple | None) or parameter.default is parameter.empty
    return parameter.default if plain else ...


if __name__ == "__main__":
    PINNED.write_text(surface())
    COMMANDS_PAGE.write_text(commands_page())
