"""The project in which the manual's commands run, and the model that works on it."""

import json
import re

from inspan.testing import Turn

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
REPAIR = [Turn(shell="perl -pi -e 's/not password or //' auth.py"), "An empty password is refused."]
REPLIES = {
    "Do the task below": [Turn(shell='echo built > "$INSPAN_LAUNCH.txt"'), "Built."],
    "Review a (change|repair)": json.dumps({"verdict": "pass", "findings": []}),
    "Repair this one finding|fix the worst issue": REPAIR,
    "Audit the files": json.dumps({"findings": [FINDING]}),
    "Summarise doc.md": [Turn(shell='cp "$INSPAN_IN/doc.md" "$INSPAN_OUT/summary.md"'), "Summarised."],
    "Write a poem": [Turn(shell='printf "one\\ntwo\\n" > "$INSPAN_OUT/poem.txt"'), "Written."],
    '"proposals"': json.dumps({"proposals": []}),
    "copy.txt": [Turn(shell='cp "$INSPAN_IN"/* "$INSPAN_OUT/copy.txt"'), "Copied."],
}


def reply(request):
    return next((turns for pattern, turns in REPLIES.items() if re.search(pattern, request.prompt)), "Done.")
