"""Edit the work directory until its tests pass. inspan runs them itself, whatever the agent says.

inspan run flow.py tests='pytest -q' --workdir my-project --worker claude --max-cost 5
"""

from inspan import Job, Run, shell


async def main(run: Run, tests: str = "pytest -q", tries: int = 5) -> str:
    # The check is the loop: each failure's output goes into the next attempt's prompt, and the edits stay.
    prompt = f"`{tests}` fails in this folder. Find the cause and mend it. Do not weaken or delete a test."
    fix = await run.do(Job("fix", prompt, check=shell(tests), attempts=tries))
    return fix.text
