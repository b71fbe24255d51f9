from inspan import Job, Run


async def main(run: Run) -> None:
    first = await run.do(Job("first", "JOB=first", retries=0, check=lambda result: None))
    await run.do(Job("second", "JOB=second", after=first, retries=0, access="read", check=lambda result: None))
