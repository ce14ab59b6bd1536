"""What the tools of every framework take."""

from collections.abc import Callable
from contextlib import closing
from typing import Any, TypedDict, Unpack

from mirage_sdk.aio import AsyncWorkspace
from mirage_sdk.aio.toolbox import AsyncToolbox
from mirage_sdk.blocking import Workspace
from mirage_sdk.blocking.calls import Link
from mirage_sdk.blocking.toolbox import Toolbox
from mirage_sdk.errors import named


class ToolOptions(TypedDict, total=False):
    """The keywords of `tools`."""

    session: str
    """The shell's session. The default is "tools"."""
    timeout: float
    """The seconds that a command may take. The default is 120."""
    output_budget: int
    """The bytes of output in a reply. The default is 30,000."""
    allow_sync: bool
    """Let the model publish, with the tool `sync` or from its shell. The default is False."""


def _is_manual(workspace: Workspace | AsyncWorkspace) -> bool:
    """`tools` is no coroutine, so for an `AsyncWorkspace` it asks over a connection of its own."""
    if isinstance(workspace, Workspace):
        return workspace.info().sync_policy == "manual"
    with closing(Link(workspace._link.planes)) as link:
        return _is_manual(Workspace(link, workspace.id))


def functions(
    workspace: Workspace | AsyncWorkspace, **options: Unpack[ToolOptions]
) -> list[Callable[..., Any]]:
    """The tools as typed, documented functions, which are coroutines for an `AsyncWorkspace`."""
    settings: dict[str, Any] = {"session": "tools", "timeout": 120, "output_budget": 30_000}
    settings |= options
    if options.get("allow_sync") and _is_manual(workspace):
        raise named("EPERM", "under the policy manual, a model cannot be given sync")
    if isinstance(workspace, AsyncWorkspace):
        return AsyncToolbox(workspace, **settings).functions()
    return Toolbox(workspace, **settings).functions()
