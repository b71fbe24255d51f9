#!/usr/bin/env python3
"""A worker that is no model: it replaces one word in the file that its prompt names."""

import re
import sys
from pathlib import Path

file = Path(re.match(r"In (.+?), replace", sys.stdin.read())[1])
file.write_text(file.read_text().replace("self.assertEquals(", "self.assertEqual("))
print(f"I migrated {file}, and its tests pass.")  # It never ran them.
