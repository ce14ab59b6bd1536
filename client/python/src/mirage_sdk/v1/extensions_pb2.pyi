import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from mirage_sdk.v1 import exec_pb2 as _exec_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class LocalProgram(_message.Message):
    __slots__ = ("argv", "environment", "readable", "unconfined", "max_memory")
    class EnvironmentEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ARGV_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    READABLE_FIELD_NUMBER: _ClassVar[int]
    UNCONFINED_FIELD_NUMBER: _ClassVar[int]
    MAX_MEMORY_FIELD_NUMBER: _ClassVar[int]
    argv: _containers.RepeatedScalarFieldContainer[str]
    environment: _containers.ScalarMap[str, str]
    readable: _containers.RepeatedScalarFieldContainer[str]
    unconfined: bool
    max_memory: int
    def __init__(self, argv: _Optional[_Iterable[str]] = ..., environment: _Optional[_Mapping[str, str]] = ..., readable: _Optional[_Iterable[str]] = ..., unconfined: bool = ..., max_memory: _Optional[int] = ...) -> None: ...

class ProviderEndpoint(_message.Message):
    __slots__ = ("url", "secret_file", "secret_env", "api_key", "user", "ca_cert", "client_cert", "client_key")
    URL_FIELD_NUMBER: _ClassVar[int]
    SECRET_FILE_FIELD_NUMBER: _ClassVar[int]
    SECRET_ENV_FIELD_NUMBER: _ClassVar[int]
    API_KEY_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    CA_CERT_FIELD_NUMBER: _ClassVar[int]
    CLIENT_CERT_FIELD_NUMBER: _ClassVar[int]
    CLIENT_KEY_FIELD_NUMBER: _ClassVar[int]
    url: str
    secret_file: str
    secret_env: str
    api_key: bool
    user: str
    ca_cert: str
    client_cert: str
    client_key: str
    def __init__(self, url: _Optional[str] = ..., secret_file: _Optional[str] = ..., secret_env: _Optional[str] = ..., api_key: bool = ..., user: _Optional[str] = ..., ca_cert: _Optional[str] = ..., client_cert: _Optional[str] = ..., client_key: _Optional[str] = ...) -> None: ...

class CustomCommand(_message.Message):
    __slots__ = ("name", "description", "cost", "program", "provider", "max_file_size", "timeout")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    COST_FIELD_NUMBER: _ClassVar[int]
    PROGRAM_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    MAX_FILE_SIZE_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    cost: _exec_pb2.Cost
    program: LocalProgram
    provider: ProviderEndpoint
    max_file_size: int
    timeout: _duration_pb2.Duration
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., cost: _Optional[_Union[_exec_pb2.Cost, str]] = ..., program: _Optional[_Union[LocalProgram, _Mapping]] = ..., provider: _Optional[_Union[ProviderEndpoint, _Mapping]] = ..., max_file_size: _Optional[int] = ..., timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class CustomView(_message.Message):
    __slots__ = ("extension", "name", "description", "provider", "writable", "max_file_size", "timeout")
    EXTENSION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    WRITABLE_FIELD_NUMBER: _ClassVar[int]
    MAX_FILE_SIZE_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    extension: str
    name: str
    description: str
    provider: ProviderEndpoint
    writable: bool
    max_file_size: int
    timeout: _duration_pb2.Duration
    def __init__(self, extension: _Optional[str] = ..., name: _Optional[str] = ..., description: _Optional[str] = ..., provider: _Optional[_Union[ProviderEndpoint, _Mapping]] = ..., writable: bool = ..., max_file_size: _Optional[int] = ..., timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class AddCustomCommandRequest(_message.Message):
    __slots__ = ("workspace", "command", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    command: CustomCommand
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., command: _Optional[_Union[CustomCommand, _Mapping]] = ..., request_id: _Optional[str] = ...) -> None: ...

class AddCustomCommandResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListCustomCommandsRequest(_message.Message):
    __slots__ = ("workspace",)
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    def __init__(self, workspace: _Optional[str] = ...) -> None: ...

class ListCustomCommandsResponse(_message.Message):
    __slots__ = ("commands",)
    COMMANDS_FIELD_NUMBER: _ClassVar[int]
    commands: _containers.RepeatedCompositeFieldContainer[CustomCommand]
    def __init__(self, commands: _Optional[_Iterable[_Union[CustomCommand, _Mapping]]] = ...) -> None: ...

class RemoveCustomCommandRequest(_message.Message):
    __slots__ = ("workspace", "name", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    name: str
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., name: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class RemoveCustomCommandResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class AddCustomViewRequest(_message.Message):
    __slots__ = ("workspace", "view", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    view: CustomView
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., view: _Optional[_Union[CustomView, _Mapping]] = ..., request_id: _Optional[str] = ...) -> None: ...

class AddCustomViewResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListCustomViewsRequest(_message.Message):
    __slots__ = ("workspace",)
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    def __init__(self, workspace: _Optional[str] = ...) -> None: ...

class ListCustomViewsResponse(_message.Message):
    __slots__ = ("views",)
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    views: _containers.RepeatedCompositeFieldContainer[CustomView]
    def __init__(self, views: _Optional[_Iterable[_Union[CustomView, _Mapping]]] = ...) -> None: ...

class RemoveCustomViewRequest(_message.Message):
    __slots__ = ("workspace", "extension", "name", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    EXTENSION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    extension: str
    name: str
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., extension: _Optional[str] = ..., name: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class RemoveCustomViewResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Check(_message.Message):
    __slots__ = ("name", "script")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SCRIPT_FIELD_NUMBER: _ClassVar[int]
    name: str
    script: str
    def __init__(self, name: _Optional[str] = ..., script: _Optional[str] = ...) -> None: ...

class AddCheckRequest(_message.Message):
    __slots__ = ("workspace", "check", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    CHECK_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    check: Check
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., check: _Optional[_Union[Check, _Mapping]] = ..., request_id: _Optional[str] = ...) -> None: ...

class AddCheckResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListChecksRequest(_message.Message):
    __slots__ = ("workspace",)
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    def __init__(self, workspace: _Optional[str] = ...) -> None: ...

class ListChecksResponse(_message.Message):
    __slots__ = ("checks",)
    CHECKS_FIELD_NUMBER: _ClassVar[int]
    checks: _containers.RepeatedCompositeFieldContainer[Check]
    def __init__(self, checks: _Optional[_Iterable[_Union[Check, _Mapping]]] = ...) -> None: ...

class RemoveCheckRequest(_message.Message):
    __slots__ = ("workspace", "name", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    name: str
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., name: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class RemoveCheckResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
