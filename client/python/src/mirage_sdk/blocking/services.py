# Generated from aio/services.py. Do not edit.
"""A workspace's MCP servers, and their tools."""

import json
from collections.abc import Mapping
from typing import Any

from mirage_sdk.blocking.publications import Publications
from mirage_sdk.link.retry import request_id
from mirage_sdk.services import Called, Service, Tool
from mirage_sdk.v1 import tools_pb2 as pb


class Services(Publications):
    """A service is a command of scripts. A call that changes something is staged."""

    def add_service(self, service: Service) -> None:
        """Adds one, once its server has answered. Only the operator names a server."""
        message = service._message(is_per_user=self._link.planes.is_per_user)
        request = pb.AddServiceRequest(workspace=self.id, service=message, request_id=request_id())
        self._link.call(self._link.tools.AddService, request)

    def services(self) -> list[Service]:
        """Its services, by name."""
        request = pb.ListServicesRequest(workspace=self.id)
        reply = self._link.call(self._link.tools.ListServices, request)
        return [Service._of(service) for service in reply.services]

    def remove_service(self, name: str) -> None:
        """Removes one. Its staged calls stay, and cannot be sent."""
        request = pb.RemoveServiceRequest(workspace=self.id, name=name, request_id=request_id())
        self._link.call(self._link.tools.RemoveService, request)

    def service_tools(self, service: str) -> list[Tool]:
        """A service's tools, by name."""
        request = pb.ListToolsRequest(workspace=self.id, service=service)
        reply = self._link.call(self._link.tools.ListTools, request)
        return [Tool._of(tool) for tool in reply.tools]

    def call_tool(
        self, service: str, tool: str, arguments: Mapping[str, Any] | None = None
    ) -> Called:
        """Makes a call, or stages it."""
        request = pb.CallToolRequest(
            workspace=self.id,
            service=service,
            tool=tool,
            arguments=json.dumps(dict(arguments or {})),
            request_id=request_id(),
        )
        return Called._of(self._link.call(self._link.tools.CallTool, request))
