"""Serving providers, with a token and TLS."""

import hmac
import ipaddress
import os
import signal
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol, TypedDict

import grpc
from typing_extensions import Self, Unpack

from mirage_sdk.providers.peers import OwnUserOnly


class Provider(Protocol):
    """`Commands`, `Views` or a `Backend`."""

    def _add_to(self, server: grpc.Server) -> None: ...


class ServerOptions(TypedDict, total=False):
    """The keywords of `Server` and `serve`."""

    listen: str
    """HOST:PORT. The default is `MIRAGE_PROVIDER_LISTEN`, or 127.0.0.1:7420."""
    token: str | Sequence[str]
    """The bearer tokens to accept. The default is `MIRAGE_PROVIDER_TOKEN`."""
    tls_cert: str | os.PathLike[str]
    tls_key: str | os.PathLike[str]
    tls_client_ca: str | os.PathLike[str]
    """Admit only clients with a certificate from these authorities."""
    max_calls: int
    """The calls at once, each in a thread. One more is refused. The default is 128."""


class _Gate(grpc.ServerInterceptor):
    def __init__(self, tokens: Sequence[str]) -> None:
        self._headers = [f"Bearer {token}".encode() for token in tokens]

    def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Any], details: Any
    ) -> Any:
        given = dict(details.invocation_metadata).get("authorization", "").encode()
        if any(hmac.compare_digest(given, header) for header in self._headers):
            return continuation(details)
        return grpc.stream_stream_rpc_method_handler(
            lambda _, context: context.abort(grpc.StatusCode.UNAUTHENTICATED, "a wrong token")
        )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _tls(options: ServerOptions) -> grpc.ServerCredentials | None:
    paths = options.get("tls_cert"), options.get("tls_key"), options.get("tls_client_ca")
    if not any(paths):
        return None
    chain, key, clients = (Path(path).read_bytes() if path else None for path in paths)
    if not chain or not key:
        raise ValueError("TLS needs both tls_cert and tls_key")
    return grpc.ssl_server_credentials([(key, chain)], clients, clients is not None)


class Server:
    """Serves from other threads until `stop`, or until the end of its block."""

    address: str
    """HOST:PORT, with the port that it got."""
    url: str

    def __init__(self, *providers: Provider, **options: Unpack[ServerOptions]) -> None:
        if unknown := options.keys() - ServerOptions.__optional_keys__:
            raise TypeError(f"unknown option {min(unknown)!r}")
        listen = options.get("listen") or os.environ.get("MIRAGE_PROVIDER_LISTEN", "127.0.0.1:7420")
        given = options.get("token", os.environ.get("MIRAGE_PROVIDER_TOKEN"))
        tokens = [token.strip() for token in ([given] if isinstance(given, str) else given or ())]
        host, _, port = listen.rpartition(":")
        if not host or not port.isdigit():
            raise ValueError(f"expected HOST:PORT, not {listen!r}")
        if not all(tokens) or ("token" in options and not tokens):
            raise ValueError("a token cannot be empty")
        if not (tokens or options.get("tls_client_ca") or _is_loopback(host)):
            raise ValueError("without a token or client certificates, it listens only on loopback")
        tls, calls = _tls(options), options.get("max_calls", 128)
        gates: list[grpc.ServerInterceptor] = []
        own_user_only = None
        if tokens:
            gates.append(_Gate(tokens))
        elif not options.get("tls_client_ca"):
            own_user_only = OwnUserOnly(host)
            gates.append(own_user_only)
        self._server = grpc.server(
            ThreadPoolExecutor(calls, "mirage-provider"),
            interceptors=gates,
            options=[
                # Otherwise a second server on the port would silently take half of the calls.
                ("grpc.so_reuseport", 0),
                # Mirage pings a quiet connection more often than gRPC allows by default.
                ("grpc.http2.min_ping_interval_without_data_ms", 1000),
                ("grpc.keepalive_permit_without_calls", 1),
            ],
            maximum_concurrent_rpcs=calls,
        )
        for provider in providers:
            provider._add_to(self._server)
        server = self._server
        bound = server.add_secure_port(listen, tls) if tls else server.add_insecure_port(listen)
        if own_user_only:
            own_user_only.port = bound
        self.address = f"{host}:{bound}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        server.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self, grace: float = 0) -> None:
        """Takes no more calls, and cancels those that still run after `grace` seconds."""
        self._server.stop(grace).wait()


def serve(*providers: Provider, **options: Unpack[ServerOptions]) -> None:
    """Serves until SIGINT or SIGTERM. Running calls then get ten seconds."""
    server = Server(*providers, **options)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        print(f"listening on {server.url}", file=sys.stderr, flush=True)
        server._server.wait_for_termination()
    except KeyboardInterrupt:
        server.stop(grace=10)
