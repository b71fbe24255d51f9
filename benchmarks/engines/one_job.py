from inspan import Job


async def main(run):
    await run.do(Job("job", "Work."))
