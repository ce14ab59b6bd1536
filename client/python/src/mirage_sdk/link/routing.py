"""Lets the generated stubs, which take one channel, reach any of a plane's replicas.

A stub is built on a `Router`. Its methods then only describe calls, and `route` turns one into
gRPC's own method on the replica that is next to be tried.
"""

import functools
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from mirage_sdk.link.replicas import Replica, Replicas
from mirage_sdk.link.retry import Attempts

C = TypeVar("C")
M = TypeVar("M")


class Router(Generic[C]):
    """Stands in for a channel, and opens one to each replica at its first use."""

    def __init__(self, replicas: Replicas, open_channel: Callable[[Replica], C]) -> None:
        self.replicas = replicas
        self._open_channel = open_channel
        self._channels: dict[Replica, C] = {}
        self._lock = threading.Lock()
        self._is_closed = False
        self.unary_unary = functools.partial(self._describe, "unary_unary")
        self.unary_stream = functools.partial(self._describe, "unary_stream")
        self.stream_unary = functools.partial(self._describe, "stream_unary")
        self.stream_stream = functools.partial(self._describe, "stream_stream")

    def _describe(self, kind: str, name: str, **options: Any) -> "_Method":
        return _Method(self, kind, name, options)

    def channel(self, replica: Replica) -> C:
        with self._lock:
            if self._is_closed:
                raise ValueError("the client is closed")
            if replica not in self._channels:
                self._channels[replica] = self._open_channel(replica)
            return self._channels[replica]

    def detach(self) -> list[C]:
        """Opens no more channels, and gives those that the caller must close."""
        with self._lock:
            self._is_closed = True
            return list(self._channels.values())


@dataclass(frozen=True)
class _Method:
    router: Router[Any]
    kind: str
    name: str
    options: dict[str, Any]


def route(method: M, workspace: str, attempts: Attempts) -> M:
    """A stub's method, on the replica for this attempt. With no `workspace`, any replica will do."""
    described = cast(_Method, method)
    is_script = described.name.startswith("/mirage.v1.ExecService/")
    key = workspace if workspace and not is_script else uuid.uuid4().hex
    replica = attempts.choose(described.router.replicas, key)
    make = getattr(described.router.channel(replica), described.kind)
    return cast(M, make(described.name, **described.options))
