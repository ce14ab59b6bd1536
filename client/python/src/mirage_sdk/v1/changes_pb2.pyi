import datetime

from google.protobuf import timestamp_pb2 as _timestamp_pb2
from mirage_sdk.v1 import types_pb2 as _types_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ChangeKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CHANGE_KIND_UNSPECIFIED: _ClassVar[ChangeKind]
    CHANGE_KIND_ADDED: _ClassVar[ChangeKind]
    CHANGE_KIND_CHANGED: _ClassVar[ChangeKind]
    CHANGE_KIND_DELETED: _ClassVar[ChangeKind]
    CHANGE_KIND_MOVED: _ClassVar[ChangeKind]

class Resolution(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RESOLUTION_UNSPECIFIED: _ClassVar[Resolution]
    RESOLUTION_OURS: _ClassVar[Resolution]
    RESOLUTION_THEIRS: _ClassVar[Resolution]
    RESOLUTION_MERGE: _ClassVar[Resolution]

class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OUTCOME_UNSPECIFIED: _ClassVar[Outcome]
    OUTCOME_PUBLISHED: _ClassVar[Outcome]
    OUTCOME_MERGED: _ClassVar[Outcome]
    OUTCOME_DROPPED: _ClassVar[Outcome]
    OUTCOME_CONFLICT: _ClassVar[Outcome]
    OUTCOME_FAILED: _ClassVar[Outcome]
CHANGE_KIND_UNSPECIFIED: ChangeKind
CHANGE_KIND_ADDED: ChangeKind
CHANGE_KIND_CHANGED: ChangeKind
CHANGE_KIND_DELETED: ChangeKind
CHANGE_KIND_MOVED: ChangeKind
RESOLUTION_UNSPECIFIED: Resolution
RESOLUTION_OURS: Resolution
RESOLUTION_THEIRS: Resolution
RESOLUTION_MERGE: Resolution
OUTCOME_UNSPECIFIED: Outcome
OUTCOME_PUBLISHED: Outcome
OUTCOME_MERGED: Outcome
OUTCOME_DROPPED: Outcome
OUTCOME_CONFLICT: Outcome
OUTCOME_FAILED: Outcome

class Conflict(_message.Message):
    __slots__ = ("base", "theirs", "staged_by", "changed_by", "call")
    BASE_FIELD_NUMBER: _ClassVar[int]
    THEIRS_FIELD_NUMBER: _ClassVar[int]
    STAGED_BY_FIELD_NUMBER: _ClassVar[int]
    CHANGED_BY_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    base: str
    theirs: str
    staged_by: _types_pb2.Author
    changed_by: _types_pb2.Author
    call: str
    def __init__(self, base: _Optional[str] = ..., theirs: _Optional[str] = ..., staged_by: _Optional[_Union[_types_pb2.Author, _Mapping]] = ..., changed_by: _Optional[_Union[_types_pb2.Author, _Mapping]] = ..., call: _Optional[str] = ...) -> None: ...

class Change(_message.Message):
    __slots__ = ("path", "change", "kind", "size", "moved_from", "conflict", "summary", "id", "author_ids")
    PATH_FIELD_NUMBER: _ClassVar[int]
    CHANGE_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    MOVED_FROM_FIELD_NUMBER: _ClassVar[int]
    CONFLICT_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_IDS_FIELD_NUMBER: _ClassVar[int]
    path: str
    change: ChangeKind
    kind: _types_pb2.Kind
    size: int
    moved_from: str
    conflict: Conflict
    summary: str
    id: str
    author_ids: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, path: _Optional[str] = ..., change: _Optional[_Union[ChangeKind, str]] = ..., kind: _Optional[_Union[_types_pb2.Kind, str]] = ..., size: _Optional[int] = ..., moved_from: _Optional[str] = ..., conflict: _Optional[_Union[Conflict, _Mapping]] = ..., summary: _Optional[str] = ..., id: _Optional[str] = ..., author_ids: _Optional[_Iterable[int]] = ...) -> None: ...

class StatusRequest(_message.Message):
    __slots__ = ("workspace", "paths", "page_size", "page_token", "fold_repositories", "for_approval")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    FOLD_REPOSITORIES_FIELD_NUMBER: _ClassVar[int]
    FOR_APPROVAL_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    paths: _containers.RepeatedScalarFieldContainer[str]
    page_size: int
    page_token: str
    fold_repositories: bool
    for_approval: bool
    def __init__(self, workspace: _Optional[str] = ..., paths: _Optional[_Iterable[str]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., fold_repositories: bool = ..., for_approval: bool = ...) -> None: ...

class StatusResponse(_message.Message):
    __slots__ = ("changes", "next_page_token", "changes_id", "authors")
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    CHANGES_ID_FIELD_NUMBER: _ClassVar[int]
    AUTHORS_FIELD_NUMBER: _ClassVar[int]
    changes: _containers.RepeatedCompositeFieldContainer[Change]
    next_page_token: str
    changes_id: str
    authors: _containers.RepeatedCompositeFieldContainer[_types_pb2.Author]
    def __init__(self, changes: _Optional[_Iterable[_Union[Change, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., changes_id: _Optional[str] = ..., authors: _Optional[_Iterable[_Union[_types_pb2.Author, _Mapping]]] = ...) -> None: ...

class DiffRequest(_message.Message):
    __slots__ = ("workspace", "paths", "against", "binary")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    AGAINST_FIELD_NUMBER: _ClassVar[int]
    BINARY_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    paths: _containers.RepeatedScalarFieldContainer[str]
    against: str
    binary: bool
    def __init__(self, workspace: _Optional[str] = ..., paths: _Optional[_Iterable[str]] = ..., against: _Optional[str] = ..., binary: bool = ...) -> None: ...

class DiffResponse(_message.Message):
    __slots__ = ("path", "patch", "added_lines", "removed_lines", "summary", "id", "changes_id", "moved_from")
    PATH_FIELD_NUMBER: _ClassVar[int]
    PATCH_FIELD_NUMBER: _ClassVar[int]
    ADDED_LINES_FIELD_NUMBER: _ClassVar[int]
    REMOVED_LINES_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    CHANGES_ID_FIELD_NUMBER: _ClassVar[int]
    MOVED_FROM_FIELD_NUMBER: _ClassVar[int]
    path: str
    patch: bytes
    added_lines: int
    removed_lines: int
    summary: bool
    id: str
    changes_id: str
    moved_from: str
    def __init__(self, path: _Optional[str] = ..., patch: _Optional[bytes] = ..., added_lines: _Optional[int] = ..., removed_lines: _Optional[int] = ..., summary: bool = ..., id: _Optional[str] = ..., changes_id: _Optional[str] = ..., moved_from: _Optional[str] = ...) -> None: ...

class Hunk(_message.Message):
    __slots__ = ("old_start", "old_lines", "new_start", "new_lines")
    OLD_START_FIELD_NUMBER: _ClassVar[int]
    OLD_LINES_FIELD_NUMBER: _ClassVar[int]
    NEW_START_FIELD_NUMBER: _ClassVar[int]
    NEW_LINES_FIELD_NUMBER: _ClassVar[int]
    old_start: int
    old_lines: int
    new_start: int
    new_lines: int
    def __init__(self, old_start: _Optional[int] = ..., old_lines: _Optional[int] = ..., new_start: _Optional[int] = ..., new_lines: _Optional[int] = ...) -> None: ...

class Approval(_message.Message):
    __slots__ = ("path", "id", "hunks")
    PATH_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    HUNKS_FIELD_NUMBER: _ClassVar[int]
    path: str
    id: str
    hunks: _containers.RepeatedCompositeFieldContainer[Hunk]
    def __init__(self, path: _Optional[str] = ..., id: _Optional[str] = ..., hunks: _Optional[_Iterable[_Union[Hunk, _Mapping]]] = ...) -> None: ...

class SyncRequest(_message.Message):
    __slots__ = ("workspace", "paths", "resolution", "expect", "approvals", "message", "dry_run", "all_or_nothing")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    RESOLUTION_FIELD_NUMBER: _ClassVar[int]
    EXPECT_FIELD_NUMBER: _ClassVar[int]
    APPROVALS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    ALL_OR_NOTHING_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    paths: _containers.RepeatedScalarFieldContainer[str]
    resolution: Resolution
    expect: str
    approvals: _containers.RepeatedCompositeFieldContainer[Approval]
    message: str
    dry_run: bool
    all_or_nothing: bool
    def __init__(self, workspace: _Optional[str] = ..., paths: _Optional[_Iterable[str]] = ..., resolution: _Optional[_Union[Resolution, str]] = ..., expect: _Optional[str] = ..., approvals: _Optional[_Iterable[_Union[Approval, _Mapping]]] = ..., message: _Optional[str] = ..., dry_run: bool = ..., all_or_nothing: bool = ...) -> None: ...

class SyncResult(_message.Message):
    __slots__ = ("path", "outcome", "conflict", "unmerged", "failure")
    PATH_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    CONFLICT_FIELD_NUMBER: _ClassVar[int]
    UNMERGED_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    path: str
    outcome: Outcome
    conflict: Conflict
    unmerged: str
    failure: _types_pb2.Failure
    def __init__(self, path: _Optional[str] = ..., outcome: _Optional[_Union[Outcome, str]] = ..., conflict: _Optional[_Union[Conflict, _Mapping]] = ..., unmerged: _Optional[str] = ..., failure: _Optional[_Union[_types_pb2.Failure, _Mapping]] = ...) -> None: ...

class SyncResponse(_message.Message):
    __slots__ = ("results", "warnings", "total", "publication", "pending_checks", "changes_id")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    PUBLICATION_FIELD_NUMBER: _ClassVar[int]
    PENDING_CHECKS_FIELD_NUMBER: _ClassVar[int]
    CHANGES_ID_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[SyncResult]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    total: int
    publication: int
    pending_checks: _containers.RepeatedScalarFieldContainer[str]
    changes_id: str
    def __init__(self, results: _Optional[_Iterable[_Union[SyncResult, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ..., total: _Optional[int] = ..., publication: _Optional[int] = ..., pending_checks: _Optional[_Iterable[str]] = ..., changes_id: _Optional[str] = ...) -> None: ...

class ResetRequest(_message.Message):
    __slots__ = ("workspace", "paths", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    paths: _containers.RepeatedScalarFieldContainer[str]
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., paths: _Optional[_Iterable[str]] = ..., request_id: _Optional[str] = ...) -> None: ...

class ResetResponse(_message.Message):
    __slots__ = ("count",)
    COUNT_FIELD_NUMBER: _ClassVar[int]
    count: int
    def __init__(self, count: _Optional[int] = ...) -> None: ...

class RefreshRequest(_message.Message):
    __slots__ = ("workspace", "paths")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    paths: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, workspace: _Optional[str] = ..., paths: _Optional[_Iterable[str]] = ...) -> None: ...

class RefreshResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Publication(_message.Message):
    __slots__ = ("number", "workspace", "workspace_name", "message", "approver", "authors", "files", "irreversible", "expire_time")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_NAME_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    APPROVER_FIELD_NUMBER: _ClassVar[int]
    AUTHORS_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    IRREVERSIBLE_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    number: int
    workspace: str
    workspace_name: str
    message: str
    approver: _types_pb2.Author
    authors: _containers.RepeatedCompositeFieldContainer[_types_pb2.Author]
    files: int
    irreversible: int
    expire_time: _timestamp_pb2.Timestamp
    def __init__(self, number: _Optional[int] = ..., workspace: _Optional[str] = ..., workspace_name: _Optional[str] = ..., message: _Optional[str] = ..., approver: _Optional[_Union[_types_pb2.Author, _Mapping]] = ..., authors: _Optional[_Iterable[_Union[_types_pb2.Author, _Mapping]]] = ..., files: _Optional[int] = ..., irreversible: _Optional[int] = ..., expire_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ListPublicationsRequest(_message.Message):
    __slots__ = ("workspace", "page_size", "page_token")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    page_size: int
    page_token: str
    def __init__(self, workspace: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListPublicationsResponse(_message.Message):
    __slots__ = ("publications", "next_page_token")
    PUBLICATIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    publications: _containers.RepeatedCompositeFieldContainer[Publication]
    next_page_token: str
    def __init__(self, publications: _Optional[_Iterable[_Union[Publication, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class PublishedFile(_message.Message):
    __slots__ = ("path", "change", "moved_from", "irreversible")
    PATH_FIELD_NUMBER: _ClassVar[int]
    CHANGE_FIELD_NUMBER: _ClassVar[int]
    MOVED_FROM_FIELD_NUMBER: _ClassVar[int]
    IRREVERSIBLE_FIELD_NUMBER: _ClassVar[int]
    path: str
    change: ChangeKind
    moved_from: str
    irreversible: str
    def __init__(self, path: _Optional[str] = ..., change: _Optional[_Union[ChangeKind, str]] = ..., moved_from: _Optional[str] = ..., irreversible: _Optional[str] = ...) -> None: ...

class ListPublishedFilesRequest(_message.Message):
    __slots__ = ("workspace", "number", "page_token")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    number: int
    page_token: str
    def __init__(self, workspace: _Optional[str] = ..., number: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListPublishedFilesResponse(_message.Message):
    __slots__ = ("files", "next_page_token")
    FILES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    files: _containers.RepeatedCompositeFieldContainer[PublishedFile]
    next_page_token: str
    def __init__(self, files: _Optional[_Iterable[_Union[PublishedFile, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class RevertRequest(_message.Message):
    __slots__ = ("workspace", "number", "paths", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    number: int
    paths: _containers.RepeatedScalarFieldContainer[str]
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., number: _Optional[int] = ..., paths: _Optional[_Iterable[str]] = ..., request_id: _Optional[str] = ...) -> None: ...

class RevertResponse(_message.Message):
    __slots__ = ("workspace", "number", "count", "conflicts")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    CONFLICTS_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    number: int
    count: int
    conflicts: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, workspace: _Optional[str] = ..., number: _Optional[int] = ..., count: _Optional[int] = ..., conflicts: _Optional[_Iterable[str]] = ...) -> None: ...

class BlameRequest(_message.Message):
    __slots__ = ("workspace", "path")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    path: str
    def __init__(self, workspace: _Optional[str] = ..., path: _Optional[str] = ...) -> None: ...

class BlameResponse(_message.Message):
    __slots__ = ("text", "author")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    text: bytes
    author: _types_pb2.Author
    def __init__(self, text: _Optional[bytes] = ..., author: _Optional[_Union[_types_pb2.Author, _Mapping]] = ...) -> None: ...

class WatchRequest(_message.Message):
    __slots__ = ("workspace", "path", "cursor")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    path: str
    cursor: str
    def __init__(self, workspace: _Optional[str] = ..., path: _Optional[str] = ..., cursor: _Optional[str] = ...) -> None: ...

class WatchEvent(_message.Message):
    __slots__ = ("path", "deleted", "in_source")
    PATH_FIELD_NUMBER: _ClassVar[int]
    DELETED_FIELD_NUMBER: _ClassVar[int]
    IN_SOURCE_FIELD_NUMBER: _ClassVar[int]
    path: str
    deleted: bool
    in_source: bool
    def __init__(self, path: _Optional[str] = ..., deleted: bool = ..., in_source: bool = ...) -> None: ...

class WatchResponse(_message.Message):
    __slots__ = ("events", "cursor", "missed")
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    MISSED_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[WatchEvent]
    cursor: str
    missed: bool
    def __init__(self, events: _Optional[_Iterable[_Union[WatchEvent, _Mapping]]] = ..., cursor: _Optional[str] = ..., missed: bool = ...) -> None: ...
