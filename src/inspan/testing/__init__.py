"""Test workflows with no account: a scripted worker, or the real agent CLIs on a scripted model."""

from inspan.testing.environment import agent_env
from inspan.testing.request import Request
from inspan.testing.scripted import Act, Launched, ScriptedWorker
from inspan.testing.server import ModelServer
from inspan.testing.turn import Turn

__all__ = ["Act", "Launched", "ModelServer", "Request", "ScriptedWorker", "Turn", "agent_env"]
