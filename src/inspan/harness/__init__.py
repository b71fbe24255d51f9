"""What an adapter for another agent CLI is built from."""

from inspan.core.model.worker import Brief, Event, Invocation, Reader, Report
from inspan.harness.agent import AgentCli
from inspan.harness.reader import JsonReader

__all__ = ["AgentCli", "Brief", "Event", "Invocation", "JsonReader", "Reader", "Report"]
