from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ColumnChange(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    COLUMN_CHANGE_UNSPECIFIED: _ClassVar[ColumnChange]
    COLUMN_CHANGE_KEPT: _ClassVar[ColumnChange]
    COLUMN_CHANGE_ADDED: _ClassVar[ColumnChange]
    COLUMN_CHANGE_REMOVED: _ClassVar[ColumnChange]
COLUMN_CHANGE_UNSPECIFIED: ColumnChange
COLUMN_CHANGE_KEPT: ColumnChange
COLUMN_CHANGE_ADDED: ColumnChange
COLUMN_CHANGE_REMOVED: ColumnChange

class RenderRequest(_message.Message):
    __slots__ = ("workspace", "path")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    path: str
    def __init__(self, workspace: _Optional[str] = ..., path: _Optional[str] = ...) -> None: ...

class RenderResponse(_message.Message):
    __slots__ = ("data", "notes")
    DATA_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    notes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, data: _Optional[bytes] = ..., notes: _Optional[_Iterable[str]] = ...) -> None: ...

class WriteViewRequest(_message.Message):
    __slots__ = ("workspace", "path", "made_from", "data", "finish")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    MADE_FROM_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    FINISH_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    path: str
    made_from: str
    data: bytes
    finish: bool
    def __init__(self, workspace: _Optional[str] = ..., path: _Optional[str] = ..., made_from: _Optional[str] = ..., data: _Optional[bytes] = ..., finish: bool = ...) -> None: ...

class WriteViewResponse(_message.Message):
    __slots__ = ("version",)
    VERSION_FIELD_NUMBER: _ClassVar[int]
    version: str
    def __init__(self, version: _Optional[str] = ...) -> None: ...

class CompareRequest(_message.Message):
    __slots__ = ("workspace", "path", "old_path", "against")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    OLD_PATH_FIELD_NUMBER: _ClassVar[int]
    AGAINST_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    path: str
    old_path: str
    against: str
    def __init__(self, workspace: _Optional[str] = ..., path: _Optional[str] = ..., old_path: _Optional[str] = ..., against: _Optional[str] = ...) -> None: ...

class TableColumn(_message.Message):
    __slots__ = ("name", "change", "sample")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CHANGE_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    name: str
    change: ColumnChange
    sample: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., change: _Optional[_Union[ColumnChange, str]] = ..., sample: _Optional[_Iterable[str]] = ...) -> None: ...

class TableCells(_message.Message):
    __slots__ = ("values",)
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, values: _Optional[_Iterable[str]] = ...) -> None: ...

class TableRow(_message.Message):
    __slots__ = ("number", "before", "after")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    number: int
    before: TableCells
    after: TableCells
    def __init__(self, number: _Optional[int] = ..., before: _Optional[_Union[TableCells, _Mapping]] = ..., after: _Optional[_Union[TableCells, _Mapping]] = ...) -> None: ...

class TableDiff(_message.Message):
    __slots__ = ("columns", "key", "rows", "added", "removed", "changed", "rows_reordered", "columns_reordered")
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    ADDED_FIELD_NUMBER: _ClassVar[int]
    REMOVED_FIELD_NUMBER: _ClassVar[int]
    CHANGED_FIELD_NUMBER: _ClassVar[int]
    ROWS_REORDERED_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_REORDERED_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedCompositeFieldContainer[TableColumn]
    key: str
    rows: _containers.RepeatedCompositeFieldContainer[TableRow]
    added: int
    removed: int
    changed: int
    rows_reordered: bool
    columns_reordered: bool
    def __init__(self, columns: _Optional[_Iterable[_Union[TableColumn, _Mapping]]] = ..., key: _Optional[str] = ..., rows: _Optional[_Iterable[_Union[TableRow, _Mapping]]] = ..., added: _Optional[int] = ..., removed: _Optional[int] = ..., changed: _Optional[int] = ..., rows_reordered: bool = ..., columns_reordered: bool = ...) -> None: ...

class CompareResponse(_message.Message):
    __slots__ = ("table", "hunks", "skipped", "notes")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    HUNKS_FIELD_NUMBER: _ClassVar[int]
    SKIPPED_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    table: TableDiff
    hunks: str
    skipped: str
    notes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, table: _Optional[_Union[TableDiff, _Mapping]] = ..., hunks: _Optional[str] = ..., skipped: _Optional[str] = ..., notes: _Optional[_Iterable[str]] = ...) -> None: ...
