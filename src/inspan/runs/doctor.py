"""Whether this machine is ready for a run: its agent CLIs, sandbox and state folder and, on request, its logins."""

from __future__ import annotations

import asyncio
import os
import re
import secrets
import shlex
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from inspan.core.model.budget import Budget
from inspan.core.model.errors import BadCall, Reject, RunPaused
from inspan.core.model.job import Job
from inspan.core.model.result import JobFailed, Result
from inspan.core.model.worker import choices
from inspan.harness.agent import AgentCli
from inspan.launch.sandbox import cure, mechanism, why_none
from inspan.runs.passes import open_run
from inspan.runs.places import home
from inspan.runs.workers import ENTRY_POINTS, PREFERRED, parse_worker

Json = dict[str, Any]

PROBE_COST = 0.5
PROBE_TOKENS = 200_000
PROBE_SECONDS = 180
_VERSION_SECONDS = 60


def examine(workers: str | None = None, *, probe: bool = False) -> Json:
    """The report of `inspan doctor`. `workers` is spelled as for `--worker`; by default, every harness."""
    agents = _every_agent() if workers is None else _named_agents(workers)
    with ThreadPoolExecutor() as pool:
        harnesses = list(pool.map(_inspect, agents))
    state = _state_folder(home())
    sandbox = _sandbox()
    ok = state["problem"] is None and bool(sandbox["mechanism"] or not any(entry["path"] for entry in harnesses))
    if probe and ok:
        installed = [(agent, entry) for agent, entry in zip(agents, harnesses, strict=True) if entry["path"]]
        for agent, entry in installed:
            entry["probe"] = asyncio.run(_probe(agent))
            state["exists"] = True
        wanted = harnesses if workers else [entry for _, entry in installed]
        ok = bool(wanted) and all(entry["probe"] and entry["probe"]["outcome"] == "accepted" for entry in wanted)
    return {"ok": ok, "harnesses": harnesses, "state": state, "sandbox": sandbox}


def _every_agent() -> list[AgentCli]:
    workers = []
    for name in [*PREFERRED, *sorted(entry_points(group=ENTRY_POINTS).names - set(PREFERRED))]:
        with suppress(BadCall):  # A worker that its name alone cannot make is not a CLI to look for.
            workers.append(parse_worker(name))
    return [worker for worker in workers if isinstance(worker, AgentCli)]


def _named_agents(text: str) -> list[AgentCli]:
    agents = []
    for worker in choices(parse_worker(text)):
        if not isinstance(worker, AgentCli):
            raise BadCall(f"{worker.name!r} is not an agent CLI; doctor checks those, such as {', '.join(PREFERRED)}")
        agents.append(worker)
    return agents


def _inspect(agent: AgentCli) -> Json:
    path = shutil.which(agent.program)
    version, problem = _version(path) if path else (None, None)
    return {
        "name": agent.name,
        "path": path,
        "version": version,
        "tested": agent.tested_version,
        "problem": problem,
        "payer": agent.payer(os.environ) if path else None,
        "probe": None,
    }


def _version(program: str) -> tuple[str | None, str | None]:
    """The version, or why there is none."""
    try:
        done = subprocess.run([program, "--version"], input=b"", capture_output=True, timeout=_VERSION_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return None, str(error)
    if done.returncode == 0 and (version := re.search(rb"\d+\.\d+[\w.+-]*", done.stdout)):
        return version[0].decode(), None
    return None, f"--version gave no version: {(done.stderr or done.stdout).decode(errors='replace').strip()[:300]}"


def _sandbox() -> Json:
    found = mechanism()
    problem = found.gaps if found else why_none()
    return {"mechanism": found and found.name, "problem": problem, "next": problem and cure()}


def _state_folder(folder: Path) -> Json:
    """Changes nothing: a folder that does not exist yet is judged by the one that it would be made in."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110
    free, problem = shutil.disk_usage(nearest).free, None
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(b"x")
    except OSError as error:
        problem = f"cannot write in {nearest}: {error.strerror}; mend that, or set INSPAN_HOME to another folder"
    return {"dir": str(folder), "exists": nearest == folder, "free_bytes": free, "problem": problem}


async def _probe(agent: AgentCli) -> Json:
    """One job that only a working login and working tools can do. Its run is kept only if it fails."""
    word = secrets.token_hex(4)

    def is_copy(result: Result) -> None:
        if result.files["copy.txt"].read_bytes().strip() != word.encode():
            raise Reject("copy.txt is not a copy of word.txt")

    job = Job(
        "probe",
        "Copy the input file word.txt to the output file copy.txt, then say that you are done.",
        inputs={"word.txt": word},
        outputs=["copy.txt"],
        check=is_copy,
        attempts=1,
        retries=0,
        timeout=PROBE_SECONDS,
    )
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="probe-", dir=home()))
    (folder / "work").mkdir()
    budget = Budget(cost=PROBE_COST if agent.knows_price() else None, tokens=PROBE_TOKENS)
    logs = shlex.join(["inspan", "logs", str(folder / "run")])
    try:
        async with open_run(folder / "run", workdir=folder / "work", worker=agent, budget=budget, wait=False) as run:
            usage = (await run.do(job)).usage
    except JobFailed as failure:
        return _verdict(failure.outcome, failure.reason, logs)
    except RunPaused as pause:
        fix, has_fix, _ = pause.blocker.next.rpartition(" && inspan resume ")
        return _verdict(pause.blocker.kind, pause.blocker.message, fix if has_fix else logs)
    shutil.rmtree(folder)
    return _verdict("accepted", "", None) | {"tokens": usage.tokens, "cost": usage.cost, "estimated": usage.estimated}


def _verdict(outcome: str, reason: str, remedy: str | None) -> Json:
    return {"outcome": str(outcome), "reason": reason, "next": remedy, "tokens": None, "cost": None, "estimated": False}
