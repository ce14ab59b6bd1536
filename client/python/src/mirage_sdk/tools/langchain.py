"""Tools for LangChain: `create_agent(model, tools(workspace))`."""

from typing import Any

from langchain_core.tools import BaseTool, StructuredTool
from typing_extensions import Unpack

from mirage_sdk.aio import AsyncWorkspace
from mirage_sdk.blocking import Workspace
from mirage_sdk.tools.kit import Kit, Reply, ToolOptions, ToolSpec, base64_of, text_of

Content = str | list[dict[str, str]]


def _content(reply: Reply) -> Content:
    if reply.image:
        return [{"type": "image", "base64": base64_of(reply), "mime_type": reply.image_type}]
    return text_of(reply)


def _tool(kit: Kit, spec: ToolSpec) -> BaseTool:
    def run_blocking(**arguments: Any) -> Content:
        return _content(kit.run_blocking(spec.name, arguments))

    async def run(**arguments: Any) -> Content:
        return _content(await kit.run(spec.name, arguments))

    return StructuredTool(
        name=spec.name,
        description=spec.description,
        args_schema=spec.schema,
        func=run_blocking,
        coroutine=run,
    )


def tools(workspace: Workspace | AsyncWorkspace, **options: Unpack[ToolOptions]) -> list[BaseTool]:
    """The tools of `mirage mcp`. Those of an `AsyncWorkspace` need `ainvoke`."""
    kit = Kit(workspace, options)
    return [_tool(kit, spec) for spec in kit.specs]
