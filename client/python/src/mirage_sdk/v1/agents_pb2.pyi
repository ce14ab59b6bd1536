import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ToolSettings(_message.Message):
    __slots__ = ("session", "agent_id", "output_budget", "timeout", "allow_sync")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    AGENT_ID_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_BUDGET_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    ALLOW_SYNC_FIELD_NUMBER: _ClassVar[int]
    session: str
    agent_id: str
    output_budget: int
    timeout: _duration_pb2.Duration
    allow_sync: bool
    def __init__(self, session: _Optional[str] = ..., agent_id: _Optional[str] = ..., output_budget: _Optional[int] = ..., timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., allow_sync: bool = ...) -> None: ...

class DescribeToolsRequest(_message.Message):
    __slots__ = ("workspace", "settings")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    settings: ToolSettings
    def __init__(self, workspace: _Optional[str] = ..., settings: _Optional[_Union[ToolSettings, _Mapping]] = ...) -> None: ...

class AgentTool(_message.Message):
    __slots__ = ("name", "description", "input_schema", "is_read_only")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    INPUT_SCHEMA_FIELD_NUMBER: _ClassVar[int]
    IS_READ_ONLY_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    input_schema: str
    is_read_only: bool
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., input_schema: _Optional[str] = ..., is_read_only: bool = ...) -> None: ...

class DescribeToolsResponse(_message.Message):
    __slots__ = ("instructions", "tools")
    INSTRUCTIONS_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    instructions: str
    tools: _containers.RepeatedCompositeFieldContainer[AgentTool]
    def __init__(self, instructions: _Optional[str] = ..., tools: _Optional[_Iterable[_Union[AgentTool, _Mapping]]] = ...) -> None: ...

class UseToolRequest(_message.Message):
    __slots__ = ("workspace", "settings", "tool", "arguments", "seen")
    class SeenEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    SEEN_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    settings: ToolSettings
    tool: str
    arguments: str
    seen: _containers.ScalarMap[str, str]
    def __init__(self, workspace: _Optional[str] = ..., settings: _Optional[_Union[ToolSettings, _Mapping]] = ..., tool: _Optional[str] = ..., arguments: _Optional[str] = ..., seen: _Optional[_Mapping[str, str]] = ...) -> None: ...

class UseToolResponse(_message.Message):
    __slots__ = ("text", "image", "image_type", "is_error", "seen")
    class SeenEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    TEXT_FIELD_NUMBER: _ClassVar[int]
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    IMAGE_TYPE_FIELD_NUMBER: _ClassVar[int]
    IS_ERROR_FIELD_NUMBER: _ClassVar[int]
    SEEN_FIELD_NUMBER: _ClassVar[int]
    text: str
    image: bytes
    image_type: str
    is_error: bool
    seen: _containers.ScalarMap[str, str]
    def __init__(self, text: _Optional[str] = ..., image: _Optional[bytes] = ..., image_type: _Optional[str] = ..., is_error: bool = ..., seen: _Optional[_Mapping[str, str]] = ...) -> None: ...
