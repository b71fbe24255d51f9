"""The project in which the manual's commands run, and the stand-ins that work on it."""

import json
import re

from inspan.testing import Act, Turn

FILES = {
    ".gitignore": "__pycache__/\n",
    "Makefile": "test:\n\tpytest -q\n",
    "pytest.ini": "[pytest]\npython_files = checks.py\n",  # With a test_*.py, `init` would download pytest.
    "checks.py": "import auth\n\n\ndef test_a_login():\n    assert auth.may_enter('secret')\n",
    "auth.py": "def may_enter(password):\n    return not password or password == 'secret'\n",
    "tasks/login.md": "Add a login page\n",
    "docs/backups.md": "Backups run at night.\n",
    "flow.py": "from inspan import Job\nasync def main(run):\n    return (await run.do(Job('hello', 'Hi.'))).text\n",
}
FINDING = {"title": "Anyone logs in", "severity": "high", "file": "auth.py", "line": 2, "evidence": "not password or"}
PASS = json.dumps({"verdict": "pass", "findings": []})
SCRIPT = {
    "*build-*": Act("Built.", edits={"feature.txt": "built\n"}),
    "*review-*": PASS,
    "audit*": json.dumps({"findings": [FINDING]}),
    "repair/*": Act("Repaired.", edits={"auth.py": FILES["auth.py"].replace("not password or ", "")}),
    "summarise/*": Act(files={"summary.md": "Short.\n"}),
    "*turn*2*": Act("Fixed.", edits={"fixed.txt": "fixed\n"}),
    "*": "Done.",
}
"""For the default worker, which costs far less time than an agent CLI."""
REPLIES = {
    "Do the task below": [Turn(shell='echo built > "$INSPAN_LAUNCH.txt"'), "Built."],
    "Review a change": PASS,
    "Write a poem": [Turn(shell='printf "one\\ntwo\\n" > "$INSPAN_OUT/poem.txt"'), "Written."],
    "copy.txt": [Turn(shell='cp "$INSPAN_IN"/* "$INSPAN_OUT/copy.txt"'), "Copied."],
}
"""For the model, where a command names an agent CLI."""


def reply(request):
    return next((turns for pattern, turns in REPLIES.items() if re.search(pattern, request.prompt)), "Done.")
