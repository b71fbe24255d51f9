"""A lane's pull request. Every effect begins with a look at whether it has already happened."""

from __future__ import annotations

import asyncio
import time
from itertools import product

from inspan.lane import closing, prompts
from inspan.lane.github import REMOTE, GitHubError, Pull
from inspan.lane.state import Moved, State

_FIRST_POLL = 0.5
_LONGEST_POLL = 20.0
_NEEDS_A_PERSON = {
    "REVIEW_REQUIRED": "needs an approving review on GitHub",
    "CHANGES_REQUESTED": "has changes requested on GitHub",
}


async def publish(lane: State) -> Pull:
    """Push the head, see that it has a pull request, and say there that it passed."""
    github, report, head = lane.github, lane.report, lane.head
    pull = await _find(lane)
    if pull:
        await _require_usable(lane, pull)
        if pull.state == "MERGED":
            return pull
    if not (base := await github.tip(report.base)):
        await lane.run.block("base", f"{REMOTE} has no branch {report.base}; push it first")
    await lane.require_all_reviewed(base, remote=True)
    await require_issue_stays_open(lane, pull)
    await _push(lane)
    if pull is None:
        title, body = closing.defused(report.title), prompts.pull_request_body(report)
        pull = await github.open_pull(lane.remote_branch, report.base, title, body)
        lane.run.say(f"opened {pull.url}")
    await github.comment_once(pull.number, f"<!-- inspan passed {head.commit} -->", prompts.review_comment(report))
    return pull


async def merge(lane: State) -> str | Moved:
    """The merge commit, once GitHub has made it."""
    assert lane.report.pr
    number, commit = lane.report.pr.number, lane.head.commit
    deadline, pause = time.monotonic() + lane.spec.checks_timeout, _FIRST_POLL
    sent, told = False, None
    while True:
        pull = await lane.github.pull(number)
        await _require_usable(lane, pull)
        if pull.state == "MERGED":
            return pull.merged or commit
        if moved := await lane.moved():
            return moved
        if not (awaited := "GitHub to make the merge" if sent else await _awaited(lane, pull)):
            if sent := await _merge_in_turn(lane, pull):
                continue
            awaited = f"the pull request and {pull.base} to stop changing"
        if time.monotonic() > deadline:
            waited = f"waited {lane.spec.checks_timeout:g} seconds for {awaited}"
            await lane.run.block("checks", f"pull request #{number} is not merged: the lane {waited}")
        if awaited != told:
            lane.run.say(f"waiting for {awaited}")
            told = awaited
        await asyncio.sleep(min(pause, max(deadline - time.monotonic(), 0)))
        pause = min(pause * 2, _LONGEST_POLL)


async def require_issue_stays_open(lane: State, pull: Pull | None) -> None:
    """What a lane writes is safe. This is for what others wrote, which a lane never rewrites."""
    plan = lane.plan
    issues: list[int | None] = [*closing.part_of(pull.body)] if pull else []
    if plan.part_of:
        issues += [plan.issue, *closing.part_of(plan.task)]
    if not issues:
        return
    commits = (lane.head.commit, f"^{lane.head.since}", "--")
    log = await lane.repository.git("log", "-z", "--no-show-signature", "--format=%h %B", *commits)
    texts = {f"the message of commit {entry.partition(' ')[0]}": entry for entry in log.split("\0")}
    if pull:
        texts[f"pull request #{pull.number}"] = f"{pull.title}\n\n{pull.body}"
    for (place, text), issue in product(texts.items(), issues):
        if closing.closes(text, issue):
            harm = f"{place} has a keyword that would close {f'issue #{issue}' if issue else 'an issue'}"
            await lane.run.block("closing", f"this is partial work, but {harm}; reword it")


async def _find(lane: State) -> Pull | None:
    if lane.report.pr:
        return await lane.github.pull(lane.report.pr.number)
    # One that has ended at another commit is from an earlier use of the branch's name.
    pulls = await lane.github.pulls_from(lane.remote_branch)
    return next((pull for pull in pulls if pull.state == "OPEN" or pull.head == lane.head.commit), None)


async def _require_usable(lane: State, pull: Pull) -> None:
    name = f"pull request #{pull.number}"
    if pull.state == "MERGED" and pull.head != lane.head.commit:
        lane.fail(f"{name} was merged by someone else at {pull.head:.12}, not at the reviewed {lane.head.commit:.12}")
    if pull.state == "CLOSED":
        await lane.run.block("closed", f"{name} was closed", f"gh pr reopen {pull.url} && {lane.run.command('resume')}")
    if pull.base != lane.plan.base:
        await lane.run.block(
            "base", f"{name} goes into {pull.base}, but was reviewed for {lane.plan.base}; set it back"
        )


async def _push(lane: State) -> None:
    commit, branch = lane.head.commit, lane.remote_branch
    if lane.plan.from_fork:
        if lane.tips["remote"] != commit:
            await lane.run.block("push", f"a lane pushes nothing to a fork; put {commit:.12} on its branch {branch}")
    elif await lane.github.tip(branch) != commit:
        # Under a keeper, since it runs the user's pre-push hook. With no `+` and no --force, git only fast-forwards.
        push = ("git", "push", "--no-follow-tags", REMOTE, f"{commit}:refs/heads/{branch}")
        env = {"GIT_TERMINAL_PROMPT": "0"}
        pushed = await lane.run.exec(push, workdir=lane.tree.path, timeout=lane.spec.timeout, env=env)
        if not pushed.ok:
            await lane.run.block("push", f"{branch} cannot be pushed to {REMOTE}:\n{pushed.output}".rstrip())


async def _awaited(lane: State, pull: Pull) -> str | None:
    """What must still happen before a merge, if it can happen with no person."""
    block, name = lane.run.block, f"pull request #{pull.number}"
    if pull.head != lane.head.commit:
        return "GitHub to see the push"
    await require_issue_stays_open(lane, pull)
    if pull.draft:
        await block("draft", f"{name} is a draft", f"gh pr ready {pull.url} && {lane.run.command('resume')}")
    if pull.merge_state == "DIRTY":  # GitHub runs no checks on a conflict. This names its files.
        await lane.tree.try_merge(pull.head, await lane.base_tip())
    checks = await lane.github.required_checks(pull.number)
    if red := [f"{it['name']} {it['link']}".strip() for it in checks if it["bucket"] in ("fail", "cancel")]:
        await block("checks", f"a required check of {name} is red: {', '.join(red)}; run it again, or push a fix")
    if pending := [it["name"] for it in checks if it["bucket"] == "pending"]:
        return f"the required checks: {', '.join(pending)}"
    if pull.merge_state == "BEHIND":
        update = f"gh pr update-branch {pull.url} && {lane.run.command('resume')}"
        await block("behind", f"{name} must be brought up to date with {pull.base}", update)
    if pull.merge_state == "BLOCKED" and pull.review_decision in _NEEDS_A_PERSON:
        await block("protected", f"{name} {_NEEDS_A_PERSON[pull.review_decision]}")
    if pull.merge_state == "UNKNOWN":  # gh would not refuse, and an administrator's merge may pass over the rules.
        return "GitHub to say whether the branch's rules are met"
    # A required check that has not started is in no list, and shows only in this state.
    return "a required check to start, or another rule of the branch" if pull.merge_state == "BLOCKED" else None


async def _merge_in_turn(lane: State, pull: Pull) -> bool:
    """False if the base or the pull request changed meanwhile, so that all must be looked at again."""
    commit, spec = lane.head.commit, lane.spec
    async with lane.repository.turn("merge"):
        base = await lane.base_tip()
        await lane.require_all_reviewed(base, remote=True)
        await lane.tree.try_merge(commit, base, reverify=spec.verify, timeout=spec.timeout)
        # The turn and the verify can take an hour, and --match-head-commit guards only the head.
        now = await lane.github.pull(pull.number)
        if (now.base, now.title, now.body) != (pull.base, pull.title, pull.body) or await lane.base_tip() != base:
            return False
        try:
            await lane.github.merge(pull, commit, f"{closing.defused(lane.plan.title)} (#{pull.number})")
        except GitHubError:
            now = await lane.github.pull(pull.number)
            if now.state != "MERGED" and now.head == commit:
                raise
            return now.state == "MERGED"
    return True
