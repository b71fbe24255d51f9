"""The scripted worker's process. It runs as a bare script, with no package imported, so that it starts quickly."""

import fcntl
import json
import os
import sys
import time
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any


def matches(job: str, pattern: str) -> bool:
    return job == pattern or fnmatchcase(job, pattern)


def main(folder: Path) -> int:
    job = os.environ["INSPAN_JOB"]
    entry = {
        "job": job,
        "attempt": int(os.environ["INSPAN_ATTEMPT"]),
        "launch": os.environ["INSPAN_LAUNCH"],
        "folder": str(Path(os.environ["INSPAN_PROMPT_FILE"]).parent),
        "pid": os.getpid(),
    }
    with (folder / "launches.jsonl").open("a+") as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        log.seek(0)
        opening = json.dumps({"job": job})[:-1] + ","
        try:
            act = choose(folder, job, earlier=sum(line.startswith(opening) for line in log))
            perform(act)
        finally:
            log.write(json.dumps(entry) + "\n")  # Last, so that a test which sees it also sees the files and the cost.
    while act["fail"] == "hang" or (act["hold"] and not is_released(folder, job)):
        if not (folder / "script.json").exists():  # The test is over.
            return 1
        time.sleep(0.02)
    if act["fail"] == "crash":
        return 1
    print(json.dumps({"end": act["fail"], "resets_at": act["resets_at"]}))
    return 0


def choose(folder: Path, job: str, earlier: int) -> dict[str, Any]:
    script = json.loads((folder / "script.json").read_bytes())
    jobs = script["jobs"]
    acts = jobs.get(job) or next((jobs[pattern] for pattern in jobs if matches(job, pattern)), [script["otherwise"]])
    return dict(acts[min(earlier, len(acts) - 1)])


def perform(act: dict[str, Any]) -> None:
    for root, files in ((Path(os.environ["INSPAN_OUT"]), act["files"]), (Path.cwd(), act["edits"])):
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(text.encode())
    if act["problem"] is not None:
        Path(os.environ["INSPAN_PROBLEM"]).write_bytes(act["problem"].encode())
    print(json.dumps({key: act[key] for key in ("text", "input_tokens", "output_tokens", "cost")}), flush=True)


def is_released(folder: Path, job: str) -> bool:
    return any(matches(job, json.loads(line)) for line in (folder / "released.jsonl").read_text().split("\n")[:-1])


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
