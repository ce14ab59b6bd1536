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
    __slots__ = ("base", "theirs")
    BASE_FIELD_NUMBER: _ClassVar[int]
    THEIRS_FIELD_NUMBER: _ClassVar[int]
    base: str
    theirs: str
    def __init__(self, base: _Optional[str] = ..., theirs: _Optional[str] = ...) -> None: ...

class Change(_message.Message):
    __slots__ = ("path", "change", "kind", "size", "moved_from", "conflict", "summary")
    PATH_FIELD_NUMBER: _ClassVar[int]
    CHANGE_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    MOVED_FROM_FIELD_NUMBER: _ClassVar[int]
    CONFLICT_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    path: str
    change: ChangeKind
    kind: _types_pb2.Kind
    size: int
    moved_from: str
    conflict: Conflict
    summary: str
    def __init__(self, path: _Optional[str] = ..., change: _Optional[_Union[ChangeKind, str]] = ..., kind: _Optional[_Union[_types_pb2.Kind, str]] = ..., size: _Optional[int] = ..., moved_from: _Optional[str] = ..., conflict: _Optional[_Union[Conflict, _Mapping]] = ..., summary: _Optional[str] = ...) -> None: ...

class StatusRequest(_message.Message):
    __slots__ = ("workspace", "paths", "page_size", "page_token", "fold_repositories")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    FOLD_REPOSITORIES_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    paths: _containers.RepeatedScalarFieldContainer[str]
    page_size: int
    page_token: str
    fold_repositories: bool
    def __init__(self, workspace: _Optional[str] = ..., paths: _Optional[_Iterable[str]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., fold_repositories: bool = ...) -> None: ...

class StatusResponse(_message.Message):
    __slots__ = ("changes", "next_page_token")
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    changes: _containers.RepeatedCompositeFieldContainer[Change]
    next_page_token: str
    def __init__(self, changes: _Optional[_Iterable[_Union[Change, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class DiffRequest(_message.Message):
    __slots__ = ("workspace", "paths")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    paths: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, workspace: _Optional[str] = ..., paths: _Optional[_Iterable[str]] = ...) -> None: ...

class DiffResponse(_message.Message):
    __slots__ = ("path", "patch", "added_lines", "removed_lines", "summary")
    PATH_FIELD_NUMBER: _ClassVar[int]
    PATCH_FIELD_NUMBER: _ClassVar[int]
    ADDED_LINES_FIELD_NUMBER: _ClassVar[int]
    REMOVED_LINES_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    path: str
    patch: bytes
    added_lines: int
    removed_lines: int
    summary: bool
    def __init__(self, path: _Optional[str] = ..., patch: _Optional[bytes] = ..., added_lines: _Optional[int] = ..., removed_lines: _Optional[int] = ..., summary: bool = ...) -> None: ...

class SyncRequest(_message.Message):
    __slots__ = ("workspace", "paths", "resolution")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    RESOLUTION_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    paths: _containers.RepeatedScalarFieldContainer[str]
    resolution: Resolution
    def __init__(self, workspace: _Optional[str] = ..., paths: _Optional[_Iterable[str]] = ..., resolution: _Optional[_Union[Resolution, str]] = ...) -> None: ...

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
    __slots__ = ("results", "warnings", "total")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[SyncResult]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    total: int
    def __init__(self, results: _Optional[_Iterable[_Union[SyncResult, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ..., total: _Optional[int] = ...) -> None: ...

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
