"""One filesystem and one shell over buckets, directories and web sources.

`connect` gives a blocking client, and `mirage_sdk.aio.connect` one for asyncio.
"""

from mirage_sdk.batch import Batch
from mirage_sdk.blocking import Client, Execution, Workspace, Writer, connect
from mirage_sdk.endpoints import Endpoint
from mirage_sdk.errors import AuthenticationError, ConflictError, ScriptError, ViewWarning
from mirage_sdk.mounts import Mount
from mirage_sdk.quoting import quote
from mirage_sdk.records import Change, Output, Result, Stat, Synced, SyncReport, WorkspaceInfo

__all__ = [
    "AuthenticationError",
    "Batch",
    "Change",
    "Client",
    "ConflictError",
    "Endpoint",
    "Execution",
    "Mount",
    "Output",
    "Result",
    "ScriptError",
    "Stat",
    "SyncReport",
    "Synced",
    "ViewWarning",
    "Workspace",
    "WorkspaceInfo",
    "Writer",
    "connect",
    "quote",
]
