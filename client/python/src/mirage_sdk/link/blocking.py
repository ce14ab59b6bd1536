"""What the blocking client needs of threads and of gRPC."""

import errno
import io
import os
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, Protocol, TypeVar, cast, runtime_checkable

import grpc

from mirage_sdk.link.replicas import Replica, Replicas
from mirage_sdk.link.routing import Router
from mirage_sdk.link.settings import MAX_CHUNK, Metadata

Q = TypeVar("Q")
R = TypeVar("R")

Event = threading.Event
sleep = time.sleep


@runtime_checkable
class Readable(Protocol):
    """A file that is open in binary mode."""

    def read(self, size: int, /) -> bytes: ...


Whole = str | bytes | bytearray | memoryview
Data = Whole | Readable | Iterable[bytes]


def pieces(data: Whole) -> Iterator[bytes]:
    """The bytes, or the text as UTF-8, in pieces that fit a message."""
    view = memoryview(data.encode() if isinstance(data, str) else data)
    view = view.cast("B") if view.nbytes else view
    for start in range(0, view.nbytes, MAX_CHUNK):
        yield bytes(view[start : start + MAX_CHUNK])


def _waits(file: object) -> bool:
    """Whether a read of it waits for bytes, as it does unless its descriptor says otherwise."""
    if not isinstance(file, io.BufferedReader | io.BufferedRandom):
        return True
    return not isinstance(file.raw, io.FileIO) or os.get_blocking(file.raw.fileno())


def chunks(data: Data) -> Iterator[bytes]:
    """Any source of bytes, in pieces that fit a message."""
    if isinstance(data, Whole):
        yield from pieces(data)
    elif isinstance(data, Readable):
        # A pipe's `read` would wait until it has all that was asked for. But where a file does not
        # wait, `read1` gives the same for "nothing yet" as for the end.
        read = getattr(data, "read1", data.read) if _waits(data) else data.read
        while chunk := read(MAX_CHUNK):
            yield from pieces(chunk)
        if chunk is None:
            raise BlockingIOError(errno.EAGAIN, "the input is non-blocking, and has no bytes yet")
    else:
        for chunk in data:
            yield from pieces(chunk)


def offload(work: Callable[[], R]) -> R:
    """Does work that blocks."""
    return work()


def _open_channel(replica: Replica) -> grpc.Channel:
    target = replica.target
    if target.tls:
        return grpc.secure_channel(replica.address, target.tls, target.options)
    return grpc.insecure_channel(replica.address, target.options)


class Channels:
    """A plane's connections, under both of the names that the asynchronous client has."""

    def __init__(self, replicas: Replicas) -> None:
        self._router = Router(replicas, _open_channel)
        self.plain = self.threaded = cast(grpc.Channel, self._router)

    def close(self) -> None:
        for channel in self._router.detach():
            channel.close()


class Upload(Generic[Q, R]):
    """A call whose requests are handed over one at a time."""

    def __init__(self, method: "grpc.StreamUnaryMultiCallable[Q, R]", metadata: Metadata) -> None:
        requests: queue.SimpleQueue[Q | None] = queue.SimpleQueue()
        room = threading.Semaphore(2)

        def take() -> Iterator[Q]:
            while (request := requests.get()) is not None:
                room.release()
                yield request

        def wake(_: object) -> None:
            requests.put(None)
            room.release()

        self._requests, self._room = requests, room
        self._call = method.future(take(), metadata=metadata)
        self._call.add_done_callback(wake)

    def send(self, request: Q) -> None:
        """Waits while the server is behind, and raises if it has refused the call."""
        if not self._call.done():
            self._room.acquire()
        if self._call.done():
            self._call.result()
        self._requests.put(request)

    def finish(self) -> R:
        self._requests.put(None)
        return self._call.result()

    def cancel(self) -> None:
        self._call.cancel()


class Conversation(Generic[Q, R]):
    """A call that sends its requests by itself while its replies are read."""

    def __init__(
        self,
        method: "grpc.StreamStreamMultiCallable[Q, R]",
        requests: Iterator[Q],
        metadata: Metadata,
    ) -> None:
        self._call = method(requests, metadata=metadata)
        self._is_cancelled = False

    def receive(self) -> R | None:
        """The next reply, or `None` at the end and once the call is cancelled."""
        try:
            return next(self._call, None)
        except grpc.RpcError:
            if self._is_cancelled:
                return None
            raise

    def cancel(self) -> None:
        self._is_cancelled = True
        self._call.cancel()
