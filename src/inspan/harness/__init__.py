"""Workers, and what an adapter for another agent CLI is built from."""

from inspan.core.worker import Brief, Event, Invocation, Native, Reader, Report, Stream, Worker
from inspan.harness.agent import AgentCli
from inspan.harness.failures import diagnose
from inspan.harness.prices import Tokens
from inspan.harness.reader import Json, JsonReader

__all__ = [
    "AgentCli",
    "Brief",
    "Event",
    "Invocation",
    "Json",
    "JsonReader",
    "Native",
    "Reader",
    "Report",
    "Stream",
    "Tokens",
    "Worker",
    "diagnose",
]
