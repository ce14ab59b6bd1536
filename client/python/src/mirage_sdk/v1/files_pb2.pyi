import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from mirage_sdk.v1 import types_pb2 as _types_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class StatRequest(_message.Message):
    __slots__ = ("workspace", "path", "no_follow", "handle", "seen")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    NO_FOLLOW_FIELD_NUMBER: _ClassVar[int]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    SEEN_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    path: str
    no_follow: bool
    handle: str
    seen: _types_pb2.Stat
    def __init__(self, workspace: _Optional[str] = ..., path: _Optional[str] = ..., no_follow: bool = ..., handle: _Optional[str] = ..., seen: _Optional[_Union[_types_pb2.Stat, _Mapping]] = ...) -> None: ...

class StatResponse(_message.Message):
    __slots__ = ("path", "stat")
    PATH_FIELD_NUMBER: _ClassVar[int]
    STAT_FIELD_NUMBER: _ClassVar[int]
    path: str
    stat: _types_pb2.Stat
    def __init__(self, path: _Optional[str] = ..., stat: _Optional[_Union[_types_pb2.Stat, _Mapping]] = ...) -> None: ...

class Entry(_message.Message):
    __slots__ = ("path", "stat", "failure")
    PATH_FIELD_NUMBER: _ClassVar[int]
    STAT_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    path: str
    stat: _types_pb2.Stat
    failure: _types_pb2.Failure
    def __init__(self, path: _Optional[str] = ..., stat: _Optional[_Union[_types_pb2.Stat, _Mapping]] = ..., failure: _Optional[_Union[_types_pb2.Failure, _Mapping]] = ...) -> None: ...

class ListRequest(_message.Message):
    __slots__ = ("workspace", "path", "page_size", "page_token")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    path: str
    page_size: int
    page_token: str
    def __init__(self, workspace: _Optional[str] = ..., path: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListResponse(_message.Message):
    __slots__ = ("entries", "next_page_token")
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[Entry]
    next_page_token: str
    def __init__(self, entries: _Optional[_Iterable[_Union[Entry, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class WalkRequest(_message.Message):
    __slots__ = ("workspace", "path", "max_depth", "seen", "kinds_only", "peek")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    MAX_DEPTH_FIELD_NUMBER: _ClassVar[int]
    SEEN_FIELD_NUMBER: _ClassVar[int]
    KINDS_ONLY_FIELD_NUMBER: _ClassVar[int]
    PEEK_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    path: str
    max_depth: int
    seen: _types_pb2.Stat
    kinds_only: bool
    peek: bool
    def __init__(self, workspace: _Optional[str] = ..., path: _Optional[str] = ..., max_depth: _Optional[int] = ..., seen: _Optional[_Union[_types_pb2.Stat, _Mapping]] = ..., kinds_only: bool = ..., peek: bool = ...) -> None: ...

class WalkResponse(_message.Message):
    __slots__ = ("entries",)
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[Entry]
    def __init__(self, entries: _Optional[_Iterable[_Union[Entry, _Mapping]]] = ...) -> None: ...

class Wanted(_message.Message):
    __slots__ = ("path", "seen")
    PATH_FIELD_NUMBER: _ClassVar[int]
    SEEN_FIELD_NUMBER: _ClassVar[int]
    path: str
    seen: _types_pb2.Stat
    def __init__(self, path: _Optional[str] = ..., seen: _Optional[_Union[_types_pb2.Stat, _Mapping]] = ...) -> None: ...

class ReadRequest(_message.Message):
    __slots__ = ("workspace", "file", "handle", "offset", "length", "from_end", "version", "selection", "peek", "loan_ticket")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    FROM_END_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    PEEK_FIELD_NUMBER: _ClassVar[int]
    LOAN_TICKET_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    file: Wanted
    handle: str
    offset: int
    length: int
    from_end: bool
    version: str
    selection: Selection
    peek: bool
    loan_ticket: bytes
    def __init__(self, workspace: _Optional[str] = ..., file: _Optional[_Union[Wanted, _Mapping]] = ..., handle: _Optional[str] = ..., offset: _Optional[int] = ..., length: _Optional[int] = ..., from_end: bool = ..., version: _Optional[str] = ..., selection: _Optional[_Union[Selection, _Mapping]] = ..., peek: bool = ..., loan_ticket: _Optional[bytes] = ...) -> None: ...

class Selection(_message.Message):
    __slots__ = ("columns", "conditions", "limit")
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    CONDITIONS_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedScalarFieldContainer[str]
    conditions: _containers.RepeatedCompositeFieldContainer[Condition]
    limit: int
    def __init__(self, columns: _Optional[_Iterable[str]] = ..., conditions: _Optional[_Iterable[_Union[Condition, _Mapping]]] = ..., limit: _Optional[int] = ...) -> None: ...

class Condition(_message.Message):
    __slots__ = ("column", "test", "values")
    class Test(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        TEST_UNSPECIFIED: _ClassVar[Condition.Test]
        TEST_EQUAL: _ClassVar[Condition.Test]
        TEST_UNEQUAL: _ClassVar[Condition.Test]
        TEST_LESS: _ClassVar[Condition.Test]
        TEST_AT_MOST: _ClassVar[Condition.Test]
        TEST_GREATER: _ClassVar[Condition.Test]
        TEST_AT_LEAST: _ClassVar[Condition.Test]
        TEST_NULL: _ClassVar[Condition.Test]
        TEST_NOT_NULL: _ClassVar[Condition.Test]
    TEST_UNSPECIFIED: Condition.Test
    TEST_EQUAL: Condition.Test
    TEST_UNEQUAL: Condition.Test
    TEST_LESS: Condition.Test
    TEST_AT_MOST: Condition.Test
    TEST_GREATER: Condition.Test
    TEST_AT_LEAST: Condition.Test
    TEST_NULL: Condition.Test
    TEST_NOT_NULL: Condition.Test
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    TEST_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    column: str
    test: Condition.Test
    values: _containers.RepeatedCompositeFieldContainer[Operand]
    def __init__(self, column: _Optional[str] = ..., test: _Optional[_Union[Condition.Test, str]] = ..., values: _Optional[_Iterable[_Union[Operand, _Mapping]]] = ...) -> None: ...

class Operand(_message.Message):
    __slots__ = ("integer", "text")
    INTEGER_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    integer: int
    text: str
    def __init__(self, integer: _Optional[int] = ..., text: _Optional[str] = ...) -> None: ...

class ReadResponse(_message.Message):
    __slots__ = ("stat", "data")
    STAT_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    stat: _types_pb2.Stat
    data: bytes
    def __init__(self, stat: _Optional[_Union[_types_pb2.Stat, _Mapping]] = ..., data: _Optional[bytes] = ...) -> None: ...

class ReadManyRequest(_message.Message):
    __slots__ = ("workspace", "files", "needles", "row_needles")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    NEEDLES_FIELD_NUMBER: _ClassVar[int]
    ROW_NEEDLES_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    files: _containers.RepeatedCompositeFieldContainer[Wanted]
    needles: _containers.RepeatedScalarFieldContainer[bytes]
    row_needles: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, workspace: _Optional[str] = ..., files: _Optional[_Iterable[_Union[Wanted, _Mapping]]] = ..., needles: _Optional[_Iterable[bytes]] = ..., row_needles: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Part(_message.Message):
    __slots__ = ("stat", "data", "failure", "last")
    STAT_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    stat: _types_pb2.Stat
    data: bytes
    failure: _types_pb2.Failure
    last: bool
    def __init__(self, stat: _Optional[_Union[_types_pb2.Stat, _Mapping]] = ..., data: _Optional[bytes] = ..., failure: _Optional[_Union[_types_pb2.Failure, _Mapping]] = ..., last: bool = ...) -> None: ...

class ReadManyResponse(_message.Message):
    __slots__ = ("parts",)
    PARTS_FIELD_NUMBER: _ClassVar[int]
    parts: _containers.RepeatedCompositeFieldContainer[Part]
    def __init__(self, parts: _Optional[_Iterable[_Union[Part, _Mapping]]] = ...) -> None: ...

class WriteHeader(_message.Message):
    __slots__ = ("workspace", "path", "handle", "append", "offset", "exclusive", "expected_version", "mode", "umask", "modify_time", "request_id", "incidental", "write_time")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    APPEND_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    EXCLUSIVE_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_VERSION_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    UMASK_FIELD_NUMBER: _ClassVar[int]
    MODIFY_TIME_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    INCIDENTAL_FIELD_NUMBER: _ClassVar[int]
    WRITE_TIME_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    path: str
    handle: str
    append: bool
    offset: int
    exclusive: bool
    expected_version: str
    mode: int
    umask: int
    modify_time: _timestamp_pb2.Timestamp
    request_id: str
    incidental: bool
    write_time: _timestamp_pb2.Timestamp
    def __init__(self, workspace: _Optional[str] = ..., path: _Optional[str] = ..., handle: _Optional[str] = ..., append: bool = ..., offset: _Optional[int] = ..., exclusive: bool = ..., expected_version: _Optional[str] = ..., mode: _Optional[int] = ..., umask: _Optional[int] = ..., modify_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., request_id: _Optional[str] = ..., incidental: bool = ..., write_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class WriteRequest(_message.Message):
    __slots__ = ("header", "data", "finish", "close")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    FINISH_FIELD_NUMBER: _ClassVar[int]
    CLOSE_FIELD_NUMBER: _ClassVar[int]
    header: WriteHeader
    data: bytes
    finish: bool
    close: bool
    def __init__(self, header: _Optional[_Union[WriteHeader, _Mapping]] = ..., data: _Optional[bytes] = ..., finish: bool = ..., close: bool = ...) -> None: ...

class WriteResponse(_message.Message):
    __slots__ = ("stat",)
    STAT_FIELD_NUMBER: _ClassVar[int]
    stat: _types_pb2.Stat
    def __init__(self, stat: _Optional[_Union[_types_pb2.Stat, _Mapping]] = ...) -> None: ...

class Operation(_message.Message):
    __slots__ = ("write", "open", "close", "mkdir", "delete", "rename", "copy", "symlink", "link", "set_attributes", "set_metadata", "may_fail", "describe", "seen")
    WRITE_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    CLOSE_FIELD_NUMBER: _ClassVar[int]
    MKDIR_FIELD_NUMBER: _ClassVar[int]
    DELETE_FIELD_NUMBER: _ClassVar[int]
    RENAME_FIELD_NUMBER: _ClassVar[int]
    COPY_FIELD_NUMBER: _ClassVar[int]
    SYMLINK_FIELD_NUMBER: _ClassVar[int]
    LINK_FIELD_NUMBER: _ClassVar[int]
    SET_ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    SET_METADATA_FIELD_NUMBER: _ClassVar[int]
    MAY_FAIL_FIELD_NUMBER: _ClassVar[int]
    DESCRIBE_FIELD_NUMBER: _ClassVar[int]
    SEEN_FIELD_NUMBER: _ClassVar[int]
    write: WriteRequest
    open: OpenRequest
    close: CloseRequest
    mkdir: MkdirRequest
    delete: DeleteRequest
    rename: RenameRequest
    copy: CopyRequest
    symlink: SymlinkRequest
    link: LinkRequest
    set_attributes: SetAttributesRequest
    set_metadata: SetMetadataRequest
    may_fail: bool
    describe: bool
    seen: _types_pb2.Stat
    def __init__(self, write: _Optional[_Union[WriteRequest, _Mapping]] = ..., open: _Optional[_Union[OpenRequest, _Mapping]] = ..., close: _Optional[_Union[CloseRequest, _Mapping]] = ..., mkdir: _Optional[_Union[MkdirRequest, _Mapping]] = ..., delete: _Optional[_Union[DeleteRequest, _Mapping]] = ..., rename: _Optional[_Union[RenameRequest, _Mapping]] = ..., copy: _Optional[_Union[CopyRequest, _Mapping]] = ..., symlink: _Optional[_Union[SymlinkRequest, _Mapping]] = ..., link: _Optional[_Union[LinkRequest, _Mapping]] = ..., set_attributes: _Optional[_Union[SetAttributesRequest, _Mapping]] = ..., set_metadata: _Optional[_Union[SetMetadataRequest, _Mapping]] = ..., may_fail: bool = ..., describe: bool = ..., seen: _Optional[_Union[_types_pb2.Stat, _Mapping]] = ...) -> None: ...

class OperationResult(_message.Message):
    __slots__ = ("index", "failure", "stat", "handle", "path")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    STAT_FIELD_NUMBER: _ClassVar[int]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    index: int
    failure: _types_pb2.Failure
    stat: _types_pb2.Stat
    handle: str
    path: str
    def __init__(self, index: _Optional[int] = ..., failure: _Optional[_Union[_types_pb2.Failure, _Mapping]] = ..., stat: _Optional[_Union[_types_pb2.Stat, _Mapping]] = ..., handle: _Optional[str] = ..., path: _Optional[str] = ...) -> None: ...

class ApplyRequest(_message.Message):
    __slots__ = ("workspace", "operations", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    OPERATIONS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    operations: _containers.RepeatedCompositeFieldContainer[Operation]
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., operations: _Optional[_Iterable[_Union[Operation, _Mapping]]] = ..., request_id: _Optional[str] = ...) -> None: ...

class ApplyResponse(_message.Message):
    __slots__ = ("results", "room")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    ROOM_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[OperationResult]
    room: int
    def __init__(self, results: _Optional[_Iterable[_Union[OperationResult, _Mapping]]] = ..., room: _Optional[int] = ...) -> None: ...

class OpenRequest(_message.Message):
    __slots__ = ("workspace", "path", "truncate", "exclusive", "umask", "request_id", "existing", "mode")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    TRUNCATE_FIELD_NUMBER: _ClassVar[int]
    EXCLUSIVE_FIELD_NUMBER: _ClassVar[int]
    UMASK_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    EXISTING_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    path: str
    truncate: bool
    exclusive: bool
    umask: int
    request_id: str
    existing: bool
    mode: int
    def __init__(self, workspace: _Optional[str] = ..., path: _Optional[str] = ..., truncate: bool = ..., exclusive: bool = ..., umask: _Optional[int] = ..., request_id: _Optional[str] = ..., existing: bool = ..., mode: _Optional[int] = ...) -> None: ...

class OpenResponse(_message.Message):
    __slots__ = ("handle", "stat", "lease")
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    STAT_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    handle: str
    stat: _types_pb2.Stat
    lease: _duration_pb2.Duration
    def __init__(self, handle: _Optional[str] = ..., stat: _Optional[_Union[_types_pb2.Stat, _Mapping]] = ..., lease: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class HoldRequest(_message.Message):
    __slots__ = ("workspace", "path")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    path: str
    def __init__(self, workspace: _Optional[str] = ..., path: _Optional[str] = ...) -> None: ...

class HoldResponse(_message.Message):
    __slots__ = ("handle", "stat")
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    STAT_FIELD_NUMBER: _ClassVar[int]
    handle: str
    stat: _types_pb2.Stat
    def __init__(self, handle: _Optional[str] = ..., stat: _Optional[_Union[_types_pb2.Stat, _Mapping]] = ...) -> None: ...

class RenewRequest(_message.Message):
    __slots__ = ("workspace", "handle")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    handle: str
    def __init__(self, workspace: _Optional[str] = ..., handle: _Optional[str] = ...) -> None: ...

class RenewResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CloseRequest(_message.Message):
    __slots__ = ("workspace", "handle")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    handle: str
    def __init__(self, workspace: _Optional[str] = ..., handle: _Optional[str] = ...) -> None: ...

class CloseResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class FlushRequest(_message.Message):
    __slots__ = ("workspace",)
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    def __init__(self, workspace: _Optional[str] = ...) -> None: ...

class FlushResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class MkdirRequest(_message.Message):
    __slots__ = ("workspace", "path", "mode", "parents", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    PARENTS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    path: str
    mode: int
    parents: bool
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., path: _Optional[str] = ..., mode: _Optional[int] = ..., parents: bool = ..., request_id: _Optional[str] = ...) -> None: ...

class MkdirResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DeleteRequest(_message.Message):
    __slots__ = ("workspace", "path", "recursive", "request_id", "expected_version")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    RECURSIVE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_VERSION_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    path: str
    recursive: bool
    request_id: str
    expected_version: str
    def __init__(self, workspace: _Optional[str] = ..., path: _Optional[str] = ..., recursive: bool = ..., request_id: _Optional[str] = ..., expected_version: _Optional[str] = ...) -> None: ...

class DeleteResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RenameRequest(_message.Message):
    __slots__ = ("workspace", "from_path", "to_path", "request_id", "exclusive")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    FROM_PATH_FIELD_NUMBER: _ClassVar[int]
    TO_PATH_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    EXCLUSIVE_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    from_path: str
    to_path: str
    request_id: str
    exclusive: bool
    def __init__(self, workspace: _Optional[str] = ..., from_path: _Optional[str] = ..., to_path: _Optional[str] = ..., request_id: _Optional[str] = ..., exclusive: bool = ...) -> None: ...

class RenameResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CopyRequest(_message.Message):
    __slots__ = ("workspace", "from_path", "to_path", "mode", "umask", "modify_time", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    FROM_PATH_FIELD_NUMBER: _ClassVar[int]
    TO_PATH_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    UMASK_FIELD_NUMBER: _ClassVar[int]
    MODIFY_TIME_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    from_path: str
    to_path: str
    mode: int
    umask: int
    modify_time: _timestamp_pb2.Timestamp
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., from_path: _Optional[str] = ..., to_path: _Optional[str] = ..., mode: _Optional[int] = ..., umask: _Optional[int] = ..., modify_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., request_id: _Optional[str] = ...) -> None: ...

class CopyResponse(_message.Message):
    __slots__ = ("stat",)
    STAT_FIELD_NUMBER: _ClassVar[int]
    stat: _types_pb2.Stat
    def __init__(self, stat: _Optional[_Union[_types_pb2.Stat, _Mapping]] = ...) -> None: ...

class SymlinkRequest(_message.Message):
    __slots__ = ("workspace", "path", "target", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    path: str
    target: str
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., path: _Optional[str] = ..., target: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class SymlinkResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class LinkRequest(_message.Message):
    __slots__ = ("workspace", "from_path", "to_path", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    FROM_PATH_FIELD_NUMBER: _ClassVar[int]
    TO_PATH_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    from_path: str
    to_path: str
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., from_path: _Optional[str] = ..., to_path: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class LinkResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SetAttributesRequest(_message.Message):
    __slots__ = ("workspace", "path", "no_follow", "handle", "mode", "modify_time", "size", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    NO_FOLLOW_FIELD_NUMBER: _ClassVar[int]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    MODIFY_TIME_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    path: str
    no_follow: bool
    handle: str
    mode: int
    modify_time: _timestamp_pb2.Timestamp
    size: int
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., path: _Optional[str] = ..., no_follow: bool = ..., handle: _Optional[str] = ..., mode: _Optional[int] = ..., modify_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., size: _Optional[int] = ..., request_id: _Optional[str] = ...) -> None: ...

class SetAttributesResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetMetadataRequest(_message.Message):
    __slots__ = ("workspace", "path")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    path: str
    def __init__(self, workspace: _Optional[str] = ..., path: _Optional[str] = ...) -> None: ...

class GetMetadataResponse(_message.Message):
    __slots__ = ("metadata",)
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    METADATA_FIELD_NUMBER: _ClassVar[int]
    metadata: _containers.ScalarMap[str, str]
    def __init__(self, metadata: _Optional[_Mapping[str, str]] = ...) -> None: ...

class SetMetadataRequest(_message.Message):
    __slots__ = ("workspace", "path", "set", "remove", "request_id")
    class SetEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    SET_FIELD_NUMBER: _ClassVar[int]
    REMOVE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    path: str
    set: _containers.ScalarMap[str, str]
    remove: _containers.RepeatedScalarFieldContainer[str]
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., path: _Optional[str] = ..., set: _Optional[_Mapping[str, str]] = ..., remove: _Optional[_Iterable[str]] = ..., request_id: _Optional[str] = ...) -> None: ...

class SetMetadataResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class PresignRequest(_message.Message):
    __slots__ = ("workspace", "path", "write", "lifetime")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    WRITE_FIELD_NUMBER: _ClassVar[int]
    LIFETIME_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    path: str
    write: bool
    lifetime: _duration_pb2.Duration
    def __init__(self, workspace: _Optional[str] = ..., path: _Optional[str] = ..., write: bool = ..., lifetime: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class PresignResponse(_message.Message):
    __slots__ = ("url",)
    URL_FIELD_NUMBER: _ClassVar[int]
    url: str
    def __init__(self, url: _Optional[str] = ...) -> None: ...
