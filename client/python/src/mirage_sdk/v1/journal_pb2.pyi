import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from mirage_sdk.v1 import workspaces_pb2 as _workspaces_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class EntryState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ENTRY_STATE_UNSPECIFIED: _ClassVar[EntryState]
    ENTRY_STATE_RUNNING: _ClassVar[EntryState]
    ENTRY_STATE_DONE: _ClassVar[EntryState]
    ENTRY_STATE_FAILED: _ClassVar[EntryState]
    ENTRY_STATE_REFUSED: _ClassVar[EntryState]
    ENTRY_STATE_CANCELLED: _ClassVar[EntryState]
    ENTRY_STATE_LOST: _ClassVar[EntryState]
ENTRY_STATE_UNSPECIFIED: EntryState
ENTRY_STATE_RUNNING: EntryState
ENTRY_STATE_DONE: EntryState
ENTRY_STATE_FAILED: EntryState
ENTRY_STATE_REFUSED: EntryState
ENTRY_STATE_CANCELLED: EntryState
ENTRY_STATE_LOST: EntryState

class Usage(_message.Message):
    __slots__ = ("requests", "bytes_read", "bytes_written", "cache_hits", "cache_misses")
    class RequestsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    BYTES_READ_FIELD_NUMBER: _ClassVar[int]
    BYTES_WRITTEN_FIELD_NUMBER: _ClassVar[int]
    CACHE_HITS_FIELD_NUMBER: _ClassVar[int]
    CACHE_MISSES_FIELD_NUMBER: _ClassVar[int]
    requests: _containers.ScalarMap[str, int]
    bytes_read: int
    bytes_written: int
    cache_hits: int
    cache_misses: int
    def __init__(self, requests: _Optional[_Mapping[str, int]] = ..., bytes_read: _Optional[int] = ..., bytes_written: _Optional[int] = ..., cache_hits: _Optional[int] = ..., cache_misses: _Optional[int] = ...) -> None: ...

class JournalEntry(_message.Message):
    __slots__ = ("id", "start_time", "workspace", "tenant", "agent", "token_id", "label", "action", "state", "error", "duration", "session", "script", "script_size", "operations", "exit_code", "output_size", "paths", "path_count", "published", "conflicts", "usage", "omitted", "trace_id")
    class OperationsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    TENANT_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    TOKEN_ID_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    SCRIPT_FIELD_NUMBER: _ClassVar[int]
    SCRIPT_SIZE_FIELD_NUMBER: _ClassVar[int]
    OPERATIONS_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_SIZE_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    PATH_COUNT_FIELD_NUMBER: _ClassVar[int]
    PUBLISHED_FIELD_NUMBER: _ClassVar[int]
    CONFLICTS_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    OMITTED_FIELD_NUMBER: _ClassVar[int]
    TRACE_ID_FIELD_NUMBER: _ClassVar[int]
    id: int
    start_time: _timestamp_pb2.Timestamp
    workspace: str
    tenant: str
    agent: str
    token_id: str
    label: str
    action: str
    state: EntryState
    error: str
    duration: _duration_pb2.Duration
    session: str
    script: str
    script_size: int
    operations: _containers.ScalarMap[str, int]
    exit_code: int
    output_size: int
    paths: _containers.RepeatedScalarFieldContainer[str]
    path_count: int
    published: int
    conflicts: int
    usage: Usage
    omitted: int
    trace_id: str
    def __init__(self, id: _Optional[int] = ..., start_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., workspace: _Optional[str] = ..., tenant: _Optional[str] = ..., agent: _Optional[str] = ..., token_id: _Optional[str] = ..., label: _Optional[str] = ..., action: _Optional[str] = ..., state: _Optional[_Union[EntryState, str]] = ..., error: _Optional[str] = ..., duration: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., session: _Optional[str] = ..., script: _Optional[str] = ..., script_size: _Optional[int] = ..., operations: _Optional[_Mapping[str, int]] = ..., exit_code: _Optional[int] = ..., output_size: _Optional[int] = ..., paths: _Optional[_Iterable[str]] = ..., path_count: _Optional[int] = ..., published: _Optional[int] = ..., conflicts: _Optional[int] = ..., usage: _Optional[_Union[Usage, _Mapping]] = ..., omitted: _Optional[int] = ..., trace_id: _Optional[str] = ...) -> None: ...

class JournalFilter(_message.Message):
    __slots__ = ("workspace", "agent", "path", "since_time")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    SINCE_TIME_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    agent: str
    path: str
    since_time: _timestamp_pb2.Timestamp
    def __init__(self, workspace: _Optional[str] = ..., agent: _Optional[str] = ..., path: _Optional[str] = ..., since_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ListJournalRequest(_message.Message):
    __slots__ = ("filter", "page_size", "page_token")
    FILTER_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    filter: JournalFilter
    page_size: int
    page_token: str
    def __init__(self, filter: _Optional[_Union[JournalFilter, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListJournalResponse(_message.Message):
    __slots__ = ("entries", "next_page_token")
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[JournalEntry]
    next_page_token: str
    def __init__(self, entries: _Optional[_Iterable[_Union[JournalEntry, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class FollowJournalRequest(_message.Message):
    __slots__ = ("filter",)
    FILTER_FIELD_NUMBER: _ClassVar[int]
    filter: JournalFilter
    def __init__(self, filter: _Optional[_Union[JournalFilter, _Mapping]] = ...) -> None: ...

class FollowJournalResponse(_message.Message):
    __slots__ = ("entries",)
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[JournalEntry]
    def __init__(self, entries: _Optional[_Iterable[_Union[JournalEntry, _Mapping]]] = ...) -> None: ...

class GetOverviewRequest(_message.Message):
    __slots__ = ("page_token", "tenant")
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    TENANT_FIELD_NUMBER: _ClassVar[int]
    page_token: str
    tenant: str
    def __init__(self, page_token: _Optional[str] = ..., tenant: _Optional[str] = ...) -> None: ...

class WorkspaceOverview(_message.Message):
    __slots__ = ("workspace", "unsynced", "running")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    UNSYNCED_FIELD_NUMBER: _ClassVar[int]
    RUNNING_FIELD_NUMBER: _ClassVar[int]
    workspace: _workspaces_pb2.Workspace
    unsynced: int
    running: _containers.RepeatedCompositeFieldContainer[JournalEntry]
    def __init__(self, workspace: _Optional[_Union[_workspaces_pb2.Workspace, _Mapping]] = ..., unsynced: _Optional[int] = ..., running: _Optional[_Iterable[_Union[JournalEntry, _Mapping]]] = ...) -> None: ...

class CacheOverview(_message.Message):
    __slots__ = ("memory_used", "memory_limit", "disk_used", "disk_limit", "hits", "misses")
    MEMORY_USED_FIELD_NUMBER: _ClassVar[int]
    MEMORY_LIMIT_FIELD_NUMBER: _ClassVar[int]
    DISK_USED_FIELD_NUMBER: _ClassVar[int]
    DISK_LIMIT_FIELD_NUMBER: _ClassVar[int]
    HITS_FIELD_NUMBER: _ClassVar[int]
    MISSES_FIELD_NUMBER: _ClassVar[int]
    memory_used: int
    memory_limit: int
    disk_used: int
    disk_limit: int
    hits: int
    misses: int
    def __init__(self, memory_used: _Optional[int] = ..., memory_limit: _Optional[int] = ..., disk_used: _Optional[int] = ..., disk_limit: _Optional[int] = ..., hits: _Optional[int] = ..., misses: _Optional[int] = ...) -> None: ...

class GetOverviewResponse(_message.Message):
    __slots__ = ("workspaces", "cache", "next_page_token")
    WORKSPACES_FIELD_NUMBER: _ClassVar[int]
    CACHE_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    workspaces: _containers.RepeatedCompositeFieldContainer[WorkspaceOverview]
    cache: CacheOverview
    next_page_token: str
    def __init__(self, workspaces: _Optional[_Iterable[_Union[WorkspaceOverview, _Mapping]]] = ..., cache: _Optional[_Union[CacheOverview, _Mapping]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class CancelExecRequest(_message.Message):
    __slots__ = ("workspace", "id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    id: int
    def __init__(self, workspace: _Optional[str] = ..., id: _Optional[int] = ...) -> None: ...

class CancelExecResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ReportActivityRequest(_message.Message):
    __slots__ = ("workspace", "operations", "period", "label", "request_id")
    class OperationsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    OPERATIONS_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    operations: _containers.ScalarMap[str, int]
    period: _duration_pb2.Duration
    label: str
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., operations: _Optional[_Mapping[str, int]] = ..., period: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., label: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class ReportActivityResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
