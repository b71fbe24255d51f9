"""The scripted worker's process. It runs as a bare script, with no package imported, so that it starts quickly."""

import fcntl
import json
import os
import sys
import time
from fnmatch import fnmatchcase
from pathlib import Path


def matches(job: str, pattern: str) -> bool:
    return job == pattern or fnmatchcase(job, pattern)


def check_in(folder: Path, job: str) -> int:
    """Log this launch, and return how many the job had before it."""
    opening = json.dumps({"job": job})[:-1] + ","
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
        earlier = sum(line.startswith(opening) for line in log)
        log.write(json.dumps(entry) + "\n")
    return earlier


def write(root: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())


def main(folder: Path) -> int:
    job = os.environ["INSPAN_JOB"]
    script = json.loads((folder / "script.json").read_bytes())["jobs"]
    earlier = check_in(folder, job)
    acts = script.get(job) or next((acts for pattern, acts in script.items() if matches(job, pattern)), None)
    if acts is None:
        Path(os.environ["INSPAN_PROBLEM"]).write_text(f"the script has nothing for this job; it has {list(script)}")
        print(json.dumps({"end": None, "resets_at": None}))
        return 0
    act = acts[min(earlier, len(acts) - 1)]
    write(Path(os.environ["INSPAN_OUT"]), act["files"])
    write(Path.cwd(), act["edits"])
    if act["problem"] is not None:
        Path(os.environ["INSPAN_PROBLEM"]).write_bytes(act["problem"].encode())
    print(json.dumps({key: act[key] for key in ("text", "input_tokens", "output_tokens", "cost")}), flush=True)
    while act["fail"] == "hang" or (act["hold"] and not is_released(folder, job)):
        if not (folder / "script.json").exists():  # The test is over.
            return 1
        time.sleep(0.02)
    if act["fail"] == "crash":
        return 1
    print(json.dumps({"end": act["fail"], "resets_at": act["resets_at"]}))
    return 0


def is_released(folder: Path, job: str) -> bool:
    return any(matches(job, json.loads(line)) for line in (folder / "released.jsonl").read_text().split("\n")[:-1])


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
