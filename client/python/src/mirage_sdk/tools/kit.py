"""What the tools of every framework are made from."""

import asyncio
import base64
import json
import threading
import uuid
from collections.abc import Mapping
from contextlib import closing, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypedDict

from mirage_sdk.aio import AsyncWorkspace
from mirage_sdk.aio.toolbox import AsyncToolbox
from mirage_sdk.blocking import Workspace
from mirage_sdk.blocking.calls import Link
from mirage_sdk.blocking.toolbox import Toolbox
from mirage_sdk.v1 import agents_pb2 as pb

Reply = pb.UseToolResponse


class ToolOptions(TypedDict, total=False):
    """The keywords of each framework's function."""

    session: str
    """The shell's session. The default is "tools"."""
    agent_id: str
    """Names the agent in the journal, and for `undo`. By default it is new for each set of tools."""
    timeout: float
    """The seconds that a command may take. The default is 120."""
    output_budget: int
    """The bytes of output in a reply. The default is 30,000."""
    allow_sync: bool
    """Let the model publish, with the tool `sync` or from its shell. The default is False."""


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A tool, as a model is told of it."""

    name: str
    description: str
    schema: dict[str, Any]


def _settings(options: ToolOptions) -> pb.ToolSettings:
    return pb.ToolSettings(
        session=options.get("session", ""),
        agent_id=options.get("agent_id", f"tools-{uuid.uuid4().hex[:8]}"),
        output_budget=options.get("output_budget"),
        timeout=timedelta(seconds=options.get("timeout", 120)),
        allow_sync=options.get("allow_sync", False),
    )


def _describe(workspace: Workspace | AsyncWorkspace, settings: pb.ToolSettings) -> list[ToolSpec]:
    if isinstance(workspace, AsyncWorkspace):
        # Tools are not made in a coroutine, so this asks over a connection of its own.
        with closing(Link(workspace._link.planes)) as link:
            link.metadata = workspace._link.metadata
            return _describe(Workspace(link, workspace.id), settings)
    reply = Toolbox(workspace, settings).describe()
    specs = []
    for tool in reply.tools:
        description = tool.description
        # A list of tools has no other place for what a model must know of the workspace.
        if tool.name == "shell":
            description += f"\n\n{reply.instructions}"
        specs.append(ToolSpec(tool.name, description, json.loads(tool.input_schema)))
    return specs


def text_of(reply: Reply) -> str:
    """For a framework whose results have no mark of failure."""
    return f"error: {reply.text}" if reply.is_error else reply.text


def base64_of(reply: Reply) -> str:
    return base64.b64encode(reply.image).decode()


class Kit:
    """The tools of a workspace of either kind."""

    def __init__(self, workspace: Workspace | AsyncWorkspace, options: ToolOptions) -> None:
        settings = _settings(options)
        self.specs = _describe(workspace, settings)
        # Models send several edits of one file at once. They take turns, so that none is stale.
        self._editing = threading.Lock()
        self._editing_in_loop = asyncio.Lock()
        self._toolbox: Toolbox | AsyncToolbox
        if isinstance(workspace, AsyncWorkspace):
            self._toolbox = AsyncToolbox(workspace, settings)
        else:
            self._toolbox = Toolbox(workspace, settings)

    def run_blocking(self, tool: str, arguments: Mapping[str, Any] | str) -> Reply:
        if isinstance(self._toolbox, AsyncToolbox):
            raise TypeError("the tools of an AsyncWorkspace must be awaited")
        with self._editing if tool == "edit" else nullcontext():
            return self._toolbox.run(tool, arguments)

    async def run(self, tool: str, arguments: Mapping[str, Any] | str) -> Reply:
        if not isinstance(self._toolbox, AsyncToolbox):
            return await asyncio.to_thread(self.run_blocking, tool, arguments)
        async with self._editing_in_loop if tool == "edit" else nullcontext():
            return await self._toolbox.run(tool, arguments)
