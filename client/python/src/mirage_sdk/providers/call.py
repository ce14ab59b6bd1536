"""One run of a command, as its function sees it."""

import errno
import io
import os
import queue
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TextIO

import grpc

from mirage_sdk.link.settings import MAX_CHUNK
from mirage_sdk.providers.scratch import Scratch
from mirage_sdk.v1 import command_provider_pb2 as pb


class Stopped(BaseException):
    """Raised by a call's streams once its script has stopped or its time is up."""


@dataclass(frozen=True)
class Call:
    """The streams are UTF-8 text, and each has its bytes as `.buffer`."""

    args: list[str]
    """Without the command's name. A path of the workspace has become the path of its copy."""
    root: Path
    """The copy of the workspace's root. What changes below it comes back as staged writes."""
    cwd: Path
    """The copy of the script's directory. Calls share a process, so it is not the current one."""
    stdin: TextIO
    stdout: TextIO
    stderr: TextIO
    tenant: str
    workspace: str
    stopped: threading.Event
    """Set when nobody waits for the result any more. Long work should look at it."""
    variables: dict[str, str] = field(default_factory=dict)
    """The script's exported variables. The script chooses them, so trust none."""

    def path(self, argument: str) -> Path:
        """The file that an argument names. One outside the copy is a `PermissionError`."""
        path = (self.cwd / argument).resolve()
        if not path.is_relative_to(self.root):
            raise PermissionError(errno.EACCES, "not a path that this command was given", argument)
        return path


class Outbox:
    """Hands replies from the function's thread to the call's, and holds the function back."""

    def __init__(self) -> None:
        self.stopped = threading.Event()
        self._replies: queue.SimpleQueue[pb.RunCommandResponse | None] = queue.SimpleQueue()
        self._room = threading.Semaphore(4)

    def put(self, reply: pb.RunCommandResponse) -> None:
        self._room.acquire()
        if self.stopped.is_set():
            self._room.release()
            raise Stopped
        self._replies.put(reply)

    def end(self) -> None:
        self._replies.put(None)

    def stop(self) -> None:
        self.stopped.set()
        self._room.release()

    def __iter__(self) -> Iterator[pb.RunCommandResponse]:
        while (reply := self._replies.get()) is not None:
            self._room.release()
            yield reply


class _Output(io.RawIOBase):
    def __init__(self, outbox: Outbox, stream: Literal["stdout", "stderr"]) -> None:
        self._outbox, self.name = outbox, stream

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        piece, reply = bytes(data[:MAX_CHUNK]), pb.RunCommandResponse()
        setattr(reply, self.name, piece)
        self._outbox.put(reply)
        return len(piece)


class _Input(io.RawIOBase):
    name = "stdin"

    def __init__(self, outbox: Outbox, requests: Iterator[pb.RunCommandRequest]) -> None:
        self._outbox, self._requests = outbox, requests
        self._has_asked, self._rest = False, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._has_asked:
            self._has_asked = True
            self._outbox.put(pb.RunCommandResponse(wants_stdin=True))
        while not self._rest:
            try:
                request = next(self._requests, None)
            except grpc.RpcError:
                raise Stopped from None
            if self._outbox.stopped.is_set():
                raise Stopped
            if request is None:
                return 0
            self._rest = memoryview(request.stdin)
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count


def make_call(
    start: pb.CommandStart,
    scratch: Scratch,
    requests: Iterator[pb.RunCommandRequest],
    outbox: Outbox,
) -> Call:
    def argument(it: pb.CommandArgument) -> str:
        return os.fsdecode(it.prefix + bytes(scratch.locate(it.path)) if it.path else it.text)

    def text(buffer: Any, *, by_line: bool = False) -> TextIO:
        return io.TextIOWrapper(buffer, "utf-8", "surrogateescape", "\n", by_line)

    return Call(
        [argument(it) for it in start.arguments],
        scratch.locate("/"),
        scratch.locate(start.cwd),
        text(io.BufferedReader(_Input(outbox, requests), 1 << 16)),
        text(io.BufferedWriter(_Output(outbox, "stdout"), 1 << 16)),
        text(io.BufferedWriter(_Output(outbox, "stderr")), by_line=True),
        start.tenant,
        start.workspace,
        outbox.stopped,
        scratch.variables(),
    )
