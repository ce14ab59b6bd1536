from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ViewStart(_message.Message):
    __slots__ = ("name", "extension", "path", "tenant", "workspace")
    NAME_FIELD_NUMBER: _ClassVar[int]
    EXTENSION_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    TENANT_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    name: str
    extension: str
    path: str
    tenant: str
    workspace: str
    def __init__(self, name: _Optional[str] = ..., extension: _Optional[str] = ..., path: _Optional[str] = ..., tenant: _Optional[str] = ..., workspace: _Optional[str] = ...) -> None: ...

class RenderViewRequest(_message.Message):
    __slots__ = ("start", "stored")
    START_FIELD_NUMBER: _ClassVar[int]
    STORED_FIELD_NUMBER: _ClassVar[int]
    start: ViewStart
    stored: bytes
    def __init__(self, start: _Optional[_Union[ViewStart, _Mapping]] = ..., stored: _Optional[bytes] = ...) -> None: ...

class RenderViewResponse(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    def __init__(self, data: _Optional[bytes] = ...) -> None: ...

class StoreViewRequest(_message.Message):
    __slots__ = ("start", "stored", "edited")
    START_FIELD_NUMBER: _ClassVar[int]
    STORED_FIELD_NUMBER: _ClassVar[int]
    EDITED_FIELD_NUMBER: _ClassVar[int]
    start: ViewStart
    stored: bytes
    edited: bytes
    def __init__(self, start: _Optional[_Union[ViewStart, _Mapping]] = ..., stored: _Optional[bytes] = ..., edited: _Optional[bytes] = ...) -> None: ...

class StoreViewResponse(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    def __init__(self, data: _Optional[bytes] = ...) -> None: ...
