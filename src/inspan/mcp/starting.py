"""The tools that spend: each starts or resumes a run in the background. Their docstrings are what the agent reads."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from inspan import BadCall, runs
from inspan.audit import requests
from inspan.audit.descriptor import DESCRIPTOR as AUDIT
from inspan.backlog import stored as backlogs
from inspan.backlog.address import find_addressee, find_task
from inspan.backlog.intake import Sources
from inspan.backlog.learning import with_context
from inspan.lane import Lane
from inspan.lane.spec import Until
from inspan.lane.stored import create_lane
from inspan.mcp import replies
from inspan.mcp.allowance import Allowance
from inspan.mcp.following import RunId
from inspan.mcp.loading import create_apart
from inspan.mcp.policy import Policy, Preset
from inspan.mcp.replies import Json
from inspan.runs.removal import remove_if_unused

_SHARE = "The most that this run may spend. By default it holds all that is left of the person's ceiling."
MaxLaunches = Annotated[int | None, Field(ge=1, description=_SHARE)]
MaxCost = Annotated[float | None, Field(gt=0, allow_inf_nan=False, description=f"US dollars. {_SHARE}")]
MaxTokens = Annotated[int | None, Field(ge=1, description=_SHARE)]

_DISPATCH_SECONDS = 30
_POLL = 0.1


class Starting:
    def __init__(self, policy: Policy, allowance: Allowance) -> None:
        self._policy = policy
        self._allowance = allowance

    def start_workflow(
        self,
        flow: Annotated[str, Field(description="FILE.py or FILE.py:FUNCTION, inside the project.")],
        args: Annotated[dict[str, Any] | None, Field(description="The function's arguments after `run`.")] = None,
        max_launches: MaxLaunches = None,
        max_cost: MaxCost = None,
        max_tokens: MaxTokens = None,
    ) -> Json:
        """Start a workflow in the background, and return its id. It has done nothing yet: follow it with `wait`."""
        address = self._policy.workflow(flow)
        share = (self._policy.presets["run"].for_workflow(args or {}), max_launches, max_cost, max_tokens)
        return self._start(lambda options: create_apart(address, args or {}, options), *share)

    def start_audit(
        self,
        paths: Annotated[list[str] | None, Field(description="Files or folders; by default, the project.")] = None,
        focus: str | None = None,
        since: Annotated[str | None, Field(description="A git ref: read only the files changed since.")] = None,
        fix: Annotated[bool, Field(description="Repair the worst findings, in the project's own files.")] = False,
        top: Annotated[int, Field(ge=1, description="How many findings to repair.")] = 1,
        verify: Annotated[str | None, Field(description="A repair is kept only if this command passes.")] = None,
        max_launches: MaxLaunches = None,
        max_cost: MaxCost = None,
        max_tokens: MaxTokens = None,
    ) -> Json:
        """Start an audit of the project in the background, and return its id. Its findings are the run's `value`."""
        preset = self._policy.presets["audit"]
        args = {"paths": paths or [], "focus": focus or preset.arguments.get("focus"), "fix": fix, "top": top}
        args |= {"since": since, "verify": preset.verify_with(verify) if fix else verify}
        args |= {"reviewer": preset.arguments.get("reviewer") if fix else None}
        share = (preset.given(verify), max_launches, max_cost, max_tokens)
        return self._start(lambda options: runs.create(AUDIT.address, args, options=options), *share)

    def fix_findings(
        self,
        run: RunId,
        findings: Annotated[list[int], Field(description="Their `number`s in the audit's report.")],
        verify: Annotated[str | None, Field(description="A repair is kept only if this command passes.")] = None,
    ) -> Json:
        """Repair findings of an audit that has ended, in the project's own files. It goes on in the background, within
        its own budget: follow it with `wait`."""
        stored, preset = self._policy.find(run), self._policy.presets["audit"]
        last = requests.last_terms(stored)
        reviewer = preset.arguments.get("reviewer") or last.reviewer
        terms = requests.Terms(preset.verify_with(verify) or last.verify, reviewer)
        asked = runs.Options(same_env=True, confine_commands=preset.given(verify).options.confine_commands)
        with (
            self._allowance.granting(),
            requests.requesting(stored, findings, terms, self._allowance.budget(asked, stored)) as options,
        ):
            self._allowance.drive(stored, options)
        return replies.summary(stored.summary()) | {"allowance_left": self._allowance.left()}

    def start_lane(
        self,
        task: Annotated[str | None, Field(description="What to build. Give this or `issue`.")] = None,
        issue: Annotated[int | None, Field(description="The number of a GitHub issue to build.")] = None,
        verify: Annotated[str | None, Field(description="The command that proves it, unless one is set.")] = None,
        base: Annotated[str | None, Field(description="The branch to start from.")] = None,
        until: Annotated[Until, Field(description="How far to ship; at most the person's ceiling.")] = "commit",
        part_of: Annotated[bool, Field(description="The issue must stay open.")] = False,
        max_launches: MaxLaunches = None,
        max_cost: MaxCost = None,
        max_tokens: MaxTokens = None,
    ) -> Json:
        """Start a lane in the background, and return its id. It builds, verifies and reviews a change on a branch."""
        preset = self._policy.presets["lane"]
        asked = {"issue": issue, "base": base, "until": until, "part_of": part_of or None}
        asked["verify"] = preset.verify_with(verify) or ""
        fields: dict[str, Any] = {name: value for name, value in asked.items() if value is not None}
        fields = {**preset.arguments, **fields}
        store = fields.pop("store", None)
        self._policy.check_reach(until)
        lane = asyncio.run(with_context(Lane(task, **fields), self._policy.store or store, warn=lambda _: None))
        share = (preset.given(verify), max_launches, max_cost, max_tokens)
        return self._start(lambda options: create_lane(lane, options=options), *share)

    def start_backlog(
        self,
        paths: Annotated[list[str] | None, Field(description="Markdown files, one a task, or folders of them.")] = None,
        label: Annotated[str | None, Field(description="In place of `paths`: the open issues with this label.")] = None,
        issues: Annotated[list[int] | None, Field(description="In place of `paths`: these GitHub issues.")] = None,
        verify: Annotated[str | None, Field(description="The command that proves each, unless one is set.")] = None,
        until: Annotated[Until, Field(description="How far to ship; at most the person's ceiling.")] = "commit",
        max_launches: MaxLaunches = None,
        max_cost: MaxCost = None,
        max_tokens: MaxTokens = None,
    ) -> Json:
        """Start a lane for each of many tasks, as one run with one budget, and return its id. A file's front matter
        may say `after: [other-task]`. `status` gives each task's state, and of `RUN/TASK` its evidence."""
        self._policy.check_reach(until)
        preset, warnings = self._policy.presets["backlog"], list[str]()
        given = {name: value for name, value in preset.arguments.items() if name in backlogs.SHARED}
        lane = {**given, "verify": preset.verify_with(verify), "until": until}
        sources = Sources([*map(self._policy.inside, paths or ())], label, issues or ())
        store, options = self._policy.store or preset.arguments.get("store"), preset.given(verify).options
        draft = asyncio.run(backlogs.draft(sources, lane, given, options, warnings.append, store=store))
        if any(task.own.keys() & {"setup", "verify"} for task in draft.tasks):  # The agent may have written them.
            draft = replace(draft, options=replace(draft.options, confine_commands=True))
        share = (replace(preset, options=draft.options), max_launches, max_cost, max_tokens)
        started = self._start(lambda options: replace(draft, options=options).store(), *share)
        return started | {"tasks": [task.name for task in draft.tasks], "warnings": warnings}

    def resume(
        self,
        run: RunId,
        redo: Annotated[list[str] | None, Field(description="Jobs, steps or scopes to do again.")] = None,
        redo_failed: bool = False,
    ) -> Json:
        """Go on with a stopped run. It never raises the run's budget. Report what this returns and nothing more:
        `launches` that it started or adopted, else the `blocker` or the finished `state`."""
        stored = self._policy.find(run)
        self._policy.check_resume(stored)
        known = {each["id"]: each for each in stored.launches()}
        with self._allowance.granting():
            asked = runs.Options(redo=redo or (), redo_failed=redo_failed, same_env=True)
            self._allowance.drive(stored, self._allowance.budget(asked, stored))
        deadline = time.monotonic() + _DISPATCH_SECONDS
        while True:
            summary = stored.summary()  # First, so that a run seen to have stopped has all its launches listed.
            launches = [replies.launch(each) for each in stored.launches() if _is_news(each, known.get(each["id"]))]
            if launches or summary["state"] != "running":
                return replies.summary(summary) | {"launches": launches}
            if time.monotonic() > deadline:
                note = f"No launch in {_DISPATCH_SECONDS} s: it is running the workflow's own code, a step or a check."
                return replies.summary(summary) | {"launches": [], "note": note}
            time.sleep(_POLL)

    def tell(
        self,
        run: RunId,
        text: str,
        job: Annotated[str | None, Field(description="Needed only if several jobs could be meant.")] = None,
        now: Annotated[bool, Field(description="Do not wait for a running tool call to end.")] = False,
    ) -> Json:
        """Correct a job or a lane, which keeps its work; `RUN/TASK` names a task of a backlog. A lane that is past
        its build begins a new round. A stopped run is resumed, within its budget. It answers no decision."""
        stored = self._policy.find(str(find_task(run)[0].folder))
        self._policy.check_resume(stored)
        _, scope, job = find_addressee(run, job)
        with self._allowance.granting():
            if stored.has_controller and not self._allowance.counts(stored):
                raise BadCall(f"run {stored.ref} spends outside this server's limits, so only the person can tell it")
            options = self._allowance.budget(runs.Options(same_env=True), stored)
            receipt = stored.tell(text, job=job, scope=scope, now=now)
            if not receipt.taken and stored.settings.flow:
                self._allowance.drive(stored, options)
        return replies.summary(stored.summary()) | {"told": receipt.to, "asked_for": receipt.kind != "later"}

    def _start(
        self,
        create: Callable[[runs.Options], runs.StoredRun],
        preset: Preset,
        launches: int | None,
        cost: float | None,
        tokens: int | None,
    ) -> Json:
        own = preset.options
        asked = replace(
            own,
            max_launches=_lower(launches, own.max_launches),
            max_cost=_lower(cost, own.max_cost),
            max_tokens=_lower(tokens, own.max_tokens),
        )
        with self._allowance.granting():
            options = self._allowance.budget(asked)
            run = create(options)
            try:
                self._allowance.drive(run, options)
            except BadCall:
                remove_if_unused(run.folder)
                raise
        return replies.summary(run.summary()) | {"allowance_left": self._allowance.left()}


def _lower(*limits: float | None) -> float | None:
    return min((limit for limit in limits if limit is not None), default=None)


def _is_news(launch: Json, before: Json | None) -> bool:
    """Whether the resume started or adopted it. One that it only found to be lost is no progress."""
    return before is None or (not before["ended"] and launch["adopted"] and launch["outcome"] != "lost")
