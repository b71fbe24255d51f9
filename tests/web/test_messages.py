"""Telling a run from the page."""

from support import wait_until
from web.serving import Site, write_flow

from inspan import runs
from inspan.testing import Act

FLOW = """
from inspan import Told

async def main(run):
    lane = run.scope("lane")
    lane.listen()
    await lane.do(Job("build", "Work."))
    try:
        async with lane.listening():
            await lane.decide("approve", "Ship it?")
    except Told as told:
        return told.messages[0].text, await run.decide("again", "Sure?"), run.reason("again")
"""


def test_a_live_launch_is_told_changes_are_requested_and_a_refusal_has_a_reason(cli, scripted_worker):
    worker = scripted_worker({"*": [Act(hold=True), Act()]})
    controller = cli.start("run", write_flow(cli, FLOW), "--id", "r", "--worker", worker.name)
    site, path = Site(cli), f"/runs/r/launches/{worker.wait_for()[0].launch}"
    run = runs.find(cli.home / "runs/r")
    assert 'id="tell"' in site.get(path).text
    assert site.post(f"{path}/tell", {"text": " "}).status == 409
    assert site.post(f"{path}/tell", {"text": "Use <b>tabs</b>.", "now": ""}).status == 303
    cli.finish(controller, code=3)
    told = worker.launches[1]
    assert "Use <b>tabs</b>." in told.prompt and 'id="tell"' not in site.get(path).text
    for page in ("/runs/r", "/runs/r/report", f"/runs/r/launches/{told.launch}"):
        assert "Use &lt;b&gt;tabs" in site.get(page).text

    assert "Request changes" in site.get("/runs/r/decision", name="lane/approve").text
    assert site.post("/runs/r/tell", {"reason": "Move it."}, scope="other").status == 409
    assert site.post("/runs/r/tell", {"reason": "Move it."}, scope="lane").status == 303
    [again] = wait_until(lambda: [it for it in run.summary()["decisions"] if it["name"] == "again"])
    assert "Request changes" not in site.get("/runs/r/decision", name="again").text
    site.post("/runs/r/answer", {"0": "1", "reason": "Too risky."}, name="again", digest=again["digest"])
    wait_until(lambda: run.summary()["state"] == "done")
    assert run.value() == ["Move it.", False, "Too risky."]
