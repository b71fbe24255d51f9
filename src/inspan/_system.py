"""Which calls this machine has. The keeper uses this too, so it imports nothing of inspan."""

import os
import sys

LINUX = sys.platform == "linux" and not os.environ.get("INSPAN_PORTABLE")
"""Whether to use what only Linux has. The variable lets tests on Linux run what other systems do."""
