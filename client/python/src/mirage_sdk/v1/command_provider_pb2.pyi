import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CommandStart(_message.Message):
    __slots__ = ("name", "arguments", "cwd", "entries", "tenant", "workspace", "timeout", "max_file_size", "links", "variables")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    CWD_FIELD_NUMBER: _ClassVar[int]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    TENANT_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    MAX_FILE_SIZE_FIELD_NUMBER: _ClassVar[int]
    LINKS_FIELD_NUMBER: _ClassVar[int]
    VARIABLES_FIELD_NUMBER: _ClassVar[int]
    name: str
    arguments: _containers.RepeatedCompositeFieldContainer[CommandArgument]
    cwd: str
    entries: _containers.RepeatedCompositeFieldContainer[CommandEntry]
    tenant: str
    workspace: str
    timeout: _duration_pb2.Duration
    max_file_size: int
    links: _containers.RepeatedCompositeFieldContainer[CommandLink]
    variables: _containers.RepeatedCompositeFieldContainer[CommandVariable]
    def __init__(self, name: _Optional[str] = ..., arguments: _Optional[_Iterable[_Union[CommandArgument, _Mapping]]] = ..., cwd: _Optional[str] = ..., entries: _Optional[_Iterable[_Union[CommandEntry, _Mapping]]] = ..., tenant: _Optional[str] = ..., workspace: _Optional[str] = ..., timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., max_file_size: _Optional[int] = ..., links: _Optional[_Iterable[_Union[CommandLink, _Mapping]]] = ..., variables: _Optional[_Iterable[_Union[CommandVariable, _Mapping]]] = ...) -> None: ...

class CommandLink(_message.Message):
    __slots__ = ("path", "target")
    PATH_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    path: str
    target: str
    def __init__(self, path: _Optional[str] = ..., target: _Optional[str] = ...) -> None: ...

class CommandVariable(_message.Message):
    __slots__ = ("name", "value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: bytes
    value: bytes
    def __init__(self, name: _Optional[bytes] = ..., value: _Optional[bytes] = ...) -> None: ...

class CommandArgument(_message.Message):
    __slots__ = ("text", "path", "prefix", "relative")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    RELATIVE_FIELD_NUMBER: _ClassVar[int]
    text: bytes
    path: str
    prefix: bytes
    relative: bool
    def __init__(self, text: _Optional[bytes] = ..., path: _Optional[str] = ..., prefix: _Optional[bytes] = ..., relative: bool = ...) -> None: ...

class CommandEntry(_message.Message):
    __slots__ = ("path", "is_directory", "size", "sha256", "executable", "modify_time", "mode")
    PATH_FIELD_NUMBER: _ClassVar[int]
    IS_DIRECTORY_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    EXECUTABLE_FIELD_NUMBER: _ClassVar[int]
    MODIFY_TIME_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    path: str
    is_directory: bool
    size: int
    sha256: str
    executable: bool
    modify_time: _timestamp_pb2.Timestamp
    mode: int
    def __init__(self, path: _Optional[str] = ..., is_directory: bool = ..., size: _Optional[int] = ..., sha256: _Optional[str] = ..., executable: bool = ..., modify_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., mode: _Optional[int] = ...) -> None: ...

class CommandContent(_message.Message):
    __slots__ = ("sha256", "data")
    SHA256_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    sha256: str
    data: bytes
    def __init__(self, sha256: _Optional[str] = ..., data: _Optional[bytes] = ...) -> None: ...

class RunCommandRequest(_message.Message):
    __slots__ = ("start", "content", "stdin")
    START_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    STDIN_FIELD_NUMBER: _ClassVar[int]
    start: CommandStart
    content: CommandContent
    stdin: bytes
    def __init__(self, start: _Optional[_Union[CommandStart, _Mapping]] = ..., content: _Optional[_Union[CommandContent, _Mapping]] = ..., stdin: _Optional[bytes] = ...) -> None: ...

class CommandNeed(_message.Message):
    __slots__ = ("sha256",)
    SHA256_FIELD_NUMBER: _ClassVar[int]
    sha256: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, sha256: _Optional[_Iterable[str]] = ...) -> None: ...

class CommandFile(_message.Message):
    __slots__ = ("path", "executable", "mode")
    PATH_FIELD_NUMBER: _ClassVar[int]
    EXECUTABLE_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    path: str
    executable: bool
    mode: int
    def __init__(self, path: _Optional[str] = ..., executable: bool = ..., mode: _Optional[int] = ...) -> None: ...

class RunCommandResponse(_message.Message):
    __slots__ = ("need", "stdout", "stderr", "wants_stdin", "file", "data", "directory", "removed", "exit_code", "link")
    NEED_FIELD_NUMBER: _ClassVar[int]
    STDOUT_FIELD_NUMBER: _ClassVar[int]
    STDERR_FIELD_NUMBER: _ClassVar[int]
    WANTS_STDIN_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    DIRECTORY_FIELD_NUMBER: _ClassVar[int]
    REMOVED_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    LINK_FIELD_NUMBER: _ClassVar[int]
    need: CommandNeed
    stdout: bytes
    stderr: bytes
    wants_stdin: bool
    file: CommandFile
    data: bytes
    directory: str
    removed: str
    exit_code: int
    link: CommandLink
    def __init__(self, need: _Optional[_Union[CommandNeed, _Mapping]] = ..., stdout: _Optional[bytes] = ..., stderr: _Optional[bytes] = ..., wants_stdin: bool = ..., file: _Optional[_Union[CommandFile, _Mapping]] = ..., data: _Optional[bytes] = ..., directory: _Optional[str] = ..., removed: _Optional[str] = ..., exit_code: _Optional[int] = ..., link: _Optional[_Union[CommandLink, _Mapping]] = ...) -> None: ...
