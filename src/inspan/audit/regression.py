"""Whether a repair's tests fail without the rest of it, and whether that failure shows the defect."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from posixpath import basename

from inspan import Completed
from inspan._secrets import start_of
from inspan.audit.report import Regression
from inspan.workspace.kinds import is_test

_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_COULD_NOT_START = re.compile(
    r"""
    # Python
    \b(Import|ModuleNotFound|Name|Syntax|Indentation)Error: | ERROR\ collecting | fixture\ '.*'\ not\ found
    | AttributeError:\ (?!'NoneType') | unexpected\ keyword\ argument | positional\ arguments?\ but
    | required\ positional | no\ tests\ ran | unrecognized\ arguments
    # JavaScript and TypeScript
    | Cannot\ find\ (module|package) | ReferenceError: | is\ not\ a\ (function|constructor) | \bTS\d{4}:
    | does\ not\ provide\ an\ export | Test\ suite\ failed\ to\ run | Failed\ Suites | Failed\ to\ (load|resolve)
    # Go, Rust, C, Java and C#
    | \[(build|setup)\ failed\] | could\ not\ compile | :\d+:\d+:\ (fatal\ )?error: | undefined\ reference
    | (?i:compilation\ (error|fail)) | cannot\ find\ symbol | \bCS\d{4}: | NoClassDefFound | NoSuchMethod
    # Ruby, PHP, Elixir, Perl and the shell
    | LoadError | uninitialized\ constant | undefined\ (local\ variable|method\ (?!.*nil)) | Call\ to\ undefined
    | UndefinedFunctionError | Undefined\ subroutine | Can't\ locate | not\ found(:|$) | No\ such\ file | ENOENT
    """,
    re.VERBOSE,
)
"""The test needs a file or a name that only the repair brings. It would fail so whether or not there is a defect."""
_A_TEST_FAILED = re.compile(
    r"(?i:assert)|\bFAIL|^Traceback|^not ok |panicked at|\b[1-9]\d* (failed|failing|failures?)\b", re.MULTILINE
)
_SOME_ERROR = re.compile(r"error|cannot|fatal", re.IGNORECASE)
_NOT_RUN = (None, 126, 127)
"""It ran out of time, or the shell could not start it."""


def unproven(reason: str, tests: Sequence[str] = (), output: str = "") -> Regression:
    return Regression(proven=False, reason=reason, tests=list(tests), output=output)


async def prove(
    changed: Collection[str], faulty: str, passed: str, verify_with: Callable[[list[str]], Awaitable[Completed]]
) -> Regression:
    """`verify_with` runs the command with only those of the `changed` files. With them all, it printed `passed`."""
    tests = [path for path in changed if is_test(path) and path != faulty]
    if not tests:
        return unproven("the repair changes no test file")
    if len(tests) == len(changed):
        return unproven("the repair changes only test files", tests)
    red = await verify_with(tests)
    if red.ok:
        return unproven("the verify command passes with its tests and without the repair, too", tests)
    if sign := _why_no_test_ran(red, passed):
        return unproven(f"without the repair its tests do not get to run ({sign})", tests, red.output)
    before = await verify_with([])
    is_their_failure = before.ok or _why_no_test_ran(before, passed) or _failing(tests, red) - _failing(tests, before)
    if not is_their_failure:
        return unproven("the verify command failed before its tests were written, too", tests, red.output)
    return Regression(proven=True, reason=None, tests=tests, output=red.output)


def _why_no_test_ran(failed: Completed, passed: str) -> str | None:
    usual = set(_lines(passed))
    lines = [line for line in _lines(failed.output) if line not in usual]
    sign = next(filter(_COULD_NOT_START.search, lines), None)
    if not (sign or any(map(_A_TEST_FAILED.search, lines))):
        sign = next(filter(_SOME_ERROR.search, lines), None)
    if not sign and failed.code in _NOT_RUN:
        sign = _lines(failed.failure or "")[0]
    return sign and start_of(" ".join(sign.split()).strip("_= "), 200)


def _failing(tests: Sequence[str], ran: Completed) -> set[str]:
    return {test for line in _lines(ran.output) if "FAIL" in line for test in tests if basename(test) in line}


def _lines(output: str) -> list[str]:
    return _COLOUR.sub("", output).splitlines()
