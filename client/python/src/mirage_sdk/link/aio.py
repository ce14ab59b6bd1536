"""What the asynchronous client needs of asyncio and of gRPC.

Calls that stream their requests use the blocking API in threads. When a write meets a call that the
server has just ended, grpc.aio replaces the server's status with INTERNAL and drops the last
replies, so `head` would lose its exit code and a refused upload its reason.
"""

import asyncio
import contextlib
import queue
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar, cast

import grpc

from mirage_sdk.link import blocking
from mirage_sdk.link.replicas import Replica, Replicas
from mirage_sdk.link.routing import Router
from mirage_sdk.link.settings import Metadata

Q = TypeVar("Q")
R = TypeVar("R")

Event = asyncio.Event
sleep = asyncio.sleep

Data = blocking.Data | AsyncIterable[bytes]


async def chunks(data: Data) -> AsyncIterator[bytes]:
    """Any source of bytes, in pieces that fit a message. One that may block is read in a thread."""
    if isinstance(data, blocking.Whole):
        for piece in blocking.pieces(data):
            yield piece
    elif isinstance(data, AsyncIterable):
        async for chunk in data:
            for piece in blocking.pieces(chunk):
                yield piece
    else:
        source = blocking.chunks(data)
        while piece := await asyncio.to_thread(next, source, b""):
            yield piece


async def offload(work: Callable[[], R]) -> R:
    """Does work that blocks."""
    return await asyncio.to_thread(work)


def _open_channel(replica: Replica) -> grpc.aio.Channel:
    target = replica.target
    if target.tls:
        return grpc.aio.secure_channel(replica.address, target.tls, target.options)
    return grpc.aio.insecure_channel(replica.address, target.options)


class Channels:
    """A plane's connections: `plain` for calls with one request, and `threaded` for the others."""

    def __init__(self, replicas: Replicas) -> None:
        self._blocking = blocking.Channels(replicas)
        self._router = Router(replicas, _open_channel)
        self.threaded = self._blocking.threaded
        self.plain = cast(grpc.aio.Channel, self._router)

    async def close(self) -> None:
        self._blocking.close()
        for channel in self._router.detach():
            await channel.close()


class _Threaded:
    """A blocking call with a thread of its own, so that no number of them starves a shared pool."""

    def __init__(self, cancel: Callable[[], None]) -> None:
        self._thread, self._cancel = ThreadPoolExecutor(1, "mirage"), cancel

    async def _run(self, work: Callable[[], R]) -> R:
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        except asyncio.CancelledError:
            self.cancel()
            raise

    def cancel(self) -> None:
        self._cancel()


class Upload(_Threaded, Generic[Q, R]):
    """A call whose requests are handed over one at a time."""

    def __init__(self, method: "grpc.StreamUnaryMultiCallable[Q, R]", metadata: Metadata) -> None:
        self._call = blocking.Upload(method, metadata)
        super().__init__(self._call.cancel)

    async def send(self, request: Q) -> None:
        await self._run(lambda: self._call.send(request))

    async def finish(self) -> R:
        return await self._run(self._call.finish)


class Conversation(_Threaded, Generic[Q, R]):
    """A call that sends its requests by itself while its replies are read."""

    def __init__(
        self,
        method: "grpc.StreamStreamMultiCallable[Q, R]",
        requests: AsyncIterator[Q],
        metadata: Metadata,
    ) -> None:
        loop = asyncio.get_running_loop()
        ready: queue.SimpleQueue[Q | None] = queue.SimpleQueue()
        taken = asyncio.Event()

        async def give() -> None:
            async for request in requests:
                taken.clear()
                ready.put(request)
                await taken.wait()
            ready.put(None)

        def take() -> Iterator[Q]:
            while (request := ready.get()) is not None:
                # The loop may have been closed under a call that nobody ended.
                with contextlib.suppress(RuntimeError):
                    loop.call_soon_threadsafe(taken.set)
                yield request

        def cancel() -> None:
            # The call goes first, or the server would see a clean end of its input.
            call.cancel()
            ready.put(None)
            giving.cancel()

        giving = loop.create_task(give())
        self._call = call = blocking.Conversation(method, take(), metadata)
        super().__init__(cancel)

    async def receive(self) -> R | None:
        return await self._run(self._call.receive)
