"""Trying the user's commands on the base, so that no launch is paid for under a command that could prove nothing."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

from inspan import BadCall, Completed, Run
from inspan.lane.report import Report, Verification
from inspan.lane.spec import Lane
from inspan.workspace import GitError, Repository
from inspan.workspace.changes import listed
from inspan.workspace.checkouts import commits
from inspan.workspace.checkouts.preparation import Setup, SetupFailed
from inspan.workspace.checkouts.proving import Proof, Proving
from inspan.workspace.checkouts.site import Site

FIRST_REVIEWERS = "review-1"
"""Verify runs in the checkout that the first reviewer then reads, which spares a third."""

_NOT_STARTED = re.compile(
    r"^\S*sh: (?:line )?(?:\d+: )?(?:cannot open )?(?P<program>[^:\n]+): (?:(?:command )?not found|No such file)"
    r"|^\S*python[\d.]*: (?:No module named|can't open file) '?(?P<module>[^'\s]+)"
    r"|^make.*: (?P<tool>[^:\n]+): No such file or directory\nmake.* Error 127",
    re.MULTILINE,
)
_INSTALLS_THE_PROJECT = re.compile(r"\bpip[\d.]* install\b[^;&|]*\s(-e\b|--editable|['\"]?\.(?=[\s\[;&'\"/]|$))")
_HOME = re.compile(r"^(~|\$HOME|\$\{HOME\})(?=/|$)")
_HAS_ITS_OWN_PLACE = re.compile(r"-m venv|uv (venv|sync)|virtualenv |(conda|mamba) (env )?create|--(target|prefix)")


def proving_for(run: Run, spec: Lane, site: Site) -> Proving:
    root = site.repository.root
    copies = [Path(os.path.relpath(root / Path(path).expanduser(), root)) for path in spec.copy]
    return Proving(run, site, Setup(spec.setup, copies, spec.timeout), FIRST_REVIEWERS)


def verification(spec: Lane, failure: str | None, output: str = "") -> Verification:
    return Verification(spec.verify, not failure, failure or output, spec.setup, list(map(str, spec.copy)))


def is_current(found: Verification, spec: Lane) -> bool:
    """Whether it was made with the commands that the lane has now."""
    return replace(found, passed=True, output="") == verification(spec, None)


async def try_commands(run: Run, spec: Lane, report: Report | None = None) -> Verification:
    """`try_out` on the base of that lane, or else on HEAD, in a checkout that is then removed. Nothing is recorded."""
    repository = await Repository.open(run.workdir / (spec.repo or ""))
    base = report and (report.revisions[-1].since if report.revisions else await repository.tip(report.branch))
    if not (base := base or await repository.git("rev-parse", "--quiet", "--verify", "HEAD", ok=(0, 1))):
        raise BadCall(f"{repository.root} has no commit yet; make one")
    task, head = (report.task, report.head) if report else ("", None)
    site = Site.of(run, repository, await repository.git("branch", "--show-current") or "main")
    try:
        return await try_out(spec, proving_for(run, spec, site), base, task=task, or_else=head)
    finally:
        await site.remove()


async def try_out(
    spec: Lane, proving: Proving, base: str, *, task: str = "", or_else: str | None = None
) -> Verification:
    """What verify says of the base. Raises `BadCall` if it cannot run there, nor on the change `or_else`."""
    repository = proving.site.repository
    await _refuse_bad_copies(repository, proving.setup)
    await _refuse_reaching_home(repository, spec)
    proving.run.say(f"trying `{spec.verify}` on the base, {base:.12}")
    try:
        await commits.commit(repository, f"{base}^{{tree}}", [], "Can a commit be made, and signed?")
        proof = await _prove(spec, proving, base, task)
    except GitError as error:
        raise BadCall(f"the lane cannot start: {error}") from None
    except BadCall as refusal:
        if or_else is None:
            raise
        await _prove(spec, proving, or_else, task)  # The change may bring its own script, or mend the set-up.
        return verification(spec, str(refusal))
    if not proof.ran.ok:
        proving.run.say(f"verify fails on the base: {(proof.ran.failure or '').partition(chr(10))[0]}")
    return verification(spec, proof.ran.failure, proof.ran.output)


async def _prove(spec: Lane, proving: Proving, commit: str, task: str) -> Proof:
    try:
        proof = await proving.prove(commit, spec.verify, timeout=spec.timeout)
        if proof.rewritten:
            settled = await commits.commit(proving.site.repository, proof.tree, [commit], "Rewritten", signed=False)
            if again := (await proving.prove(settled, spec.verify, timeout=spec.timeout)).rewritten:
                raise BadCall(
                    f"verify rewrites {listed(again)} each time, so it can prove no commit. "
                    "Give a command that only checks, or have git ignore what it writes"
                )
    except SetupFailed as error:
        raise BadCall(f"in a fresh checkout of {commit:.12}, {error}") from None
    if _did_not_start(proof.ran, proving.site.repository.root, task):
        raise BadCall(
            f"verify cannot start in a fresh checkout of {commit:.12}: {proof.ran.failure}\n"
            "Files that git ignores are not there. Make them with --setup, as in --setup 'uv sync' or "
            "--setup 'npm ci', or bring them with --copy PATH"
        )
    return proof


def _did_not_start(ran: Completed, root: Path, task: str) -> bool:
    if ran.ok or not (missing := _NOT_STARTED.search(ran.output)):
        return ran.code in (126, 127)
    name = missing[missing.lastgroup or 0]
    # The task may be to write that very file. If the user has one, it is only that a fresh checkout has not.
    is_to_come = ("." in name or "/" in name) and Path(name).name in task and not (root / name).exists()
    # With another exit code, it may be a test's own output. Python and make have codes of their own.
    return not is_to_come and (ran.code == 127 or missing.lastgroup != "program" or missing.start() == 0)


async def _refuse_bad_copies(repository: Repository, setup: Setup) -> None:
    for name in setup.copy:
        source = repository.root / name
        if not name.parts or name.parts[0] in ("..", ".git"):
            raise BadCall(f"--copy takes a file or a folder inside {repository.root}, not {source}")
        if not source.exists():
            raise BadCall(f"{source} does not exist; --copy takes a path from the top of the repository")
        if source.is_file() and await repository.git("ls-files", "--", f":(literal){name}"):
            raise BadCall(f"git tracks {name}, so every checkout has it as it was committed; drop it from --copy")


async def _refuse_reaching_home(repository: Repository, spec: Lane) -> None:
    if spec.setup and _INSTALLS_THE_PROJECT.search(spec.setup) and not _HAS_ITS_OWN_PLACE.search(spec.setup):
        raise BadCall(
            "this set-up would install the lane's code into your own Python environment. Have it make one, as in "
            "--setup 'python3 -m venv .venv && pip install -e .'; the checkout's .venv/bin is first on PATH"
        )
    for flag, command in (("--verify", spec.verify), ("--setup", spec.setup or "")):
        for path in _paths_read(command):
            is_inside = path.is_relative_to(repository.root)
            if is_inside and await repository.git("ls-files", "--", f":(literal){path}", ok=(0, 128)):
                relative = shlex.quote(f"./{path.relative_to(repository.root)}".removesuffix("/."))
                raise BadCall(
                    f"{flag} names {path}, which is your checkout's and not the lane's, so any change would pass. "
                    f"It runs at the top of the lane's checkout, so write {relative}"
                )


def _paths_read(command: str) -> list[Path]:
    """The absolute paths among its words, less those that it writes to or asks git about."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = ["", "", *lexer]
    except ValueError:  # The shell will say what is wrong with it.
        return []
    read = (
        word
        for earlier, before, word in zip(words, words[1:], words[2:], strict=False)
        if ">" not in before and (earlier, before) != ("git", "-C")
    )
    parts = (part for word in read for part in {word, *re.split("[=: ]", word)})
    # Any other variable is pointed at the lane's checkout.
    paths = (_HOME.sub(lambda _: str(Path.home()), part) for part in parts)
    return [Path(os.path.realpath(path)) for path in paths if path.startswith("/")]
