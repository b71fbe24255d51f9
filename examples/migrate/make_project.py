"""Make a repository to migrate: 24 test files, of which 3 are beyond the stand-in worker."""

import subprocess
import sys
from pathlib import Path

TEST = """\
import unittest


class Prices(unittest.TestCase):
    def test_double(self):
        {assertion}({n} * 2, {double})


if __name__ == "__main__":
    unittest.main()
"""

root = Path(sys.argv[1])
root.mkdir(parents=True)
for n in range(1, 25):
    assertion = "self.assertEquals" if n % 8 else "same = self.assertEquals\n        same"
    (root / f"test_{n:02}.py").write_text(TEST.format(assertion=assertion, n=n, double=n * 2))

git = ["git", "-C", root, "-c", "user.name=inspan", "-c", "user.email=inspan@localhost"]
for command in (["init", "--quiet", "--initial-branch=main"], ["add", "."], ["commit", "--quiet", "-m", "Add tests"]):
    subprocess.run([*git, *command], check=True)
