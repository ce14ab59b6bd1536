"""The tools that a model gets, apart from any framework. The command plane runs them."""

import json
from collections.abc import Mapping
from typing import Any

from mirage_sdk.aio.workspace import AsyncWorkspace
from mirage_sdk.v1 import agents_pb2 as pb
from mirage_sdk.v1.agents_pb2_grpc import AgentServiceStub

# Each call tells what the model has seen of this many files.
_REMEMBERED = 1000


class AsyncToolbox:
    """The tools of one workspace, for one agent."""

    def __init__(self, workspace: AsyncWorkspace, settings: pb.ToolSettings) -> None:
        self._link = workspace._link
        self._service = AgentServiceStub(self._link._command_plane().plain)
        self._workspace = workspace.id
        self._settings = settings
        self._seen: dict[str, str] = {}

    async def describe(self) -> pb.DescribeToolsResponse:
        request = pb.DescribeToolsRequest(workspace=self._workspace, settings=self._settings)
        return await self._link.call(self._service.DescribeTools, request)

    async def run(self, tool: str, arguments: Mapping[str, Any] | str) -> pb.UseToolResponse:
        """Runs a tool. A failure is a reply, not an exception."""
        try:
            request = pb.UseToolRequest(
                workspace=self._workspace,
                settings=self._settings,
                tool=tool,
                arguments=arguments if isinstance(arguments, str) else json.dumps(dict(arguments)),
                seen=self._seen.copy(),
            )
            reply = await self._link.call(self._service.UseTool, request, repeatable=False)
        except (OSError, UnicodeError) as error:
            return pb.UseToolResponse(text=str(error), is_error=True)
        for path, sight in reply.seen.items():
            self._seen.pop(path, None)
            self._seen[path] = sight
        for oldest in list(self._seen)[:-_REMEMBERED]:
            self._seen.pop(oldest, None)
        return reply
