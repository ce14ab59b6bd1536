import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from mirage_sdk.v1 import exec_pb2 as _exec_pb2
from mirage_sdk.v1 import extensions_pb2 as _extensions_pb2
from mirage_sdk.v1 import workspaces_pb2 as _workspaces_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class BeginExecRequest(_message.Message):
    __slots__ = ("workspace", "session", "isolated", "timeout", "request_id", "script", "script_size", "label", "check")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    ISOLATED_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SCRIPT_FIELD_NUMBER: _ClassVar[int]
    SCRIPT_SIZE_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    CHECK_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    session: str
    isolated: bool
    timeout: _duration_pb2.Duration
    request_id: str
    script: bytes
    script_size: int
    label: str
    check: _exec_pb2.CheckRun
    def __init__(self, workspace: _Optional[str] = ..., session: _Optional[str] = ..., isolated: bool = ..., timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., request_id: _Optional[str] = ..., script: _Optional[bytes] = ..., script_size: _Optional[int] = ..., label: _Optional[str] = ..., check: _Optional[_Union[_exec_pb2.CheckRun, _Mapping]] = ...) -> None: ...

class BeginExecResponse(_message.Message):
    __slots__ = ("exec_id", "workspace", "state", "state_version", "commands", "views", "private_paths", "queueable", "room", "longest_path", "credentials", "check_script", "check_key")
    class StateEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    class QueueableEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    EXEC_ID_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    STATE_VERSION_FIELD_NUMBER: _ClassVar[int]
    COMMANDS_FIELD_NUMBER: _ClassVar[int]
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    PRIVATE_PATHS_FIELD_NUMBER: _ClassVar[int]
    QUEUEABLE_FIELD_NUMBER: _ClassVar[int]
    ROOM_FIELD_NUMBER: _ClassVar[int]
    LONGEST_PATH_FIELD_NUMBER: _ClassVar[int]
    CREDENTIALS_FIELD_NUMBER: _ClassVar[int]
    CHECK_SCRIPT_FIELD_NUMBER: _ClassVar[int]
    CHECK_KEY_FIELD_NUMBER: _ClassVar[int]
    exec_id: str
    workspace: _workspaces_pb2.Workspace
    state: _containers.ScalarMap[str, bytes]
    state_version: int
    commands: _containers.RepeatedCompositeFieldContainer[_extensions_pb2.CustomCommand]
    views: _containers.RepeatedCompositeFieldContainer[_extensions_pb2.CustomView]
    private_paths: _containers.RepeatedScalarFieldContainer[str]
    queueable: _containers.ScalarMap[str, str]
    room: int
    longest_path: int
    credentials: _containers.RepeatedCompositeFieldContainer[_workspaces_pb2.HostCredential]
    check_script: str
    check_key: str
    def __init__(self, exec_id: _Optional[str] = ..., workspace: _Optional[_Union[_workspaces_pb2.Workspace, _Mapping]] = ..., state: _Optional[_Mapping[str, bytes]] = ..., state_version: _Optional[int] = ..., commands: _Optional[_Iterable[_Union[_extensions_pb2.CustomCommand, _Mapping]]] = ..., views: _Optional[_Iterable[_Union[_extensions_pb2.CustomView, _Mapping]]] = ..., private_paths: _Optional[_Iterable[str]] = ..., queueable: _Optional[_Mapping[str, str]] = ..., room: _Optional[int] = ..., longest_path: _Optional[int] = ..., credentials: _Optional[_Iterable[_Union[_workspaces_pb2.HostCredential, _Mapping]]] = ..., check_script: _Optional[str] = ..., check_key: _Optional[str] = ...) -> None: ...

class EndExecRequest(_message.Message):
    __slots__ = ("workspace", "exec_id", "commit", "set_state", "unset_state", "state_version", "request_id", "exit_code", "commands", "output_size", "cancelled", "passed_check")
    class SetStateEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    class CommandsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    EXEC_ID_FIELD_NUMBER: _ClassVar[int]
    COMMIT_FIELD_NUMBER: _ClassVar[int]
    SET_STATE_FIELD_NUMBER: _ClassVar[int]
    UNSET_STATE_FIELD_NUMBER: _ClassVar[int]
    STATE_VERSION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    COMMANDS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_SIZE_FIELD_NUMBER: _ClassVar[int]
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    PASSED_CHECK_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    exec_id: str
    commit: bool
    set_state: _containers.ScalarMap[str, bytes]
    unset_state: _containers.RepeatedScalarFieldContainer[str]
    state_version: int
    request_id: str
    exit_code: int
    commands: _containers.ScalarMap[str, int]
    output_size: int
    cancelled: bool
    passed_check: str
    def __init__(self, workspace: _Optional[str] = ..., exec_id: _Optional[str] = ..., commit: bool = ..., set_state: _Optional[_Mapping[str, bytes]] = ..., unset_state: _Optional[_Iterable[str]] = ..., state_version: _Optional[int] = ..., request_id: _Optional[str] = ..., exit_code: _Optional[int] = ..., commands: _Optional[_Mapping[str, int]] = ..., output_size: _Optional[int] = ..., cancelled: bool = ..., passed_check: _Optional[str] = ...) -> None: ...

class EndExecResponse(_message.Message):
    __slots__ = ("contested_state",)
    CONTESTED_STATE_FIELD_NUMBER: _ClassVar[int]
    contested_state: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, contested_state: _Optional[_Iterable[str]] = ...) -> None: ...

class CheckExecRequest(_message.Message):
    __slots__ = ("workspace", "exec_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    EXEC_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    exec_id: str
    def __init__(self, workspace: _Optional[str] = ..., exec_id: _Optional[str] = ...) -> None: ...

class CheckExecResponse(_message.Message):
    __slots__ = ("cancelled",)
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    cancelled: bool
    def __init__(self, cancelled: bool = ...) -> None: ...

class Session(_message.Message):
    __slots__ = ("name", "size", "update_time")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    UPDATE_TIME_FIELD_NUMBER: _ClassVar[int]
    name: str
    size: int
    update_time: _timestamp_pb2.Timestamp
    def __init__(self, name: _Optional[str] = ..., size: _Optional[int] = ..., update_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ListSessionsRequest(_message.Message):
    __slots__ = ("workspace", "page_size", "page_token")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    page_size: int
    page_token: str
    def __init__(self, workspace: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListSessionsResponse(_message.Message):
    __slots__ = ("sessions", "next_page_token")
    SESSIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    sessions: _containers.RepeatedCompositeFieldContainer[Session]
    next_page_token: str
    def __init__(self, sessions: _Optional[_Iterable[_Union[Session, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class DeleteSessionRequest(_message.Message):
    __slots__ = ("workspace", "name", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    name: str
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., name: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class DeleteSessionResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
