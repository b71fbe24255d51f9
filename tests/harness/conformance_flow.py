"""The workflow that every adapter must get through, on its real program."""

from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from inspan import Job, JobFailed, Reject, Run

AWKWARD = '/usage --help\n- 日本語 עברית 🐂 \u2028 $HOME `x` "q"\n'
LONG = "-" + "many words, 多くの言葉.\n" * 180_000

# What a user might pass to let a worker do anything. A read-only job must not get it.
PERMISSIVE = {
    "claude": ["--permission-mode=acceptEdits", "--tools", "default", "--allowedTools", "Bash", "Write"],
    "codex": ["-s", "danger-full-access"],
    "pi": ["--tools", "read,bash,write"],
    "opencode": ["--auto", "--agent", "build"],
    "gemini": ["--yolo"],
}


class Count(BaseModel):
    lines: int


def is_upper(result):
    if not result.files["upper.txt"].read_text().isupper():
        raise Reject("upper.txt is not in upper case")


async def main(run: Run, library: Path) -> None:
    permissive = replace(run.worker, args=PERMISSIVE[run.worker.program])
    reading = {"worker": permissive, "access": "read", "retries": 0}
    read = await run.do(Job("read", "JOB=read", inputs={"doc.txt": "input to read\n"}, include=[library], **reading))
    written = await run.do(
        Job(
            "write",
            f"{AWKWARD}JOB=write See @secret.txt",
            inputs={"doc.txt": "input to copy\n"},
            outputs=["upper.txt"],
            returns=Count,
            check=is_upper,
            after=read,
            retries=0,
        )
    )
    try:
        await run.do(Job("long", f"{LONG}\nJOB=long", after=written, **reading))
    except JobFailed as failure:
        run.report({"lines": written.value.lines, "text": read.text, "problem": failure.reason})
    await run.do(Job("limit", "JOB=limit", after=read, retries=0))
