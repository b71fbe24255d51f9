"""GitHub, as a lane needs it. Nothing here knows a lane's state.

`gh` runs the program, `remotes` finds the repository, and `client` asks and acts. `signals` judges a pull request
with no I/O, given the checks that `expected` says must come. `comments` words an issue's comments, `remarks`
a pull request's, `failures` its red checks and `messages` the merge's commit. `queue` joins and leaves the merge queue.
"""

from inspan.lane.github.client import GitHub
from inspan.lane.github.gh import GitHubError
from inspan.lane.github.remotes import Remotes
from inspan.lane.github.signals import Pull

__all__ = ["GitHub", "GitHubError", "Pull", "Remotes"]
