"""A lane's pull request. Every effect begins with a look at whether it has already happened."""

from __future__ import annotations

from itertools import count, product
from typing import NoReturn

from inspan.lane.github import Pull
from inspan.lane.github.remarks import OWN
from inspan.lane.github.signals import Stop
from inspan.lane.shipping.shipment import Shipment
from inspan.lane.spec import uses_github
from inspan.lane.wording import closing, prompts


async def publish(lane: Shipment) -> Pull:
    """Push the head, see that it has a pull request, and say there that it passed."""
    github, report, head = lane.branches.github, lane.history.report, lane.history.head
    branch, pull = await _find(lane)
    if pull:
        await require_usable(lane, pull, branch)
        if pull.state == "MERGED":
            return pull
    if not (base := await github.base_tip(report.base)):
        await lane.run.block("base", f"{(await github.remotes()).base} has no branch {report.base}; push it first")
    await lane.branches.require_all_reviewed(base, remote=True)
    await require_issue_stays_open(lane, pull)
    await _push(lane, branch, pull)
    if pull is None:
        pull = await github.open_pull(branch, await _target(lane), closing.defused(report.title), await _body(lane))
        lane.run.say(f"opened {pull.url}")
    await github.comment_once(pull.number, f"{OWN}{head.commit} -->", prompts.review_comment(report))
    return pull


async def texts_to_publish(lane: Shipment) -> dict[str, str]:
    """By file name, for the person who approves: all the words that ship beside the diff."""
    report, head = lane.history.report, lane.history.head
    options = ("--reverse", "--no-show-signature", "--encoding=UTF-8", "--format=commit %H%n%n%B")
    log = await lane.branches.repository.git("log", *options, head.commit, f"^{head.since}", "--")
    texts = {"commit-messages.txt": log.encode(errors="replace").decode()}
    if uses_github(lane.spec) and lane.spec.until != "commit":
        if not lane.plan.pr:
            texts["pull-request.md"] = f"{closing.defused(report.title)}\n\n{await _body(lane)}"
        texts["comment.md"] = prompts.review_comment(report)
    return texts


async def require_usable(lane: Shipment, pull: Pull, branch: str) -> None:
    commit = lane.history.head.commit
    if pull.branch != branch and pull.head != commit:
        why = f"is {pull.url}, not the lane's; set GH_REPO and the remotes back"
        await block(lane, pull.number, Stop("github", why))
    if pull.state == "MERGED" and pull.head != commit:
        at = f"{pull.head:.12}, not at the reviewed {commit:.12}"
        lane.history.fail(f"pull request #{pull.number} was merged by someone else at {at}")
    if pull.state == "CLOSED":
        await block_as_closed(lane, pull)
    if pull.base != lane.plan.base and not (pull.state == "OPEN" and lane.branches.stack.owner_of(pull.base)):
        why = f"goes into {pull.base}, but was reviewed for {lane.plan.base}; set it back"
        await block(lane, pull.number, Stop("base", why))


async def leave_the_stack(lane: Shipment, pull: Pull) -> bool:
    """Turn it to the base, if the lane whose branch it goes into has been merged. Whether that was so."""
    below = lane.branches.stack.owner_of(pull.base)
    if not (below and below.merged and pull.state == "OPEN"):
        return False
    await lane.branches.github.set_base(pull, lane.plan.base)
    lane.run.say(f"pull request #{pull.number} now goes into {lane.plan.base}, since {pull.base} is merged")
    return True


async def block(lane: Shipment, number: int, stop: Stop) -> NoReturn:
    remedy = stop.remedy and f"{stop.remedy} && {lane.run.command('resume')}"
    await lane.run.block(stop.kind, f"pull request #{number} {stop.why}", remedy)


async def block_as_closed(lane: Shipment, pull: Pull) -> NoReturn:
    await block(lane, pull.number, Stop("closed", "was closed", f"gh pr reopen {pull.url}"))


async def require_issue_stays_open(lane: Shipment, pull: Pull | None) -> None:
    if harm := await closing_keyword(lane, pull):
        await lane.run.block("closing", f"this is partial work, but {harm}; reword it")


async def closing_keyword(lane: Shipment, pull: Pull | None) -> str | None:
    """What a lane writes is safe. This is for what others wrote, which a lane never rewrites."""
    plan = lane.plan
    issues: list[int | None] = [*closing.part_of(pull.body)] if pull else []
    if plan.part_of:
        issues += [plan.issue, *closing.part_of(plan.task)]
    if not issues:
        return None
    commits = (lane.history.head.commit, f"^{lane.history.head.since}", "--")
    log = await lane.branches.repository.git("log", "-z", "--no-show-signature", "--format=%h %B", *commits)
    texts = {f"the message of commit {entry.partition(' ')[0]}": entry for entry in log.split("\0")}
    if pull:
        texts[f"pull request #{pull.number}"] = f"{pull.title}\n\n{pull.body}"
    for (place, text), issue in product(texts.items(), issues):
        if closing.closes(text, issue):
            return f"{place} has a keyword that would close {f'issue #{issue}' if issue else 'an issue'}"
    return None


async def _target(lane: Shipment) -> str:
    """The branch of the lane right below, so that the pull request shows this change alone; or else the base."""
    head, github = lane.history.head, lane.branches.github
    for it in await lane.branches.stack.under(head.commit):
        if it.head == head.since and it.pr and it.pr.branch and await github.base_tip(it.pr.branch) == it.head:
            return it.pr.branch
    return lane.plan.base


async def _body(lane: Shipment) -> str:
    below = await lane.branches.stack.under(lane.history.head.commit)
    return prompts.pull_request_body(lane.history.report, below=[it.pr.number for it in below if it.pr])


async def _find(lane: Shipment) -> tuple[str, Pull | None]:
    """The remote's branch, and its pull request. A name that an earlier pull request left behind gets a number."""
    github, commit = lane.branches.github, lane.history.head.commit
    if lane.history.report.pr:
        return lane.branches.remote_branch, await github.pull(lane.history.report.pr.number)
    branch, numbers = lane.branches.remote_branch, count(2)
    while True:
        pulls = await github.pulls_from(branch)
        if ours := [pull for pull in pulls if pull.state == "OPEN" or pull.head == commit]:
            return branch, next((pull for pull in ours if pull.base == lane.plan.base), ours[0])
        tip = await github.tip(branch) if pulls else None
        if not tip or tip not in {pull.head for pull in pulls} or await lane.branches.repository.contains(commit, tip):
            return branch, None
        branch = f"{lane.branches.remote_branch}-{next(numbers)}"


async def _push(lane: Shipment, branch: str, pull: Pull | None) -> None:
    commit, remote = lane.history.head.commit, (await lane.branches.github.remotes()).push
    if lane.plan.from_fork:
        if lane.branches.tips["remote"] != commit:
            await lane.run.block("push", f"a lane pushes nothing to a fork; put {commit:.12} on its branch {branch}")
        return
    if (tip := await lane.branches.github.tip(branch)) == commit:
        return
    if tip and not await lane.branches.repository.contains(commit, tip):
        cure = f"close pull request #{pull.number}" if pull and not lane.history.report.pr else "rename it on GitHub"
        found = f"{branch} on {remote} has commits that {commit:.12} lacks, and a lane never forces a push"
        await lane.run.block("push", f"{found}; merge them into {lane.branches.own} or, if they are other work, {cure}")
    if pull:
        await _disarm(lane, branch)
    pushed = await lane.proving.push(remote, f"{commit}:refs/heads/{branch}", timeout=lane.spec.timeout)
    if not pushed.ok:
        await lane.run.block("push", f"{branch} cannot be pushed to {remote}:\n{pushed.output}".rstrip())
    lane.pushed.add(commit)


async def _disarm(lane: Shipment, branch: str) -> None:
    """Auto-merge outlasts a writer's push, and waits only for required checks. With it on, the push is a merge."""
    for pull in await lane.branches.github.pulls_from(branch):
        if pull.state != "OPEN" or not pull.auto_merge:
            continue
        if lane.spec.until != "merge" or pull.base != lane.plan.base:
            why = f"has auto-merge on, so a push would merge it into {pull.base}, which the lane may not do"
            await block(lane, pull.number, Stop("auto-merge", why, f"gh pr merge {pull.url} --disable-auto"))
        await lane.branches.github.disable_auto_merge(pull.number)
        lane.run.say(f"turned off auto-merge of pull request #{pull.number}: the lane merges once every check passes")
