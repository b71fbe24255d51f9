"""A stand-in for GitHub on a Unix socket, for the real `gh`. Its repositories are real bare ones.

`model` behaves as GitHub's documentation says, and shares nothing with the code under test. `graphql` and `rest` show
it as the two APIs do, and `server` serves them, with the failures that a test asks for.
"""

from lane.github.model import URL, Check, Comment, Review, Run, Thread
from lane.github.server import GitHub

__all__ = ["URL", "Check", "Comment", "GitHub", "Review", "Run", "Thread"]
