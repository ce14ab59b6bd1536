"""Writing a file bit by bit."""

from typing import Self

import grpc

from mirage_sdk.aio.calls import AsyncLink
from mirage_sdk.link.aio import Data, Upload, chunks, sleep
from mirage_sdk.link.retry import Attempts, to_error
from mirage_sdk.link.settings import MAX_CHUNK
from mirage_sdk.records import Stat
from mirage_sdk.v1 import files_pb2 as pb

# A write of up to this many bytes is kept, so that it can be sent again.
_REPEATABLE = 8 << 20


class AsyncWriter:
    """A write under way. The file changes only at `commit`, or when its block ends well."""

    def __init__(self, link: AsyncLink, header: pb.WriteHeader) -> None:
        self._link, self._header = link, header
        self._held = bytearray()
        self._upload: Upload[pb.WriteRequest, pb.WriteResponse] | None = None
        self._is_open, self._has_failed = True, False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, *_: object) -> None:
        if kind is None and (self._is_open or self._has_failed):
            await self.commit()
        self.discard()

    async def write(self, data: Data) -> None:
        """Adds bytes, or text as UTF-8. If this fails, the whole write is discarded."""
        self._check_open()
        try:
            async for chunk in chunks(data):
                self._held += chunk
                if len(self._held) > (MAX_CHUNK - 1 if self._upload else _REPEATABLE):
                    await self._send(finish=False)
                    self._held.clear()
        except BaseException as error:
            self._has_failed = True
            self.discard()
            if isinstance(error, grpc.RpcError):
                raise to_error(error, self._header.path) from None
            raise

    async def commit(self) -> Stat:
        """Applies the write."""
        self._check_open()
        attempts, is_whole = Attempts(repeatable=True, path=self._header.path), not self._upload
        try:
            while True:
                try:
                    upload = await self._send(finish=True)
                    return Stat._of(self._header.path, (await upload.finish()).stat)
                except grpc.RpcError as error:
                    if not is_whole:
                        raise to_error(error, self._header.path) from None
                    await sleep(attempts.pause(error))
                    self._upload = None
        finally:
            self.discard()

    def discard(self) -> None:
        """Leaves the file as it was, unless the write has been applied."""
        self._is_open = False
        self._held = bytearray()
        if self._upload:
            self._upload.cancel()

    def _check_open(self) -> None:
        if not self._is_open:
            state = "failed" if self._has_failed else "ended"
            raise ValueError(f"the write to {self._header.path} has {state}")

    async def _send(self, *, finish: bool) -> Upload[pb.WriteRequest, pb.WriteResponse]:
        header = None if self._upload else self._header
        upload = self._upload = self._upload or Upload(
            self._link.uploads.Write, self._link.metadata
        )
        starts = range(0, len(self._held) or 1, MAX_CHUNK)
        for start in starts:
            data = bytes(self._held[start : start + MAX_CHUNK])
            is_last = finish and start == starts[-1]
            await upload.send(pb.WriteRequest(header=header, data=data, finish=is_last))
            header = None
        return upload
