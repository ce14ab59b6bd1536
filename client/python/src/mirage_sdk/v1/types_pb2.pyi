import datetime

from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    KIND_UNSPECIFIED: _ClassVar[Kind]
    KIND_FILE: _ClassVar[Kind]
    KIND_DIRECTORY: _ClassVar[Kind]
    KIND_SYMLINK: _ClassVar[Kind]
    KIND_DEVICE: _ClassVar[Kind]
    KIND_PIPE: _ClassVar[Kind]
KIND_UNSPECIFIED: Kind
KIND_FILE: Kind
KIND_DIRECTORY: Kind
KIND_SYMLINK: Kind
KIND_DEVICE: Kind
KIND_PIPE: Kind

class Stat(_message.Message):
    __slots__ = ("kind", "size", "modify_time", "mode", "version", "id", "links", "target", "change_time")
    KIND_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    MODIFY_TIME_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    LINKS_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    CHANGE_TIME_FIELD_NUMBER: _ClassVar[int]
    kind: Kind
    size: int
    modify_time: _timestamp_pb2.Timestamp
    mode: int
    version: str
    id: int
    links: int
    target: str
    change_time: _timestamp_pb2.Timestamp
    def __init__(self, kind: _Optional[_Union[Kind, str]] = ..., size: _Optional[int] = ..., modify_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., mode: _Optional[int] = ..., version: _Optional[str] = ..., id: _Optional[int] = ..., links: _Optional[int] = ..., target: _Optional[str] = ..., change_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("errno", "message")
    ERRNO_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    errno: str
    message: str
    def __init__(self, errno: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class Author(_message.Message):
    __slots__ = ("id", "workspace", "agent", "label", "time", "script")
    ID_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    SCRIPT_FIELD_NUMBER: _ClassVar[int]
    id: int
    workspace: str
    agent: str
    label: str
    time: _timestamp_pb2.Timestamp
    script: str
    def __init__(self, id: _Optional[int] = ..., workspace: _Optional[str] = ..., agent: _Optional[str] = ..., label: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., script: _Optional[str] = ...) -> None: ...
