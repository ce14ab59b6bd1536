"""One filesystem and one shell over buckets, directories and web sources.

`connect` gives a blocking client, and `mirage_sdk.aio.connect` one for asyncio.
"""

from mirage_sdk.access import Identity, NewToken, Token
from mirage_sdk.batch import Batch
from mirage_sdk.blocking import Client, Execution, Workspace, Writer, connect
from mirage_sdk.comparisons import ContentDiff, TableColumn, TableDiff, TableRow
from mirage_sdk.endpoints import Endpoint
from mirage_sdk.errors import (
    AuthenticationError,
    CheckError,
    ConflictError,
    DriftWarning,
    MergeConflictError,
    ScriptError,
    ViewWarning,
)
from mirage_sdk.journal import CacheOverview, JournalEntry, Overview, Usage, WorkspaceOverview
from mirage_sdk.listings import CommandInfo, SessionInfo, ViewInfo
from mirage_sdk.mounts import Mount
from mirage_sdk.quoting import quote
from mirage_sdk.records import (
    Author,
    Change,
    Finding,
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
    "CacheOverview",
    "Called",
    "Change",
    "CheckError",
    "Client",
    "CommandInfo",
    "ConflictError",
    "ContentDiff",
    "DriftWarning",
    "Endpoint",
    "Execution",
    "FileDiff",
    "Finding",
    "Hunk",
    "Identity",
    "JournalEntry",
    "MergeConflict",
    "MergeConflictError",
    "Merged",
    "Mount",
    "NewToken",
    "Output",
    "Overview",
    "Publication",
    "PublishedFile",
    "Result",
    "Reverted",
    "Review",
    "ReviewedChange",
    "ScriptError",
    "Service",
    "SessionInfo",
    "Stat",
    "SyncReport",
    "Synced",
    "TableColumn",
    "TableDiff",
    "TableRow",
    "Token",
    "Tool",
    "Usage",
    "ViewInfo",
    "ViewWarning",
    "WatchEvent",
    "Watched",
    "Workspace",
    "WorkspaceInfo",
    "WorkspaceOverview",
    "Writer",
    "connect",
    "quote",
]
