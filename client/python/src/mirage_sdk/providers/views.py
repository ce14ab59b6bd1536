"""Files of some type in another form. proto/mirage/v1/view_provider.proto has the rules."""

from collections.abc import Callable, Iterator
from typing import Any

import grpc

from mirage_sdk.link.blocking import Data, chunks
from mirage_sdk.providers.failures import reported
from mirage_sdk.v1 import view_provider_pb2 as pb
from mirage_sdk.v1.view_provider_pb2_grpc import add_ViewProviderServiceServicer_to_server

Render = Callable[[bytes], Data]
Store = Callable[[bytes, bytes], Data]


class View:
    """A function from a file's stored bytes to its view. `ValueError` says they make no sense."""

    def __init__(self, render: Render) -> None:
        self._render = render
        self._store: Store | None = None

    def __call__(self, stored: bytes) -> Data:
        return self._render(stored)

    def store(self, function: Store) -> Store:
        """Decorates the way back: `function(edited, stored)` gives the file's new content.

        For a new file, `stored` is empty.
        """
        self._store = function
        return function


class Views:
    """A set of views. Each call holds its file in memory, so one over `max_size` is refused."""

    def __init__(self, *, max_size: int = 100 << 20) -> None:
        self._views: dict[tuple[str, str], View] = {}
        self._max_size = max_size

    def view(self, extension: str, name: str) -> Callable[[Render], View]:
        """Decorates the function that gives `FILE.EXTENSION@NAME`."""

        def add(render: Render) -> View:
            self._views[extension, name] = view = View(render)
            return view

        return add

    def _add_to(self, server: grpc.Server) -> None:
        service: Any = _Service(self._views, self._max_size)
        add_ViewProviderServiceServicer_to_server(service, server)


class _Service:
    def __init__(self, views: dict[tuple[str, str], View], max_size: int) -> None:
        self._views, self._max_size = views, max_size

    def _receive(self, requests: Iterator[Any]) -> tuple[View, bytes, bytes]:
        start = next(requests, pb.RenderViewRequest()).start
        view = self._views.get((start.extension, start.name))
        if view is None:
            raise FileNotFoundError(f"there is no view {start.extension}@{start.name} here")
        parts = {"stored": bytearray(), "edited": bytearray()}
        for request in requests:
            if (event := request.WhichOneof("event")) in parts:
                parts[event] += getattr(request, event)
                if len(parts[event]) > self._max_size:
                    raise ValueError(f"this provider takes up to {self._max_size} bytes")
        return view, bytes(parts["stored"]), bytes(parts["edited"])

    def RenderView(
        self, requests: Iterator[pb.RenderViewRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.RenderViewResponse]:
        with reported(context):
            view, stored, _ = self._receive(requests)
            yield from (pb.RenderViewResponse(data=chunk) for chunk in chunks(view(stored)))

    def StoreView(
        self, requests: Iterator[pb.StoreViewRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.StoreViewResponse]:
        with reported(context):
            view, stored, edited = self._receive(requests)
            if view._store is None:
                raise NotImplementedError("this view cannot be written to")
            content = view._store(edited, stored)
            yield from (pb.StoreViewResponse(data=chunk) for chunk in chunks(content))
