"""The merge queue, with changes whose order a test sets: each joins while the first is held in its verify."""

import asyncio
import random
from contextlib import asynccontextmanager

import pytest
from workspace.test_worktrees import git, opened, repo  # noqa: F401 (fixtures)

from inspan import RunPaused
from inspan.workspace import MergeRefused, worktree
from inspan.workspace.queue.duties import Batch, Build, Land, Link, Prove, TakeBlame, Ticket, duties
