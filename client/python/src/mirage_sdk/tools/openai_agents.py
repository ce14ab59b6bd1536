"""Tools for the OpenAI Agents SDK: `Agent(name=..., tools=tools(workspace))`."""

from agents import FunctionTool, Tool, ToolOutputImage
from typing_extensions import Unpack

from mirage_sdk.aio import AsyncWorkspace
from mirage_sdk.blocking import Workspace
from mirage_sdk.tools.kit import Kit, ToolOptions, ToolSpec, base64_of, text_of


def _tool(kit: Kit, spec: ToolSpec) -> Tool:
    async def run(_context: object, arguments: str) -> str | ToolOutputImage:
        reply = await kit.run(spec.name, arguments)
        if reply.image:
            return ToolOutputImage(image_url=f"data:{reply.image_type};base64,{base64_of(reply)}")
        return text_of(reply)

    # A strict schema would have no optional arguments.
    return FunctionTool(spec.name, spec.description, spec.schema, run, strict_json_schema=False)


def tools(workspace: Workspace | AsyncWorkspace, **options: Unpack[ToolOptions]) -> list[Tool]:
    """The tools of `mirage mcp`."""
    kit = Kit(workspace, options)
    return [_tool(kit, spec) for spec in kit.specs]
