"""Summarise each Markdown file in a folder, check each summary, then write one digest.

inspan run flow.py folder=notes --worker 'cmd:python stand_in.py'   # no login, no model
inspan run flow.py folder=notes --worker claude
"""

from pathlib import Path

from inspan import Fail, Job, Reject, Result, Run

LIMIT = 30


def is_short(result: Result) -> None:
    words = len(result.files["summary.md"].read_text().split())
    if words > LIMIT:
        raise Reject(f"{words} words; the limit is {LIMIT}")


async def main(run: Run, folder: Path) -> str:
    docs = sorted(folder.glob("*.md"))
    if not docs:
        raise Fail(f"there is no .md file in {folder}")
    summaries = await run.all(
        Job(
            f"summarise/{doc.name}",
            f"Summarise the input file doc.md as the output file summary.md, in at most {LIMIT} words.",
            inputs={"doc.md": doc},
            outputs=["summary.md"],
            check=is_short,
        )
        for doc in docs
    )
    parts = {doc.name: summary.files["summary.md"] for doc, summary in zip(docs, summaries, strict=True)}
    digest = await run.do(Job("digest", "Reply with one digest of the input files, a line for each.", inputs=parts))
    return digest.text
