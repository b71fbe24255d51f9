"""A reader that proposes each `FACT key: text` line of its window. Its arguments make it misbehave."""

import json
import os
import re
import sys
import time
from pathlib import Path

mode, argument = [*sys.argv[1:], "", ""][:2]
window = sys.stdin.read().rpartition("<conversation>")[2]
facts = re.findall(r"FACT (\S+): (.*)", window)
proposals = [{"key": key, "title": f"About {key}", "body": text, "quote": text} for key, text in facts]
if mode == "invent" and int(os.environ["INSPAN_ATTEMPT"]) <= int(argument):
    proposals.append({"key": "invented", "title": "Invented", "body": "Nobody said it.", "quote": "Nobody said it."})
if mode == "crash" and argument in window:
    sys.exit(1)
if mode == "meet":
    Path(argument, os.environ["INSPAN_LAUNCH"]).touch()
    while len(list(Path(argument).iterdir())) < 2:
        time.sleep(0.02)
print(json.dumps({"proposals": proposals}))
