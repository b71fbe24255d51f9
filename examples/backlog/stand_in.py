"""A builder and reviewer that is no model: it knows these three tasks by heart, and passes every review.

It builds nothing until there is a file `go` beside it, so that the tour's kill finds it at work.
"""

import os
import re
import time
from pathlib import Path

# For each task: the parameters of its function, its body, and a call that must give that value.
ANSWERS = {
    "discount": ("cents, percent", "cents * (100 - percent) // 100", "400, 25", 300),
    "tax": ("cents", "cents + cents // 5", "300", 360),
    "checkout": ("prices, percent", "tax(discount(total(prices), percent))", "[250, 150], 25", 360),
}
TEST = """\
import unittest

import shop


class Test(unittest.TestCase):
    def test_{name}(self):
        self.assertEqual(shop.{name}({arguments}), {value})
"""


def build(name: str) -> str:
    shop = Path("shop.py")
    source = shop.read_text()
    if "<<<<<<<" in source:
        both_sides = re.sub(r"^\|{7}.*?^={7}\n", "\n\n", source, flags=re.MULTILINE | re.DOTALL)
        shop.write_text(re.sub(r"^[<>]{7}.*\n", "", both_sides, flags=re.MULTILINE))
        return f"Adds {name}() to shop.py, beside the function that was merged meanwhile."
    parameters, body, arguments, value = ANSWERS[name]
    shop.write_text(f"{source}\n\ndef {name}({parameters}):\n    return {body}\n")
    Path(f"test_{name}.py").write_text(TEST.format(name=name, arguments=arguments, value=value))
    return f"Adds {name}() to shop.py, with a test."


task, job, *_ = os.environ["INSPAN_JOB"].split("/")
if job.startswith("review"):
    print('{"verdict": "pass", "findings": []}')
else:
    while not Path(__file__).with_name("go").exists():
        time.sleep(0.05)
    print(build(task))
