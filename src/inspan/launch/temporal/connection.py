"""Connecting to Temporal with its usual settings: the `TEMPORAL_*` variables and `temporal.toml`."""

from __future__ import annotations

import asyncio
import re
from functools import cache
from typing import Any

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RetryConfig, RPCError, RPCStatusCode

from inspan.core.model.errors import BadCall, InspanError

_CONNECT_TIMEOUT = 15.0
_REFUSALS = (RPCStatusCode.NOT_FOUND, RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNAUTHENTICATED)


class Unreachable(InspanError):
    """The cluster did not answer."""


class Refused(Unreachable):
    """The cluster answered that these settings will not do."""


class Connection:
    def __init__(self, address: str, identity: str | None = None) -> None:
        if not re.fullmatch(r"(\[[0-9a-fA-F:]+\]|[\w.-]+):\d{1,5}", address):
            raise BadCall(f"--temporal takes HOST:PORT, such as localhost:7233, not {address!r}")
        try:
            self._config = ClientConfig.load_client_connect_config()
        except (RuntimeError, ValueError, OSError) as error:
            raise BadCall(f"cannot read Temporal's settings: {error}; mend temporal.toml or $TEMPORAL_*") from None
        self.address = self._config["target_host"] = address
        self._identity = identity

    async def open(self) -> Client:
        # Callers retry, since they must know of each failure when it happens.
        config: dict[str, Any] = {
            **self._config,
            "identity": self._identity,
            "runtime": _quiet_runtime(),
            "retry_config": RetryConfig(max_retries=1),
        }
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT):
                client = await Client.connect(**config)
                await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
        except (RuntimeError, ValueError, TimeoutError, RPCError) as error:
            raise self.failure(error) from None
        return client

    def failure(self, error: Exception) -> Unreachable:
        if isinstance(error, RPCError) and error.status in _REFUSALS:
            return Refused(f"the Temporal cluster at {self.address} refused: {error.message}")
        # The SDK's text is a dump of nested Rust errors, of which the last quoted one is the cause.
        cause = [str(error) or "no answer", *re.findall(r'"([^"]+)"', str(error))][-1]
        return Unreachable(f"cannot reach the Temporal cluster at {self.address}: {cause:.300}")


@cache
def _quiet_runtime() -> Runtime:
    """The default one prints each failed poll on stdout, where a run's result goes."""
    return Runtime(telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=None)
