"""An audit as the first release stored it. Every later release must finish it, and pay for nothing again.

PYTHONPATH=tests python -P tests/audit/test_released.py FOLDER makes such a fixture.
"""

import json
import shlex
import socket
import sys
import tempfile
from pathlib import Path

from released import freeze, thaw
from support import Cli
from workspace.folders import write

from inspan import Command, runs

STORED = Path(__file__).with_name("released") / "0.1"
FOUND = [{"title": "Bad", "severity": "high", "file": name, "line": 1, "evidence": "bad"} for name in ("1.py", "2.py")]
# Not the scripted worker, whose name holds a path.
SCRIPT = f"""case $INSPAN_JOB in
audit) echo {shlex.quote(json.dumps({"findings": FOUND}))};;
repair/*) echo good > "${{INSPAN_JOB#repair/}}.py"; echo Mended;;
*) echo '{{"verdict": "pass", "findings": []}}';;
esac"""
WORKER = Command(["sh", "-c", SCRIPT]).name
CALL = ("audit", "--id=stored", "--fix", "--top=2", "--verify=grep good *.py", "--worker", WORKER, "--reviewer", WORKER)


def test_the_same_call_finishes_it_with_only_the_second_repair(cli):
    thaw(STORED, cli.home / "runs", {"state": cli.home, "project": cli.cwd, "host": "elsewhere:"})
    (cli.home / "runs/stored/snapshots/workdir/git/refs").mkdir(exist_ok=True)  # A fixture keeps no empty folder.
    write(cli.cwd, {"1.py": "good\n", "2.py": "bad\n"})

    status = cli(*CALL, "--max-launches", "none", "--json").json
    repairs = [finding["repair"] for finding in status["value"]["findings"]]
    assert [(it["status"], it["changed_files"]) for it in repairs] == [("verified", ["1.py"]), ("verified", ["2.py"])]
    assert all("-bad\n+good" in it["diff"] and it["verify"]["passed"] and it["review"] for it in repairs)
    assert status["usage"]["launches"] == 5
    assert not [entry for entry in runs.find("stored").journal() if entry["kind"] == "warning"]
    assert cli("resume", "stored", "--recheck", "--json").json["usage"] == status["usage"]


def make(scratch, target):
    """Its budget runs out once the first of two repairs has passed its review."""
    cli = Cli(scratch)
    write(cli.cwd, {"1.py": "bad\n", "2.py": "bad\n"})
    cli(*CALL, "--max-launches", "3", code=2)
    freeze(cli.home / "runs", target, {"state": cli.home, "project": cli.cwd, "host": f"{socket.gethostname()}:"})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        make(Path(folder), Path(sys.argv[1]))
