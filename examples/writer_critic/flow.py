"""One harness writes, another criticises, and the writer revises in the same conversation.

inspan run flow.py topic='Why backups need restore drills' writer=claude critic=codex
"""

from pydantic import BaseModel

from inspan import Fail, Job, Run, parse_worker


class Review(BaseModel):
    faults: list[str]


async def main(run: Run, topic: str, writer: str = "claude", critic: str = "codex", rounds: int = 3) -> str:
    prompt, inputs, draft = f"Write a one-page essay in essay.md. The topic: {topic}", {}, None
    for number in range(1, rounds + 1):
        draft = await run.do(
            Job(
                f"write/{number}", prompt, worker=parse_worker(writer), inputs=inputs, outputs=["essay.md"], after=draft
            )
        )
        inputs = {"essay.md": draft.files["essay.md"]}
        review = await run.do(
            Job(
                f"review/{number}",
                f"List each fault that should stop essay.md from being published, if any. Its topic: {topic}",
                worker=parse_worker(critic),
                inputs=inputs,
                returns=Review,
                access="read",
            )
        )
        if not review.value.faults:
            return draft.files["essay.md"].read_text()
        prompt = "Revise essay.md to mend these faults:\n" + "\n".join(f"- {fault}" for fault in review.value.faults)
    raise Fail(f"the critic still finds faults after {rounds} rounds; see: {run.command('logs')}")
