"""What code can tell about a change, before a reviewer is paid to read it."""

from __future__ import annotations

import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from inspan._secrets import find_secrets
from inspan._threads import in_thread
from inspan.lane.report import Screening
from inspan.lane.screening import contents, history, links, names, submodules
from inspan.lane.screening.contents import Contents
from inspan.lane.screening.judges import judges
from inspan.lane.screening.leftovers import leftovers
from inspan.lane.screening.slips import slips
from inspan.lane.screening.subject import Fault, Subject
from inspan.lane.spec import Reserved
from inspan.workspace import Repository, blobs
from inspan.workspace.changes import listed
from inspan.workspace.checkouts.files import Checkout
from inspan.workspace.repository import environment

ATTRIBUTE = "inspan-allow"
_WAY_THROUGH = (
    f"If the task needs one of these as it is, such as a made-up fixture, add the line `PATH {ATTRIBUTE}` to "
    ".gitattributes. Reviewers are told of that."
)
_MAX_NOTED_PATHS = 50


async def screen(
    repository: Repository,
    since: str,
    commit: str,
    *,
    verify: str,
    built_in: Checkout | None = None,
    reserved: Reserved | None = None,
) -> Screening:
    """Judge what `commit` changes in `since`. Nothing that `since` had already is held against it.

    `built_in` is the checkout whose files the lane made `commit` from. Every other commit ships as it is, so each of
    those is searched for secrets.
    """
    subject = await Subject.read(repository, since, commit)
    faults, inside, noted = await in_thread(_read, subject, verify, built_in.path if built_in else None)
    faults += await submodules.unreachable(subject)
    if built_in:
        faults += await _builders_own(subject, built_in, reserved)
    if built_in and built_in.commit:  # A checkout that was deleted has nothing left in it.
        missing, noted["leaves out, as .gitignore says"] = await leftovers(subject, built_in)
        faults += missing
    leaks = await history.leaks(subject, f"{commit}^@" if built_in else commit, inside.leaks)
    in_history = await contents.new_to(repository, since, [leak for leak in leaks if leak.commit])
    faults = [*in_history, *await contents.new_to(repository, since, [it for it in leaks if not it.commit]), *faults]
    allowed = await _allowed(repository, commit, faults)

    noted["has files that a diff cannot show"] = inside.unreadable
    noted["changes the line ends of"] = inside.converted
    noted["is excused from screening in"] = sorted(fault.path for fault in allowed)
    return Screening(
        _refusal([fault for fault in faults if fault not in allowed]),
        [f"{heading}: {_named(paths, _MAX_NOTED_PATHS)}" for heading, paths in noted.items() if paths],
        in_history=not allowed.issuperset(in_history),
    )


async def _builders_own(subject: Subject, checkout: Checkout, reserved: Reserved | None) -> list[Fault]:
    """What a person may do on purpose: a fault only if it is new both to the base and to the checkout."""

    def faults_in(change: Subject) -> list[Fault]:
        kept = (Fault(it.path, reason) for it in change.changes if reserved and (reason := reserved(it.path)))
        return [*slips(change, checkout.path), *kept]

    faults = await in_thread(faults_in, subject)
    if not faults or not checkout.commit:
        return faults
    built = await Subject.read(subject.repository, checkout.commit, subject.commit)
    own = set(await in_thread(faults_in, built))
    return [fault for fault in faults if fault in own]


def _read(subject: Subject, verify: str, place: Path | None) -> tuple[list[Fault], Contents, dict[str, list[str]]]:
    with blobs.reading(subject.repository) as read:
        inside = contents.read_contents(subject, read, place)
        litter = (fault for fault in names.litter(subject) if fault.path not in inside.encrypted)
        by_name = (*litter, *names.misplaced(subject), *names.clashes(subject), *names.huge(subject))
        return [*inside.faults, *by_name, *links.broken_links(subject, read)], inside, judges(subject, verify, read)


async def _allowed(repository: Repository, commit: str, faults: list[Fault]) -> set[Fault]:
    """By the commit's own attributes, or the user's."""
    if not faults:
        return set()
    with tempfile.TemporaryDirectory() as folder:
        env = environment({"core.splitIndex": "false", "core.sparseCheckout": "false"})
        env["GIT_INDEX_FILE"] = f"{folder}/index"
        await repository.git("read-tree", commit, env=env)
        paths = "".join(f"{fault.path}\0" for fault in faults)
        answers = await repository.git("check-attr", "--cached", "--all", "-z", "--stdin", stdin=paths, env=env)
    fields = answers.split("\0")[:-1]
    given = set(zip(fields[::3], zip(fields[1::3], fields[2::3], strict=True), strict=True))
    return {it for it in faults if it.allowed or given & {(it.path, (ATTRIBUTE, "set")), (it.path, it.unless)}}


def _refusal(faults: list[Fault]) -> str | None:
    places = defaultdict(list)
    for fault in faults:
        places[fault.reason].append(fault.place or fault.path)
    lines = "".join(f"- {_named(where)}: {reason}\n" for reason, where in places.items())
    return f"the change has what must not ship:\n{lines}{_WAY_THROUGH}" if faults else None


def _named(paths: Iterable[str], limit: int = 10) -> str:
    """A name can hold a secret too."""
    return listed([_masked(path) for path in dict.fromkeys(paths)], limit)


def _masked(path: str) -> str:
    secret = next(find_secrets(path), None)
    return f"{path[: secret.start]}…" if secret else path
