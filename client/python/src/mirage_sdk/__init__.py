"""One filesystem and one shell over buckets, directories and web sources.

`connect` gives a blocking client, and `mirage_sdk.aio.connect` one for asyncio.
"""

from mirage_sdk.batch import Batch
from mirage_sdk.blocking import Client, Execution, Workspace, Writer, connect
from mirage_sdk.comparisons import ContentDiff, TableColumn, TableDiff, TableRow
from mirage_sdk.endpoints import Endpoint
from mirage_sdk.errors import (
    AuthenticationError,
    CheckError,
    ConflictError,
    MergeConflictError,
    ScriptError,
    ViewWarning,
)
from mirage_sdk.mounts import Mount
from mirage_sdk.quoting import quote
from mirage_sdk.records import (
    Author,
    Change,
    Output,
    Result,
    Stat,
    Synced,
    SyncReport,
    WorkspaceInfo,
)
from mirage_sdk.reviews import (
    Approval,
    BlamedLines,
    FileDiff,
    Hunk,
    MergeConflict,
    Merged,
    Publication,
    PublishedFile,
    Reverted,
    Review,
    ReviewedChange,
    Watched,
    WatchEvent,
)
from mirage_sdk.services import Called, Service, Tool

__all__ = [
    "Approval",
    "AuthenticationError",
    "Author",
    "Batch",
    "BlamedLines",
    "Called",
    "Change",
    "CheckError",
    "Client",
    "ConflictError",
    "ContentDiff",
    "Endpoint",
    "Execution",
    "FileDiff",
    "Hunk",
    "MergeConflict",
    "MergeConflictError",
    "Merged",
    "Mount",
    "Output",
    "Publication",
    "PublishedFile",
    "Result",
    "Reverted",
    "Review",
    "ReviewedChange",
    "ScriptError",
    "Service",
    "Stat",
    "SyncReport",
    "Synced",
    "TableColumn",
    "TableDiff",
    "TableRow",
    "Tool",
    "ViewWarning",
    "WatchEvent",
    "Watched",
    "Workspace",
    "WorkspaceInfo",
    "Writer",
    "connect",
    "quote",
]
