"""The program behind the `rlm` worker: one `dspy.RLM` call on the prompt from stdin, reported as lines of JSON."""

from __future__ import annotations

import argparse
import json
import sys
import threading
from typing import Any

import dspy
from dspy.utils.callback import BaseCallback

from inspan.core.model.text import clip
from inspan.harness.appendix import problem_in

MAX_SHOWN_CHARS = 100_000
MAX_EVENT_CHARS = 10_000

# DSPy shows the model only 1,000 characters of a variable, so the task goes in the instructions too.
INSTRUCTIONS = """\
You are a coding agent. Your Python code runs in the project's folder: read and edit files with pathlib, and run \
programs with subprocess. Do the task below, then SUBMIT your final message as `response`. The variable `task` holds \
the whole task, in case its middle is left out here.

{task}"""

_printing = threading.Lock()


def emit(kind: str, **fields: object) -> None:
    with _printing:
        print(json.dumps({"type": kind, **fields}), flush=True)


class ReportingLM(dspy.LM):  # type: ignore[misc]
    def update_history(self, entry: dict[str, Any]) -> None:
        """DSPy calls this once for each answered request, from any thread."""
        tokens = entry["usage"]
        emit(
            "usage",
            model=self.model,
            input_tokens=tokens.get("prompt_tokens", 0),
            output_tokens=tokens.get("completion_tokens", 0),
            cost=entry["cost"],
        )


class Steps(BaseCallback):  # type: ignore[misc]
    """Reports each iteration of one RLM. Those of its sub-agents show only in the usage."""

    def __init__(self, rlm: Any) -> None:
        self._rlm = rlm
        self._action: str | None = None
        self._running_action = False
        self.capped = False

    def on_module_start(self, call_id: str, instance: object, inputs: object) -> None:
        # Out of iterations, DSPy asks the model to make up an answer, and returns it like any other.
        self.capped |= instance is self._rlm.extract
        if instance is self._rlm.generate_action:
            self._action = call_id

    def on_module_end(self, call_id: str, outputs: Any, exception: object = None) -> None:
        if call_id == self._action and outputs is not None:
            self._running_action = True
            emit("step", plan=clip(str(outputs.reasoning or ""), MAX_EVENT_CHARS), code=outputs.code)

    def on_interpreter_execute_end(self, call_id: str, outputs: object, exception: object = None) -> None:
        if self._running_action:
            self._running_action = False
            emit("output", text=clip(str(exception or outputs or ""), MAX_EVENT_CHARS))


def status_of(error: Exception) -> str:
    if isinstance(error, dspy.LMError) and dspy.is_retryable_lm_error(error):
        return "outage"
    needs_the_user = dspy.LMAuthError | dspy.LMBillingError | dspy.LMConfigurationError | dspy.LMUnsupportedModelError
    return "blocked" if isinstance(error, needs_the_user | ImportError) else "crashed"


def work(options: argparse.Namespace, task: str) -> dict[str, str]:
    fields = {"task": (str, dspy.InputField()), "response": (Any if options.json else str, dspy.OutputField())}
    signature = dspy.Signature(fields, INSTRUCTIONS.format(task=clip(task, MAX_SHOWN_CHARS)))
    rlm = dspy.RLM(signature, max_iters=options.max_iterations, interpreter_factory=dspy.LocalInterpreter)
    steps = Steps(rlm)
    try:
        # A cached answer would repeat a rejected attempt.
        rlm.sub_lm = ReportingLM(options.sub_lm, cache=False, num_retries=1)
        with dspy.context(lm=ReportingLM(options.lm, cache=False, num_retries=1), callbacks=[steps]):
            response = rlm(task=task).response
    except Exception as error:
        return {"status": "capped" if steps.capped else status_of(error), "reason": f"{type(error).__name__}: {error}"}
    as_json = options.json and not problem_in(str(response))
    return {"status": "capped" if steps.capped else "ok", "text": json.dumps(response) if as_json else response}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--lm", required=True)
    parser.add_argument("--sub-lm", required=True)
    parser.add_argument("--max-iterations", type=int, required=True)
    parser.add_argument("--json", action="store_true", help="the response is a JSON value")
    emit("result", **work(parser.parse_args(), sys.stdin.buffer.read().decode(errors="replace")))


if __name__ == "__main__":
    main()
