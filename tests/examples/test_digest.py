from support import ROOT


def test_the_example_runs_with_no_login_and_shows_a_correction(cli):
    example = ROOT / "examples/digest"
    done = cli("run", "flow.py", "folder=notes", "--worker", "cmd:python stand_in.py", "--id", "r", cwd=example)
    assert "summarise/outage.md: rejected: 39 words; the limit is 30" in done.err
    assert "no model" in done.out
    assert "- outage.md: An expired certificate stopped checkout for forty minutes.\n" in done.out
    assert cli.status("r")["usage"]["launches"] == 5
