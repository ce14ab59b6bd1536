"""Tools for Pydantic AI: `Agent(model, tools=tools(workspace))`."""

from typing import Any

from pydantic_ai import BinaryContent, Tool
from typing_extensions import Unpack

from mirage_sdk.aio import AsyncWorkspace
from mirage_sdk.blocking import Workspace
from mirage_sdk.tools.kit import Kit, ToolOptions, ToolSpec, text_of


def _tool(kit: Kit, spec: ToolSpec) -> Tool[Any]:
    async def run(**arguments: Any) -> str | BinaryContent:
        reply = await kit.run(spec.name, arguments)
        if reply.image:
            return BinaryContent(reply.image, media_type=reply.image_type)
        return text_of(reply)

    return Tool.from_schema(run, spec.name, spec.description, spec.schema)


def tools(workspace: Workspace | AsyncWorkspace, **options: Unpack[ToolOptions]) -> list[Tool[Any]]:
    """The tools of `mirage mcp`."""
    kit = Kit(workspace, options)
    return [_tool(kit, spec) for spec in kit.specs]
