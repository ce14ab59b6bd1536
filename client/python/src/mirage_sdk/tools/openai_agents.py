"""Tools for the OpenAI Agents SDK: `Agent(name=..., tools=tools(workspace))`."""

from typing import Unpack

from agents import Tool, function_tool

from mirage_sdk.aio import AsyncWorkspace
from mirage_sdk.blocking import Workspace
from mirage_sdk.tools.options import ToolOptions, functions


def tools(workspace: Workspace | AsyncWorkspace, **options: Unpack[ToolOptions]) -> list[Tool]:
    """`shell`, `write`, `edit`, `diff` and, with `allow_sync`, `sync`."""
    return [function_tool(it, docstring_style="google") for it in functions(workspace, **options)]
