"""A recursive language model as a worker: it works by writing Python, on DSPy's `RLM`, with no agent CLI."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from inspan._extras import install_command
from inspan.core.model.budget import Budget
from inspan.core.model.errors import BadCall
from inspan.core.model.job import Job
from inspan.core.model.session import Session
from inspan.core.model.worker import Brief, Event, Invocation, Native, Report
from inspan.harness.appendix import appendix
from inspan.harness.busy import busy_script
from inspan.harness.payers import key_variable
from inspan.harness.prices import Tokens
from inspan.harness.reader import Json, JsonReader, measure

MAX_ITERATIONS = 30
_MODELS = re.compile(r"\w[^\s+,\0]*(\+\w[^\s+,\0]*)?")


@dataclass(frozen=True)
class RLM:
    """`model` is DSPy's name for it, such as `openai/gpt-5`. `MODEL+SUB_MODEL` gives sub-queries to another model."""

    model: str | None = None

    enforces_read = False

    def __post_init__(self) -> None:
        if not (isinstance(self.model, str) and _MODELS.fullmatch(self.model)):
            raise BadCall("the rlm worker needs a model: rlm:PROVIDER/MODEL, or rlm:PROVIDER/MODEL+PROVIDER/SUB_MODEL")

    @property
    def name(self) -> str:
        return f"rlm:{self.model}"

    @property
    def footprint(self) -> str:
        return self.name

    @property
    def identity(self) -> object:
        return ["rlm", self.model]

    def refusal(self, job: Job, budget: Budget) -> str | None:
        if find_spec("dspy") is None:
            return f"it needs DSPy; install it with: {install_command('rlm')}"
        if budget.cost is not None and any(Tokens().cost(model) is None for model in self._models):
            return "the price of its model is unknown, so a cost limit cannot hold; limit tokens instead"
        return None

    def can_fork(self, session: Session, workdir: Path) -> bool:
        return False

    def invoke(self, brief: Brief) -> Invocation:
        # -P: a `json.py` in the project must not stand in for the real module.
        argv = [sys.executable, "-P", "-m", "inspan.harness.rlm_program", "--lm", self._models[0]]
        argv += ["--sub-lm", self._models[-1], "--max-iterations", str(brief.job.max_turns or MAX_ITERATIONS)]
        argv += ["--json"] * (brief.schema is not None)
        return Invocation(argv, f"{brief.prompt}\n\n{appendix(brief)}", files=busy_script(self, self.model))

    def payer(self, env: Mapping[str, str]) -> str | None:
        variables = {key_variable(env, model.partition("/")[0]) for model in self._models}
        return None if None in variables else " and ".join(sorted(map(str, variables)))

    def reader(self, fork: Native | None) -> JsonReader:
        return _Reader()

    @property
    def _models(self) -> list[str]:
        return str(self.model).split("+")


class _Reader(JsonReader):
    def __init__(self) -> None:
        super().__init__()
        self._latest_input = 0

    def on_event(self, event: Json) -> Iterable[Event]:
        match event:
            case {"type": "usage", "model": model, "cost": cost}:
                tokens = Tokens(event["input_tokens"], event["output_tokens"])
                self.usage += measure(tokens, model, cost, requests=0)
                # DSPy's cost comes from a price list too.
                self.usage = replace(self.usage, estimated=self.usage.cost is not None)
                self._latest_input = tokens.input
                yield Event("usage", usage=self.usage)
                if self.busy:  # A step can make many sub-queries, and a spent budget stops a launch only at a tool.
                    yield Event("tool_result", "answered", tool="llm_query")
            case {"type": "step", "plan": plan, "code": code}:
                # A turn is an iteration, which is what the cap counts. Sub-queries add only tokens.
                self.usage = replace(self.usage, turns=self.usage.turns + 1, context_tokens=self._latest_input)
                yield self.say(plan)
                yield self.call("step", "python", {"command": code})
            case {"type": "output", "text": text}:
                yield self.result("step", text)
            case {"type": "result", "status": "ok" | "capped" | "outage" | "blocked" | "crashed" as status}:
                if "text" in event:
                    yield self.say(event["text"])
                if status == "capped":
                    self.ending = Report("capped", reason=f"it used all {self.usage.turns} iterations", cap="turns")
                elif status == "outage" and (limit := self.failure(event["reason"])).status == "blocked":
                    self.ending = limit  # To DSPy, a daily limit is a rate limit like any other.
                else:
                    self.ending = Report(status, reason=event.get("reason", ""))
