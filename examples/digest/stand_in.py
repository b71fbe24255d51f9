"""A worker that is no model: it copies sentences. It shows the file protocol that any program can follow."""

import os
import re
import sys
from pathlib import Path

prompt = sys.stdin.read()
inputs, outputs = Path(os.environ["INSPAN_IN"]), Path(os.environ["INSPAN_OUT"])

if (inputs / "doc.md").exists():
    lines = (inputs / "doc.md").read_text(encoding="utf-8-sig").splitlines()
    sentences = re.split(r"(?<=[.!?])\s+", " ".join(line for line in lines if not line.startswith("#")).strip())
    summary = " ".join(sentences[:2])
    # The reason for a rejection comes back in the prompt.
    if rejection := re.search(r"the limit is (\d+)", prompt):
        summary = " ".join(sentences[0].split()[: int(rejection[1])])
    (outputs / "summary.md").write_text(summary)
else:
    print("Digest, by a local stand-in program and no model:")
    for summary_file in sorted(inputs.glob("*.md")):
        print(f"- {summary_file.name}: {summary_file.read_text()}")
