"""Who did what, what it cost, and what is running now."""

from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Literal, TypedDict

from typing_extensions import Self

from mirage_sdk.enums import to_word
from mirage_sdk.records import WorkspaceInfo
from mirage_sdk.v1 import journal_pb2 as pb


class JournalFilter(TypedDict, total=False):
    """Which entries are wanted. All that is given must hold."""

    agent: str
    """The agent of the credential, or the caller's label."""
    path: str
    """A path at or below which something was changed."""
    since: datetime
    """The earliest time at which the call was still going on."""


def to_filter(workspace: str, wanted: JournalFilter) -> pb.JournalFilter:
    if unknown := wanted.keys() - JournalFilter.__optional_keys__:
        raise TypeError(f"unknown filter {min(unknown)!r}")
    message = pb.JournalFilter(
        workspace=workspace, agent=wanted.get("agent"), path=wanted.get("path")
    )
    if "since" in wanted:
        # Python takes a time without a zone as local, and protobuf would take it as UTC.
        message.since_time.FromDatetime(wanted["since"].astimezone())
    return message


@dataclass(frozen=True)
class Usage:
    """What a call has cost."""

    requests: dict[str, int]
    """Requests to sources by kind, such as "s3.GetObject"."""
    bytes_read: int
    bytes_written: int
    cache_hits: int
    cache_misses: int

    @classmethod
    def _of(cls, message: pb.Usage) -> Self:
        return cls(
            requests=dict(message.requests),
            bytes_read=message.bytes_read,
            bytes_written=message.bytes_written,
            cache_hits=message.cache_hits,
            cache_misses=message.cache_misses,
        )


@dataclass(frozen=True)
class JournalEntry:
    """One script, or one other call. proto/mirage/v1/journal.proto describes each field."""

    id: int
    started: datetime
    duration: timedelta
    workspace: str
    tenant: str
    agent: str
    token_id: str
    label: str
    action: str
    state: Literal["running", "done", "failed", "refused", "cancelled", "lost"]
    error: str
    session: str
    script: str
    script_size: int
    operations: dict[str, int]
    exit_code: int | None
    output_size: int
    paths: list[str]
    path_count: int
    published: int
    conflicts: int
    usage: Usage
    omitted: int
    trace_id: str

    @classmethod
    def _of(cls, message: pb.JournalEntry) -> Self:
        return cls(
            id=message.id,
            started=message.start_time.ToDatetime(timezone.utc),
            duration=message.duration.ToTimedelta(),
            workspace=message.workspace,
            tenant=message.tenant,
            agent=message.agent,
            token_id=message.token_id,
            label=message.label,
            action=message.action,
            state=to_word(pb.EntryState, message.state),
            error=message.error,
            session=message.session,
            script=message.script,
            script_size=message.script_size,
            operations=dict(message.operations),
            exit_code=message.exit_code if message.HasField("exit_code") else None,
            output_size=message.output_size,
            paths=list(message.paths),
            path_count=message.path_count,
            published=message.published,
            conflicts=message.conflicts,
            usage=Usage._of(message.usage),
            omitted=message.omitted,
            trace_id=message.trace_id,
        )


@dataclass(frozen=True)
class WorkspaceOverview:
    """A workspace, and what goes on in it."""

    workspace: WorkspaceInfo
    unsynced: int | None
    """How many changes the next sync would publish, if its sources can be opened."""
    running: list[JournalEntry]

    @classmethod
    def _of(cls, message: pb.WorkspaceOverview) -> Self:
        return cls(
            workspace=WorkspaceInfo._of(message.workspace),
            unsynced=message.unsynced if message.HasField("unsynced") else None,
            running=[JournalEntry._of(entry) for entry in message.running],
        )


@dataclass(frozen=True)
class CacheOverview:
    """The cache of one replica. Sizes are in bytes, and hits and misses in blocks."""

    memory_used: int
    memory_limit: int
    disk_used: int
    disk_limit: int
    hits: int
    misses: int

    @classmethod
    def _of(cls, message: pb.CacheOverview) -> Self:
        return cls(
            memory_used=message.memory_used,
            memory_limit=message.memory_limit,
            disk_used=message.disk_used,
            disk_limit=message.disk_limit,
            hits=message.hits,
            misses=message.misses,
        )


@dataclass(frozen=True)
class Overview:
    """The workspaces that the caller may see. Only the operator gets `cache`."""

    workspaces: list[WorkspaceOverview]
    cache: CacheOverview | None
