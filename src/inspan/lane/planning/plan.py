"""What a lane is about: found once, at its start, and recorded."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from inspan import BadCall
from inspan.lane.github import GitHub, GitHubError, Pull, Remotes, comments
from inspan.lane.planning.claims import Claims
from inspan.lane.report import PullRequest, Trial
from inspan.lane.spec import Lane, adopts, uses_github
from inspan.lane.wording import closing, messages
from inspan.workspace import GitError, Repository


@dataclass(frozen=True, kw_only=True)
class Plan:
    title: str
    task: str
    comments: str = ""
    base: str
    base_tip: str
    remote_base: bool
    """Whether `base_tip` is the remote's."""
    remotes: Remotes | None = field(default_factory=Remotes)
    """None for a lane that begins on plain git."""
    start: str
    floor: str | None = None
    """For a lane that is stacked on others: `start`, which has their work."""
    conflicting: list[str] = field(default_factory=list)
    """Their heads that `floor` lacks, which the first build merges in."""
    issue: int | None
    part_of: bool
    adopted: str | None = None
    pr: PullRequest | None = None
    from_fork: bool = False
    tips: dict[str, str] = field(default_factory=dict)
    """Where an adopted branch was: in this repository (`local`), and on the `remote`."""
    claims: list[str]
    trial: Trial | None = None


async def make_plan(spec: Lane, repository: Repository, claims: Claims, say: Callable[[str], None]) -> Plan:
    github, remotes = GitHub(repository), None
    try:
        if uses_github(spec):
            gh, remotes = await github.gh(), await github.remotes()
            if remotes.fork:
                say(f"{remotes.push} is a fork, so the base, the issue and the pull request are those of {gh.address}")
        plan = await (_to_adopt(spec, github, claims) if adopts(spec) else _to_build(spec, github, claims, say))
        return replace(plan, remotes=remotes)
    except (GitError, GitHubError) as error:
        raise BadCall(f"the lane cannot start: {error}") from None


async def _to_build(spec: Lane, github: GitHub, claims: Claims, say: Callable[[str], None]) -> Plan:
    task, material, subjects = spec.task or "", "", []
    if spec.issue:
        issue = await github.issue(spec.issue)
        if "/pull/" in issue["url"]:
            raise BadCall(f"#{spec.issue} is a pull request; take it over with `inspan lane adopt --pr {spec.issue}`")
        if issue["state"] != "OPEN":
            raise BadCall(f"issue #{spec.issue} is closed; reopen it, or give the task as text")
        task, subjects = task or f"{issue['title']}\n\n{issue['body']}", [f"issue #{spec.issue}"]
        await claims.take(subjects[0])
        material = await comments.as_material(await github.gh(), issue["comments"], everyone=spec.all_comments, say=say)
    task = tidy(task)
    base, tip = await _base(spec, github, None)
    return Plan(
        title=messages.title(task),
        task=task,
        comments=material,
        base=base,
        base_tip=tip,
        remote_base=uses_github(spec),
        start=tip,
        issue=spec.issue,
        part_of=spec.part_of,
        claims=subjects,
    )


async def _to_adopt(spec: Lane, github: GitHub, claims: Claims) -> Plan:
    repository, pull = github.repository, await _pull(spec, github)
    branch = pull.branch if pull else spec.adopt or ""
    subject = f"pull request #{pull.number}" if pull and pull.from_fork else f"branch {branch}"
    await claims.take(subject, called=f"pull request #{pull.number}" if pull else None)
    start, tips = await _adopted_tips(spec, github, branch, pull)
    base, tip = await _base(spec, github, pull)
    apart = (pull and pull.from_fork) or (uses_github(spec) and (await github.remotes()).fork)
    if branch == base and not apart:  # Pushing it for a pull request would be the merge itself.
        raise BadCall(f"{branch} is the base; put its new commits on a branch of their own, or name another --base")
    if await repository.contains(tip, start):
        raise BadCall(f"{branch} has no commit that {base} lacks: it is merged or empty. Name another --base?")
    log = await repository.git("log", "--reverse", "--format=%B", "--no-show-signature", start, f"^{tip}", "--")
    task = tidy(f"{pull.title}\n\n{pull.body}" if pull else log.encode(errors="replace").decode())
    issue = next(iter(closing.part_of(task)), None)
    return Plan(
        title=messages.title(task),
        task=task,
        base=base,
        base_tip=tip,
        remote_base=uses_github(spec),
        start=start,
        issue=issue,
        part_of=spec.part_of or issue is not None,
        adopted=branch,
        pr=PullRequest(pull.number, pull.url, pull.branch) if pull else None,
        from_fork=bool(pull and pull.from_fork),
        tips=tips,
        claims=[subject],
    )


async def _pull(spec: Lane, github: GitHub) -> Pull | None:
    pull = await github.pull(spec.pr) if spec.pr else uses_github(spec) and await _pull_from(spec.adopt or "", github)
    if not pull:
        return None
    name = f"pull request #{pull.number}"
    if pull.state != "OPEN":
        raise BadCall(f"{name} is {pull.state.lower()}; only an open one can be adopted")
    if spec.base not in (None, pull.base):
        raise BadCall(f"{name} goes into {pull.base}, not {spec.base}; drop --base")
    if spec.fix and pull.from_fork:
        raise BadCall(f"{name} comes from a fork, to which a lane pushes nothing; drop --fix")
    return pull


async def _pull_from(branch: str, github: GitHub) -> Pull | None:
    """One that has ended at another commit is from an earlier use of the branch's name."""
    tip = await github.repository.tip(branch) or await github.tip(branch)
    return next((pull for pull in await github.pulls_from(branch) if pull.state == "OPEN" or pull.head == tip), None)


async def _adopted_tips(spec: Lane, github: GitHub, branch: str, pull: Pull | None) -> tuple[str, dict[str, str]]:
    """The commit to adopt, and the tips to watch."""
    repository, tips = github.repository, {}
    if pull and pull.from_fork:
        tips["remote"] = await github.fetched(pull.head)
    elif uses_github(spec) and (remote := await github.tip(branch)):
        tips["remote"] = remote
    if spec.adopt and (local := await repository.tip(branch)):
        if "remote" in tips and not await repository.contains(local, tips["remote"]):
            theirs = tips.pop("remote")  # It may be only what an earlier pull request left behind.
            if pull or theirs not in [it.head for it in await github.pulls_from(branch)]:
                raise BadCall(f"GitHub has commits on {branch} that your branch lacks; pull them first, or use --pr")
        return local, tips | {"local": local}
    tracking = ("show-ref", "--verify", "--hash", f"refs/remotes/origin/{branch}")
    if start := tips.get("remote") or await repository.git(*tracking, ok=(0, 128)):
        return start, tips
    raise BadCall(f"{repository.root} has no branch {branch!r}; `git branch --all` lists its branches")


async def _base(spec: Lane, github: GitHub, pull: Pull | None) -> tuple[str, str]:
    """The base's name and its tip."""
    repository = github.repository
    if uses_github(spec):
        base = pull.base if pull else spec.base or await github.default_branch()
        if tip := await github.base_tip(base):
            return base, tip
        raise BadCall(f"{(await github.remotes()).base} has no branch {base!r}; push it, or name another --base")
    if not (base := spec.base or await _local_base(repository, spec.adopt) or ""):
        raise BadCall(f"cannot tell which branch of {repository.root} the change is for; name it with --base")
    if tip := await repository.tip(base):
        return base, tip
    raise BadCall(f"{repository.root} has no branch {base!r} with a commit; name another --base")


async def _local_base(repository: Repository, adopted: str | None) -> str | None:
    current = await repository.git("branch", "--show-current") or None
    if adopted is None or current not in (None, adopted):
        return current
    for usual in ("main", "master"):
        if await repository.tip(usual):
            return usual
    return None


def tidy(text: str) -> str:
    """The same text, whether it came from a Windows file, from `$(cat FILE)` or from GitHub's editor."""
    return re.sub(r"\r\n?", "\n", text).removeprefix("\ufeff").strip()
