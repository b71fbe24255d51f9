"""A lane's pull request. Every effect begins with a look at whether it has already happened."""

from __future__ import annotations

from itertools import count, product
from typing import NoReturn

from inspan.lane import closing, prompts
from inspan.lane.github import Pull
from inspan.lane.github.signals import Stop
from inspan.lane.state import State


async def publish(lane: State) -> Pull:
    """Push the head, see that it has a pull request, and say there that it passed."""
    github, report, head = lane.github, lane.report, lane.head
    branch, pull = await _find(lane)
    if pull:
        await require_usable(lane, pull, branch)
        if pull.state == "MERGED":
            return pull
    if not (base := await github.base_tip(report.base)):
        await lane.run.block("base", f"{(await github.remotes()).base} has no branch {report.base}; push it first")
    await lane.require_all_reviewed(base, remote=True)
    await require_issue_stays_open(lane, pull)
    await _push(lane, branch, pull)
    if pull is None:
        title, body = closing.defused(report.title), prompts.pull_request_body(report)
        pull = await github.open_pull(branch, report.base, title, body)
        lane.run.say(f"opened {pull.url}")
    await github.comment_once(pull.number, f"<!-- inspan passed {head.commit} -->", prompts.review_comment(report))
    return pull


async def require_usable(lane: State, pull: Pull, branch: str) -> None:
    if pull.branch != branch and pull.head != lane.head.commit:
        await block(lane, pull, Stop("github", f"is {pull.url}, not the lane's; set GH_REPO and the remotes back"))
    if pull.state == "MERGED" and pull.head != lane.head.commit:
        at = f"{pull.head:.12}, not at the reviewed {lane.head.commit:.12}"
        lane.fail(f"pull request #{pull.number} was merged by someone else at {at}")
    if pull.state == "CLOSED":
        await block(lane, pull, Stop("closed", "was closed", f"gh pr reopen {pull.url}"))
    if pull.base != lane.plan.base:
        why = f"goes into {pull.base}, but was reviewed for {lane.plan.base}; set it back"
        await block(lane, pull, Stop("base", why))


async def block(lane: State, pull: Pull, stop: Stop) -> NoReturn:
    remedy = stop.remedy and f"{stop.remedy} && {lane.run.command('resume')}"
    await lane.run.block(stop.kind, f"pull request #{pull.number} {stop.why}", remedy)


async def require_issue_stays_open(lane: State, pull: Pull | None) -> None:
    if harm := await closing_keyword(lane, pull):
        await lane.run.block("closing", f"this is partial work, but {harm}; reword it")


async def closing_keyword(lane: State, pull: Pull | None) -> str | None:
    """What a lane writes is safe. This is for what others wrote, which a lane never rewrites."""
    plan = lane.plan
    issues: list[int | None] = [*closing.part_of(pull.body)] if pull else []
    if plan.part_of:
        issues += [plan.issue, *closing.part_of(plan.task)]
    if not issues:
        return None
    commits = (lane.head.commit, f"^{lane.head.since}", "--")
    log = await lane.repository.git("log", "-z", "--no-show-signature", "--format=%h %B", *commits)
    texts = {f"the message of commit {entry.partition(' ')[0]}": entry for entry in log.split("\0")}
    if pull:
        texts[f"pull request #{pull.number}"] = f"{pull.title}\n\n{pull.body}"
    for (place, text), issue in product(texts.items(), issues):
        if closing.closes(text, issue):
            return f"{place} has a keyword that would close {f'issue #{issue}' if issue else 'an issue'}"
    return None


async def _find(lane: State) -> tuple[str, Pull | None]:
    """The remote's branch, and its pull request. A name that an earlier pull request left behind gets a number."""
    github, commit = lane.github, lane.head.commit
    if lane.report.pr:
        return lane.remote_branch, await github.pull(lane.report.pr.number)
    branch, numbers = lane.remote_branch, count(2)
    while True:
        pulls = await github.pulls_from(branch)
        if ours := [pull for pull in pulls if pull.state == "OPEN" or pull.head == commit]:
            return branch, next((pull for pull in ours if pull.base == lane.plan.base), ours[0])
        tip = await github.tip(branch) if pulls else None
        if not tip or tip not in {pull.head for pull in pulls} or await lane.repository.contains(commit, tip):
            return branch, None
        branch = f"{lane.remote_branch}-{next(numbers)}"


async def _push(lane: State, branch: str, pull: Pull | None) -> None:
    commit, remote = lane.head.commit, (await lane.github.remotes()).push
    if lane.plan.from_fork:
        if lane.tips["remote"] != commit:
            await lane.run.block("push", f"a lane pushes nothing to a fork; put {commit:.12} on its branch {branch}")
        return
    if (tip := await lane.github.tip(branch)) == commit:
        return
    if tip and not await lane.repository.contains(commit, tip):
        cure = f"close pull request #{pull.number}" if pull and not lane.report.pr else "rename it on GitHub"
        found = f"{branch} on {remote} has commits that {commit:.12} lacks, and a lane never forces a push"
        await lane.run.block("push", f"{found}; merge them into {lane.tree.branch} or, if they are other work, {cure}")
    if pull:
        await _disarm(lane, branch)
    # Under a keeper, since it runs the user's pre-push hook. With no `+` and no --force, git only fast-forwards.
    push = ("git", "push", "--no-follow-tags", remote, f"{commit}:refs/heads/{branch}")
    env = {"GIT_TERMINAL_PROMPT": "0"}
    pushed = await lane.run.exec(push, workdir=lane.tree.path, timeout=lane.spec.timeout, env=env)
    if not pushed.ok:
        await lane.run.block("push", f"{branch} cannot be pushed to {remote}:\n{pushed.output}".rstrip())


async def _disarm(lane: State, branch: str) -> None:
    """Auto-merge outlasts a writer's push, and waits only for required checks. With it on, the push is a merge."""
    for pull in await lane.github.pulls_from(branch):
        if pull.state != "OPEN" or not pull.auto_merge:
            continue
        if lane.spec.until != "merge" or pull.base != lane.plan.base:
            why = f"has auto-merge on, so a push would merge it into {pull.base}, which the lane may not do"
            await block(lane, pull, Stop("auto-merge", why, f"gh pr merge {pull.url} --disable-auto"))
        await lane.github.disable_auto_merge(pull.number)
        lane.run.say(f"turned off auto-merge of pull request #{pull.number}: the lane merges once every check passes")
