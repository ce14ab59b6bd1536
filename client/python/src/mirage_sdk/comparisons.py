"""The changed rows of a table, and the changed text of a document."""

from dataclasses import dataclass
from typing import Literal

from typing_extensions import Self

from mirage_sdk.enums import to_word
from mirage_sdk.v1 import render_pb2 as pb


@dataclass(frozen=True)
class TableColumn:
    """A column of either table."""

    name: str
    change: Literal["kept", "added", "removed"]
    sample: list[str]
    """Its first values, if it is added or removed."""


@dataclass(frozen=True)
class TableRow:
    """A row that differs. Each side that has it gives its values by their columns' names."""

    number: int
    """From 1 below the header: in the new table, unless it is removed."""
    before: dict[str, str] | None
    after: dict[str, str] | None


@dataclass(frozen=True)
class TableDiff:
    """How two tables differ. A row is changed only if it differs in a column that both have."""

    columns: list[TableColumn]
    key: str | None
    """The column by which rows are matched. Without one, they are matched by their order."""
    rows: list[TableRow]
    """Up to 1,000 of the rows that differ. The counts cover all."""
    added: int
    removed: int
    changed: int
    rows_reordered: bool
    columns_reordered: bool

    @classmethod
    def _of(cls, message: pb.TableDiff) -> Self:
        columns = [
            TableColumn(it.name, to_word(pb.ColumnChange, it.change), list(it.sample))
            for it in message.columns
        ]

        def side(cells: pb.TableCells, lacking: str) -> dict[str, str]:
            pairs = zip(columns, cells.values, strict=True)
            return {column.name: value for column, value in pairs if column.change != lacking}

        rows = []
        for row in message.rows:
            before = side(row.before, "added") if row.HasField("before") else None
            after = side(row.after, "removed") if row.HasField("after") else None
            rows.append(TableRow(row.number, before, after))
        return cls(
            columns,
            message.key if message.HasField("key") else None,
            rows,
            message.added,
            message.removed,
            message.changed,
            message.rows_reordered,
            message.columns_reordered,
        )


@dataclass(frozen=True)
class ContentDiff:
    """How a table or a document has changed. One of the first three fields is set."""

    table: TableDiff | None
    hunks: str | None
    """For a document: the hunks of a unified diff of its text."""
    skipped: str | None
    """Why the two sides were not compared, as when one is too large."""
    notes: list[str]
    """What the views have left out or guessed."""

    @classmethod
    def _of(cls, message: pb.CompareResponse) -> Self:
        table = TableDiff._of(message.table) if message.HasField("table") else None
        hunks = message.hunks if message.HasField("hunks") else None
        return cls(table, hunks, message.skipped or None, list(message.notes))
