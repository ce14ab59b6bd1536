"""Tools for LangChain: `create_agent(model, tools(workspace))`."""

from typing import Unpack

from langchain_core.tools import BaseTool, tool

from mirage_sdk.aio import AsyncWorkspace
from mirage_sdk.blocking import Workspace
from mirage_sdk.tools.options import ToolOptions, functions


def tools(workspace: Workspace | AsyncWorkspace, **options: Unpack[ToolOptions]) -> list[BaseTool]:
    """`shell`, `write`, `edit`, `diff` and, with `allow_sync`, `sync`.

    Those of an `AsyncWorkspace` need `ainvoke`.
    """
    return [tool(parse_docstring=True)(it) for it in functions(workspace, **options)]
