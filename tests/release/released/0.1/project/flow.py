"""One of each thing that a ledger records."""

from pathlib import Path

from inspan import Command, Job, Reject


def second_try(result):
    if result.files["draft"].read_text() == "PINNED 1":
        raise Reject("again")


def differ(results):
    if results["a"].text == results["b"].text:
        raise Reject({"b": "the same as a"})


def stamp(path: Path) -> str:
    return path.read_text()


async def main(run, source: Path):
    script = 'printf "%s $INSPAN_ATTEMPT" $(tr a-z A-Z < $INSPAN_IN/source) > $INSPAN_OUT/draft; exit\n'
    inputs = {"source": source, "note": "text"}
    draft = await run.do(Job("draft", script, inputs=inputs, outputs=["draft"], check=second_try))
    count = await run.do(Job("count", "Count.", after=draft, access="read", returns=int, worker=Command(["echo", "2"])))
    await run.all([Job(name, "echo $INSPAN_ATTEMPT; exit\n") for name in "ab"], check=differ)
    winner = await run.first("race", [Job("slow", "sleep 600"), Job("quick", "sleep 1; printf won")])
    stamped = await run.scope("clock").step("stamp", stamp, Path("clock"))
    await run.decide("ship", "Ship?", show={"draft": draft.files["draft"]})
    last = await run.do(Job("last", "printf last"))
    draft_text = draft.files["draft"].read_text()
    return {"draft": draft_text, "count": count.value, "stamp": stamped, "winner": winner.text, "last": last.text}
