"""The connections to the planes, and calls that are made again when that is safe."""

import copy
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, TypeVar
from urllib.parse import quote

import grpc
from typing_extensions import Self

from mirage_sdk.errors import named
from mirage_sdk.link.aio import Channels, Upload, sleep
from mirage_sdk.link.retry import Attempts, to_error
from mirage_sdk.link.routing import route
from mirage_sdk.link.settings import Planes
from mirage_sdk.v1.access_pb2_grpc import AccessServiceStub
from mirage_sdk.v1.changes_pb2_grpc import ChangeServiceStub
from mirage_sdk.v1.exec_pb2_grpc import ExecServiceStub
from mirage_sdk.v1.extensions_pb2_grpc import ExtensionServiceStub
from mirage_sdk.v1.files_pb2_grpc import FileServiceStub
from mirage_sdk.v1.history_pb2_grpc import HistoryServiceStub
from mirage_sdk.v1.journal_pb2_grpc import JournalServiceStub
from mirage_sdk.v1.render_pb2_grpc import RenderServiceStub
from mirage_sdk.v1.sessions_pb2_grpc import SessionServiceStub
from mirage_sdk.v1.tools_pb2_grpc import ToolServiceStub
from mirage_sdk.v1.workspaces_pb2_grpc import WorkspaceServiceStub

if TYPE_CHECKING:
    from mirage_sdk.v1 import exec_pb2_grpc, render_pb2_grpc

Q = TypeVar("Q")
R = TypeVar("R")

# An upload keeps this many of its first requests. A replica that is down fails before it takes more.
_KEPT_REQUESTS = 8


class _PageRequest(Protocol):
    page_token: str


class _Page(Protocol):
    next_page_token: str


PageRequest = TypeVar("PageRequest", bound=_PageRequest)
Page = TypeVar("Page", bound=_Page)


def _workspace_of(request: object) -> str:
    workspace = getattr(request, "workspace", "")
    return workspace if isinstance(workspace, str) else ""


class AsyncLink:
    """The generated stubs, and the credential that goes with each call."""

    def __init__(self, planes: Planes) -> None:
        self.planes = planes
        self.metadata = planes.metadata
        self._data = Channels(planes.data)
        self._command = Channels(planes.command) if planes.command else None
        self.workspaces = WorkspaceServiceStub(self._data.plain)
        self.files = FileServiceStub(self._data.plain)
        self.uploads = FileServiceStub(self._data.threaded)
        self.changes = ChangeServiceStub(self._data.plain)
        self.history = HistoryServiceStub(self._data.plain)
        self.extensions = ExtensionServiceStub(self._data.plain)
        self.tools = ToolServiceStub(self._data.plain)
        self.access = AccessServiceStub(self._data.plain)
        self.journal = JournalServiceStub(self._data.plain)
        self.sessions = SessionServiceStub(self._data.plain)
        self.imports = HistoryServiceStub(self._data.threaded)

    def _command_plane(self) -> Channels:
        if self._command is None:
            raise named("ENOTSUP", "scripts need the command plane's URL too")
        return self._command

    @cached_property
    def scripts(self) -> "exec_pb2_grpc.ExecServiceAsyncStub":
        return ExecServiceStub(self._command_plane().plain)

    @cached_property
    def streamed_scripts(self) -> ExecServiceStub:
        return ExecServiceStub(self._command_plane().threaded)

    @cached_property
    def views(self) -> "render_pb2_grpc.RenderServiceAsyncStub":
        return RenderServiceStub(self._command_plane().plain)

    @cached_property
    def view_uploads(self) -> RenderServiceStub:
        return RenderServiceStub(self._command_plane().threaded)

    def as_tool(self, *, allow_sync: bool) -> Self:
        """A mark is added to those that are there, and the server heeds the strictest."""
        marked = copy.copy(self)
        marked.metadata = (*self.metadata, ("mirage-tool", "allow-sync" if allow_sync else "1"))
        return marked

    def as_agent(self, agent_id: str) -> Self:
        marked = copy.copy(self)
        others = [pair for pair in self.metadata if pair[0] != "mirage-agent-id"]
        marked.metadata = (*others, ("mirage-agent-id", quote(agent_id, safe="")))
        return marked

    async def close(self) -> None:
        await self._data.close()
        if self._command:
            await self._command.close()

    async def call(
        self,
        method: "grpc.aio.UnaryUnaryMultiCallable[Q, R]",
        request: Q,
        path: str | None = None,
        *,
        repeatable: bool = True,
    ) -> R:
        attempts = Attempts(repeatable=repeatable, path=path)
        while True:
            routed = route(method, _workspace_of(request), attempts)
            try:
                return await routed(request, metadata=self.metadata)
            except grpc.RpcError as error:
                await sleep(attempts.pause(error))

    async def stream(
        self,
        method: "grpc.aio.UnaryStreamMultiCallable[Q, R]",
        request: Q,
        path: str | None = None,
        is_resumable: Callable[[], bool] = lambda: False,
    ) -> AsyncGenerator[R, None]:
        """The replies. While it `is_resumable`, the caller keeps `request` at what is to come."""
        attempts, has_begun = Attempts(repeatable=True, path=path), False
        while True:
            routed = route(method, _workspace_of(request), attempts)
            call = routed(request, metadata=self.metadata)
            try:
                async for reply in call:
                    attempts.note_progress()
                    has_begun = True
                    yield reply
                return
            except grpc.RpcError as error:
                if has_begun and not is_resumable():
                    raise to_error(error, path) from None
                await sleep(attempts.pause(error))
            finally:
                call.cancel()

    async def pages(
        self, method: "grpc.aio.UnaryUnaryMultiCallable[PageRequest, Page]", request: PageRequest
    ) -> AsyncGenerator[Page, None]:
        """Each page of a listing."""
        while True:
            page = await self.call(method, request)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def upload(
        self,
        method: "grpc.StreamUnaryMultiCallable[Q, R]",
        requests: AsyncIterator[Q],
        path: str | None = None,
    ) -> R:
        """Sends a stream of requests. It starts again only if it has reached no server."""
        attempts = Attempts(repeatable=False, path=path)
        kept: list[Q] = []
        is_all_kept = True
        while True:
            upload = Upload(route(method, "", attempts), self.metadata)
            try:
                for request in kept:
                    await upload.send(request)
                async for request in requests:
                    is_all_kept = len(kept) < _KEPT_REQUESTS
                    if is_all_kept:
                        kept.append(request)
                    await upload.send(request)
                return await upload.finish()
            except grpc.RpcError as error:
                if not is_all_kept:
                    raise to_error(error, path) from None
                await sleep(attempts.pause(error))
            finally:
                upload.cancel()
