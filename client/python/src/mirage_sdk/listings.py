"""What a workspace's shell has: its commands, added views and sessions."""

from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Literal

from typing_extensions import Self

from mirage_sdk.enums import to_word
from mirage_sdk.v1 import exec_pb2, extensions_pb2, sessions_pb2


@dataclass(frozen=True)
class CommandInfo:
    """A command that scripts can run."""

    name: str
    summary: str
    cost: Literal["cheap", "partial", "expensive", "network"]
    """How much it asks of a source."""
    custom: bool
    """The operator has added it."""
    gets_copies: bool
    """It gets copies of files, and does not see the workspace itself."""

    @classmethod
    def _of(cls, message: exec_pb2.Command) -> Self:
        cost = to_word(exec_pb2.Cost, message.cost)
        return cls(message.name, message.summary, cost, message.custom, message.gets_copies)


@dataclass(frozen=True)
class ViewInfo:
    """A view that the operator has added, for `FILE.EXTENSION@NAME`."""

    extension: str
    name: str
    description: str
    writable: bool

    @classmethod
    def _of(cls, message: extensions_pb2.CustomView) -> Self:
        return cls(message.extension, message.name, message.description, message.writable)


@dataclass(frozen=True)
class SessionInfo:
    """A shell's directory, variables, functions and options."""

    name: str
    size: int
    updated: datetime

    @classmethod
    def _of(cls, message: sessions_pb2.Session) -> Self:
        return cls(message.name, message.size, message.update_time.ToDatetime(timezone.utc))
