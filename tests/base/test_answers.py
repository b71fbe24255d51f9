"""Only the workflow can judge an answer, so whoever gives one hears its verdict."""

from datetime import date

import pytest
from support import wait_until

from inspan import BadCall, RunPaused, open_run, runs

FLOW = """
    import datetime
    from pydantic import BaseModel, Field, field_validator

    async def main(run, busy: bool = False):
        class Plan(BaseModel):  # No other process can import it.
            day: datetime.date
            seats: int = Field(2, le=8)
            room: str = Field("a", pattern=r"^\\p{Ll}$")

            @field_validator("seats")
            @classmethod
            def in_pairs(cls, seats):
                if seats % 2:
                    raise ValueError("seats come in pairs")
                return seats

        asked = run.decide("plan", "When?", show={"agenda": Path("agenda")}, returns=Plan)
        plan, *_ = await run.gather(asked, *[run.do(sh("other", "gate go")) for _ in range(busy)])
        return plan.seats
"""


@pytest.mark.full
@pytest.mark.parametrize("controller", ["none", "detached", "live"])
def test_what_the_workflow_would_not_take_is_refused(lab, controller):
    def answer(text, code):
        return lab.cli("answer", "r", "plan", text, *["--detach"] * (controller == "detached"), code=code).err

    lab.write(FLOW)
    (agenda := lab.cli.cwd / "agenda").write_text("first")
    lab.run("busy=true", "--detach") if controller == "live" else lab.run(code=3)
    wait_until(lambda: lab.cli.status("r")["decisions"])

    refusal = answer('{"day": "soon", "seats": 3, "room": "A"}', 64).splitlines()[-1]
    assert all(words in refusal for words in ("day: Input should be a valid date", "come in pairs", "room: String"))
    agenda.write_text("second")
    assert "has changed since you saw it" in answer('{"day": "2031-01-05"}', 64)
    agenda.write_text("first")
    assert "has changed since you saw it" in answer('{"day": "2031-01-05", "seats": 6}', 64)

    answer('{"day": "2031-01-05", "seats": 4}', 0)
    assert 'already answered with {"day": "2031-01-05", "seats": 4}' in answer('{"day": "2031-01-06"}', 64)
    lab.open("go")
    wait_until(lambda: lab.cli.status("r")["value"] == 4)


async def test_a_programs_run_with_no_controller_is_checked_by_its_schema(tmp_path):
    with pytest.raises(RunPaused):
        async with open_run(tmp_path / "r") as run:
            await run.decide("days", "When?", returns=list[date])
    stored = runs.find(str(tmp_path / "r"))
    with pytest.raises(BadCall, match=r"0: 'soon' is not a 'date'; 2: '2031-02-30'"):
        stored.answer("days", '["soon", "2031-01-05", "2031-02-30"]')
    assert not stored.answer("days", '["2031-01-05"]')
