# Generated from aio/execution.py. Do not edit.
"""A running script."""

from collections.abc import Generator, Iterator

import grpc
from typing_extensions import Self

from mirage_sdk.blocking.calls import Link
from mirage_sdk.errors import named
from mirage_sdk.link.blocking import Conversation, Data, Event, chunks, sleep
from mirage_sdk.link.retry import Attempts, to_error
from mirage_sdk.link.routing import route
from mirage_sdk.records import Output, Result
from mirage_sdk.v1 import exec_pb2 as pb


class Execution:
    """Iterate over it for the script's output. Leaving its block stops the script."""

    exit_code: int | None
    """Set once all output has been read, unless the script was cancelled."""

    def __init__(self, link: Link, request: pb.ExecRequest, stdin: Data) -> None:
        self._link, self._request, self._stdin = link, request, stdin
        self.exit_code = None
        self._is_over = False
        self._stdin_error: Exception | None = None
        self._attempts = Attempts(repeatable=False)
        self._start()
        self._outputs = self._read()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    def __iter__(self) -> Iterator[Output]:
        return self._outputs

    def cancel(self) -> None:
        """Stops the script, and ends the iteration. What it has written so far stays staged."""
        self._is_over = True
        self._call.cancel()
        self._wanted.set()

    def wait(self) -> Result:
        """Reads the rest of the output into memory, and gives it with the exit code."""
        parts: dict[str, list[bytes]] = {"stdout": [], "stderr": []}
        for output in self:
            parts[output.stream].append(output.data)
        if self.exit_code is None:
            raise named("ECANCELED", "the script was cancelled")
        return Result(self.exit_code, b"".join(parts["stdout"]), b"".join(parts["stderr"]))

    def _start(self) -> None:
        self._wanted = Event()
        requests = self._requests(self._wanted)
        method = route(self._link.streamed_scripts.StreamExec, "", self._attempts)
        self._call = Conversation(method, requests, self._link.metadata)

    def _requests(self, wanted: Event) -> Iterator[pb.StreamExecRequest]:
        yield pb.StreamExecRequest(start=self._request)
        wanted.wait()
        if self._is_over or wanted is not self._wanted:
            return
        try:
            for chunk in chunks(self._stdin):
                yield pb.StreamExecRequest(stdin=chunk)
        except Exception as error:  # noqa: BLE001
            # The script must not take a broken input for a whole one.
            self._stdin_error = error
            yield pb.StreamExecRequest(stdin_lost=True)

    def _first(self) -> pb.StreamExecResponse | None:
        while not self._is_over:
            try:
                return self._call.receive()
            except grpc.RpcError as error:
                sleep(self._attempts.pause(error))
            if not self._is_over:
                refused, wanted = self._call, self._wanted
                self._start()
                refused.cancel()
                wanted.set()
        return None

    def _read(self) -> Generator[Output, None, None]:
        try:
            reply = self._first()
            while reply is not None and not self._is_over:
                if reply.HasField("exit_code"):
                    self.exit_code = reply.exit_code
                    break
                if reply.wants_stdin:
                    self._wanted.set()
                elif reply.stdout:
                    yield Output("stdout", reply.stdout)
                elif reply.stderr:
                    yield Output("stderr", reply.stderr)
                reply = self._call.receive()
            if self._stdin_error:
                raise self._stdin_error
            if self.exit_code is None and not self._is_over:
                raise named("EIO", "the script's exit code was lost")
        except grpc.RpcError as error:
            raise self._stdin_error or to_error(error) from None
        finally:
            self.cancel()
