"""What the servers answer, as plain values."""

import sys
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Literal

from typing_extensions import Self

from mirage_sdk import mounts
from mirage_sdk.enums import to_word
from mirage_sdk.errors import ConflictError, ScriptError, named
from mirage_sdk.v1 import changes_pb2, types_pb2, workspaces_pb2

Kind = Literal["file", "directory", "symlink", "device", "pipe"]
SyncPolicy = Literal["staged", "manual", "immediate"]
Resolution = Literal["ours", "theirs", "merge"]


@dataclass(frozen=True)
class WorkspaceInfo:
    """A workspace's mounts and settings."""

    id: str
    name: str | None
    tenant: str
    mounts: list[mounts.Mount]
    sync_policy: SyncPolicy
    allowed_hosts: list[str]
    staged_bytes: int
    parent: str | None = None
    """The id of the workspace that it was forked from, while that exists."""

    @classmethod
    def _of(cls, message: workspaces_pb2.Workspace) -> Self:
        return cls(
            message.id,
            message.name or None,
            message.tenant,
            [mounts.from_message(mount) for mount in message.mounts],
            to_word(workspaces_pb2.SyncPolicy, message.sync_policy),
            list(message.allowed_hosts),
            message.staged_bytes,
            message.parent or None,
        )


@dataclass(frozen=True)
class Finding:
    """How one check of a mount came out."""

    check: str
    verdict: Literal["skipped", "passed", "warning", "failed"]
    detail: str
    advice: str

    @classmethod
    def _of(cls, message: workspaces_pb2.Finding) -> Self:
        verdict = to_word(workspaces_pb2.Verdict, message.verdict)
        return cls(message.check, verdict, message.detail, message.advice)


@dataclass(frozen=True, slots=True)
class Stat:
    """A file's metadata. What its source does not say is `None`."""

    path: str
    kind: Kind
    size: int | None
    modified: datetime | None
    mode: int
    version: str | None
    """Changes with the content."""
    target: str | None
    """Where a symbolic link points."""

    @classmethod
    def _of(cls, path: str, stat: types_pb2.Stat) -> Self:
        return cls(
            path,
            to_word(types_pb2.Kind, stat.kind),
            stat.size if stat.HasField("size") else None,
            stat.modify_time.ToDatetime(timezone.utc) if stat.HasField("modify_time") else None,
            stat.mode,
            stat.version or None,
            stat.target or None,
        )


@dataclass(frozen=True)
class Result:
    """What a script gave."""

    exit_code: int
    stdout: bytes
    stderr: bytes
    stdout_path: str | None = None
    """If `stdout` was cut: the workspace's file that has all of it."""
    stderr_path: str | None = None

    @property
    def text(self) -> str:
        """`stdout`, with U+FFFD for what is not UTF-8."""
        return self.stdout.decode(errors="replace")

    def check(self) -> Self:
        """Raises `ScriptError` unless the exit code is 0."""
        if self.exit_code:
            raise ScriptError(self)
        return self


@dataclass(frozen=True, slots=True)
class Output:
    """The next bytes from a running script."""

    stream: Literal["stdout", "stderr"]
    data: bytes


@dataclass(frozen=True, slots=True)
class Author:
    """Who made a change. What is not known is empty."""

    agent: str
    """The agent of its credential."""
    label: str
    """What its caller called itself, with `agent_id`. Nothing checks it."""
    time: datetime | None
    script: str
    """The start of the script."""
    workspace: str
    """The id of the workspace in which it ran."""

    @classmethod
    def _of(cls, message: types_pb2.Author) -> Self:
        time = message.time.ToDatetime(timezone.utc) if message.HasField("time") else None
        return cls(message.agent, message.label, time, message.script, message.workspace)

    def __str__(self) -> str:
        by = self.agent and f"by {self.agent}"
        label = self.label and f"({self.label})"
        at = f"at {self.time:%Y-%m-%dT%H:%M:%SZ}" if self.time else ""
        return " ".join(filter(None, [by, label, at]))


@dataclass(frozen=True, slots=True)
class Change:
    """A path that the next sync would publish."""

    path: str
    change: Literal["added", "changed", "deleted", "moved"]
    kind: Kind
    size: int
    moved_from: str | None
    in_conflict: bool

    @classmethod
    def _of(cls, message: changes_pb2.Change) -> Self:
        return cls(
            message.path,
            to_word(changes_pb2.ChangeKind, message.change),
            to_word(types_pb2.Kind, message.kind),
            message.size,
            message.moved_from or None,
            message.HasField("conflict"),
        )


@dataclass(frozen=True, slots=True)
class Synced:
    """What became of a path at a sync. After `conflict` and `failed` it is still staged."""

    path: str
    outcome: Literal["published", "merged", "dropped", "conflict", "failed"]
    error: OSError | None

    @classmethod
    def _of(cls, message: changes_pb2.SyncResult) -> Self:
        error = None
        if message.outcome == changes_pb2.OUTCOME_CONFLICT:
            why = message.unmerged and f", and it cannot be merged: {message.unmerged}"
            changed_by = str(Author._of(message.conflict.changed_by))
            who = changed_by and f" {changed_by}"
            cause = message.conflict.call or f"the source has changed{who}{why}"
            error = named("ESTALE", cause, message.path)
        elif message.outcome == changes_pb2.OUTCOME_FAILED:
            error = named(message.failure.errno, message.failure.message, message.path)
        return cls(message.path, to_word(changes_pb2.Outcome, message.outcome), error)


@dataclass(frozen=True)
class SyncReport:
    """What a sync did."""

    results: list[Synced]
    warnings: list[str]
    """What a source could not keep, such as modes on S3, and what could not be reverted."""
    publication: int | None = None
    """Its number in `publications`, if it has published anything."""

    @property
    def conflicts(self) -> list[str]:
        """The paths whose source changed first."""
        return [result.path for result in self.results if result.outcome == "conflict"]

    def check(self) -> Self:
        """Raises the error of the first path that failed, or else of the first conflict."""
        errors = [result.error for result in self.results if result.error]
        if not errors:
            return self
        error = min(errors, key=lambda error: isinstance(error, ConflictError))
        if isinstance(error, ConflictError):
            error.report = self
        if sys.version_info >= (3, 11):
            error.add_note(f"{len(errors)} of {len(self.results)} paths are still staged")
        raise error
