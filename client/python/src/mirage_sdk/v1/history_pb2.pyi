import datetime

from google.protobuf import timestamp_pb2 as _timestamp_pb2
from mirage_sdk.v1 import changes_pb2 as _changes_pb2
from mirage_sdk.v1 import types_pb2 as _types_pb2
from mirage_sdk.v1 import workspaces_pb2 as _workspaces_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Snapshot(_message.Message):
    __slots__ = ("name", "create_time")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    name: str
    create_time: _timestamp_pb2.Timestamp
    def __init__(self, name: _Optional[str] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class CreateSnapshotRequest(_message.Message):
    __slots__ = ("workspace", "name", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    name: str
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., name: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class CreateSnapshotResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListSnapshotsRequest(_message.Message):
    __slots__ = ("workspace", "page_size", "page_token")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    page_size: int
    page_token: str
    def __init__(self, workspace: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListSnapshotsResponse(_message.Message):
    __slots__ = ("snapshots", "next_page_token")
    SNAPSHOTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    snapshots: _containers.RepeatedCompositeFieldContainer[Snapshot]
    next_page_token: str
    def __init__(self, snapshots: _Optional[_Iterable[_Union[Snapshot, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class DeleteSnapshotRequest(_message.Message):
    __slots__ = ("workspace", "name", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    name: str
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., name: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class DeleteSnapshotResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RestoreRequest(_message.Message):
    __slots__ = ("workspace", "name", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    name: str
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., name: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class RestoreResponse(_message.Message):
    __slots__ = ("published_paths", "published_count")
    PUBLISHED_PATHS_FIELD_NUMBER: _ClassVar[int]
    PUBLISHED_COUNT_FIELD_NUMBER: _ClassVar[int]
    published_paths: _containers.RepeatedScalarFieldContainer[str]
    published_count: int
    def __init__(self, published_paths: _Optional[_Iterable[str]] = ..., published_count: _Optional[int] = ...) -> None: ...

class ForkRequest(_message.Message):
    __slots__ = ("workspace", "name", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    name: str
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., name: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class ForkResponse(_message.Message):
    __slots__ = ("workspace",)
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    workspace: _workspaces_pb2.Workspace
    def __init__(self, workspace: _Optional[_Union[_workspaces_pb2.Workspace, _Mapping]] = ...) -> None: ...

class UndoRequest(_message.Message):
    __slots__ = ("workspace", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class UndoResponse(_message.Message):
    __slots__ = ("paths", "count")
    PATHS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    paths: _containers.RepeatedScalarFieldContainer[str]
    count: int
    def __init__(self, paths: _Optional[_Iterable[str]] = ..., count: _Optional[int] = ...) -> None: ...

class RedoRequest(_message.Message):
    __slots__ = ("workspace", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class RedoResponse(_message.Message):
    __slots__ = ("paths", "count")
    PATHS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    paths: _containers.RepeatedScalarFieldContainer[str]
    count: int
    def __init__(self, paths: _Optional[_Iterable[str]] = ..., count: _Optional[int] = ...) -> None: ...

class MergeRequest(_message.Message):
    __slots__ = ("workspace", "forks", "paths", "resolution", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    FORKS_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    RESOLUTION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    forks: _containers.RepeatedScalarFieldContainer[str]
    paths: _containers.RepeatedScalarFieldContainer[str]
    resolution: _changes_pb2.Resolution
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., forks: _Optional[_Iterable[str]] = ..., paths: _Optional[_Iterable[str]] = ..., resolution: _Optional[_Union[_changes_pb2.Resolution, str]] = ..., request_id: _Optional[str] = ...) -> None: ...

class MergeConflict(_message.Message):
    __slots__ = ("path", "fork", "reason", "ours", "theirs")
    PATH_FIELD_NUMBER: _ClassVar[int]
    FORK_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    OURS_FIELD_NUMBER: _ClassVar[int]
    THEIRS_FIELD_NUMBER: _ClassVar[int]
    path: str
    fork: str
    reason: str
    ours: _types_pb2.Author
    theirs: _types_pb2.Author
    def __init__(self, path: _Optional[str] = ..., fork: _Optional[str] = ..., reason: _Optional[str] = ..., ours: _Optional[_Union[_types_pb2.Author, _Mapping]] = ..., theirs: _Optional[_Union[_types_pb2.Author, _Mapping]] = ...) -> None: ...

class MergeResponse(_message.Message):
    __slots__ = ("paths", "count", "conflicts")
    PATHS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    CONFLICTS_FIELD_NUMBER: _ClassVar[int]
    paths: _containers.RepeatedScalarFieldContainer[str]
    count: int
    conflicts: _containers.RepeatedCompositeFieldContainer[MergeConflict]
    def __init__(self, paths: _Optional[_Iterable[str]] = ..., count: _Optional[int] = ..., conflicts: _Optional[_Iterable[_Union[MergeConflict, _Mapping]]] = ...) -> None: ...

class ExportRequest(_message.Message):
    __slots__ = ("workspace",)
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    def __init__(self, workspace: _Optional[str] = ...) -> None: ...

class ExportResponse(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    def __init__(self, data: _Optional[bytes] = ...) -> None: ...

class ImportRequest(_message.Message):
    __slots__ = ("name", "data", "tenant")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    TENANT_FIELD_NUMBER: _ClassVar[int]
    name: str
    data: bytes
    tenant: str
    def __init__(self, name: _Optional[str] = ..., data: _Optional[bytes] = ..., tenant: _Optional[str] = ...) -> None: ...

class ImportResponse(_message.Message):
    __slots__ = ("workspace", "drifted_paths", "drifted_count")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    DRIFTED_PATHS_FIELD_NUMBER: _ClassVar[int]
    DRIFTED_COUNT_FIELD_NUMBER: _ClassVar[int]
    workspace: _workspaces_pb2.Workspace
    drifted_paths: _containers.RepeatedScalarFieldContainer[str]
    drifted_count: int
    def __init__(self, workspace: _Optional[_Union[_workspaces_pb2.Workspace, _Mapping]] = ..., drifted_paths: _Optional[_Iterable[str]] = ..., drifted_count: _Optional[int] = ...) -> None: ...
