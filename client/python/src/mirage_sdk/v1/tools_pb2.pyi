from mirage_sdk.v1 import workspaces_pb2 as _workspaces_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AddServiceRequest(_message.Message):
    __slots__ = ("workspace", "service", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    SERVICE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    service: _workspaces_pb2.Service
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., service: _Optional[_Union[_workspaces_pb2.Service, _Mapping]] = ..., request_id: _Optional[str] = ...) -> None: ...

class AddServiceResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListServicesRequest(_message.Message):
    __slots__ = ("workspace",)
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    def __init__(self, workspace: _Optional[str] = ...) -> None: ...

class ListServicesResponse(_message.Message):
    __slots__ = ("services",)
    SERVICES_FIELD_NUMBER: _ClassVar[int]
    services: _containers.RepeatedCompositeFieldContainer[_workspaces_pb2.Service]
    def __init__(self, services: _Optional[_Iterable[_Union[_workspaces_pb2.Service, _Mapping]]] = ...) -> None: ...

class RemoveServiceRequest(_message.Message):
    __slots__ = ("workspace", "name", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    name: str
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., name: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class RemoveServiceResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Tool(_message.Message):
    __slots__ = ("name", "description", "input_schema", "rule")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    INPUT_SCHEMA_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    input_schema: str
    rule: _workspaces_pb2.ToolRule
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., input_schema: _Optional[str] = ..., rule: _Optional[_Union[_workspaces_pb2.ToolRule, str]] = ...) -> None: ...

class ListToolsRequest(_message.Message):
    __slots__ = ("workspace", "service")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    SERVICE_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    service: str
    def __init__(self, workspace: _Optional[str] = ..., service: _Optional[str] = ...) -> None: ...

class ListToolsResponse(_message.Message):
    __slots__ = ("tools",)
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    tools: _containers.RepeatedCompositeFieldContainer[Tool]
    def __init__(self, tools: _Optional[_Iterable[_Union[Tool, _Mapping]]] = ...) -> None: ...

class CallToolRequest(_message.Message):
    __slots__ = ("workspace", "service", "tool", "arguments", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    SERVICE_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    service: str
    tool: str
    arguments: str
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., service: _Optional[str] = ..., tool: _Optional[str] = ..., arguments: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class CallToolResponse(_message.Message):
    __slots__ = ("result", "staged_path")
    RESULT_FIELD_NUMBER: _ClassVar[int]
    STAGED_PATH_FIELD_NUMBER: _ClassVar[int]
    result: str
    staged_path: str
    def __init__(self, result: _Optional[str] = ..., staged_path: _Optional[str] = ...) -> None: ...
