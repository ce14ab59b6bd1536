"""Tools for the Claude Agent SDK: `ClaudeAgentOptions(mcp_servers={"mirage": server(workspace)})`."""

from typing import Any

from claude_agent_sdk import McpSdkServerConfig, SdkMcpTool, create_sdk_mcp_server
from typing_extensions import Unpack

from mirage_sdk.aio import AsyncWorkspace
from mirage_sdk.blocking import Workspace
from mirage_sdk.tools.kit import Kit, ToolOptions, ToolSpec, base64_of


def _tool(kit: Kit, spec: ToolSpec) -> SdkMcpTool[Any]:
    async def run(arguments: dict[str, Any]) -> dict[str, Any]:
        reply = await kit.run(spec.name, arguments)
        if reply.image:
            block = {"type": "image", "data": base64_of(reply), "mimeType": reply.image_type}
        else:
            block = {"type": "text", "text": reply.text}
        return {"content": [block], "is_error": reply.is_error}

    return SdkMcpTool(spec.name, spec.description, spec.schema, run)


def server(
    workspace: Workspace | AsyncWorkspace, **options: Unpack[ToolOptions]
) -> McpSdkServerConfig:
    """The tools of `mirage mcp`, as a server in this process."""
    kit = Kit(workspace, options)
    return create_sdk_mcp_server("mirage", tools=[_tool(kit, spec) for spec in kit.specs])
