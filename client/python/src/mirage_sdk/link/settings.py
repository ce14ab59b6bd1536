"""Where the planes are and who calls, from arguments or from the command line's variables."""

import base64
import os
import weakref
from pathlib import Path
from typing import TypedDict
from urllib.parse import quote, urlsplit

import grpc

from mirage_sdk.link.replicas import Replicas
from mirage_sdk.program import per_user_server

Metadata = tuple[tuple[str, str], ...]

MAX_MESSAGE = 64 << 20
MAX_CHUNK = 1 << 20
_MAX_SOCKET_PATH = 100

_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE),
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    # A server that restarts must be found again while a call is still being repeated.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 300),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
    # Despite its name, this is how long a connection may take before the next replica is tried.
    ("grpc.min_reconnect_backoff_ms", 5_000),
    # gRPC would go on dialling an address that a name has lost, for half an hour.
    ("grpc.client_idle_timeout_ms", 60_000),
    ("grpc.service_config_disable_resolution", 1),
)


class Settings(TypedDict, total=False):
    """Each has a variable, such as `MIRAGE_TOKEN`. The last three are paths of PEM files."""

    token: str
    api_key: str
    user: str
    password: str
    ca_cert: str | os.PathLike[str]
    client_cert: str | os.PathLike[str]
    client_key: str | os.PathLike[str]


def _variable(name: str) -> str | None:
    return os.environ.get(f"MIRAGE_{name.upper()}") or None


def _credential(settings: Settings) -> Metadata:
    token, key, user = settings.get("token"), settings.get("api_key"), settings.get("user")
    if token is None and key is None and user is None:
        token, key, user = _variable("token"), _variable("api_key"), _variable("user")
        if not token and (file := _variable("token_file")):
            token = Path(file).read_text()
    headers = []
    if token is not None:
        headers.append(("authorization", f"Bearer {token.strip()}"))
    if key is not None:
        headers.append(("x-api-key", key.strip()))
    if user is not None:
        pair = f"{user}:{settings.get('password', _variable('password') or '')}"
        headers.append(("authorization", f"Basic {base64.b64encode(pair.encode()).decode()}"))
    if len(headers) > 1:
        raise ValueError("give only one of a token, an API key and a user")
    if not all(value.isascii() and value.isprintable() for _, value in headers):
        raise ValueError("a credential must be printable ASCII")
    return tuple(headers)


def _tls(settings: Settings) -> grpc.ChannelCredentials:
    paths = (
        settings.get("ca_cert") or _variable("ca_cert"),
        settings.get("client_key") or _variable("client_key"),
        settings.get("client_cert") or _variable("client_cert"),
    )
    authorities, key, chain = (Path(path).read_bytes() if path else None for path in paths)
    if bool(key) != bool(chain):
        raise ValueError("give both a client certificate and its key, or neither")
    return grpc.ssl_channel_credentials(authorities, key, chain)


class Target:
    """One of a plane's URLs, as gRPC takes it."""

    def __init__(self, url: str, settings: Settings) -> None:
        self.options: list[tuple[str, str | int]] = list(_OPTIONS)
        self.tls: grpc.ChannelCredentials | None = None
        self.host: str | None = None
        self.port: int | None = None
        if url.startswith("unix:"):
            self.address = self._socket(url.removeprefix("unix:").removeprefix("//"))
            self.options.append(("grpc.default_authority", "localhost"))
            return
        parts = urlsplit(url if "://" in url else f"http://{url}")
        port = {"http": 80, "https": 443}.get(parts.scheme)
        host, extra = parts.hostname, parts.path.strip("/") or parts.query or "@" in parts.netloc
        if not port or not host or extra:
            raise ValueError("a plane's URL is http://HOST:PORT, https://HOST:PORT or unix:PATH")
        self.host = host
        self.port = parts.port or port
        authority = f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"
        self.address = f"dns:///{authority}"
        # A replica is dialled by its address, and its certificate must still be for this name.
        self.options.append(("grpc.default_authority", authority))
        if parts.scheme == "https":
            self.tls = _tls(settings)

    def _socket(self, given: str) -> str:
        path = Path(given).absolute()
        if len(bytes(path)) > _MAX_SOCKET_PATH and os.path.isdir("/proc/self/fd"):
            # Linux can name a deep directory by its descriptor.
            directory = os.open(path.parent, os.O_RDONLY)
            weakref.finalize(self, os.close, directory)
            path = Path(f"/proc/self/fd/{directory}", path.name)
        return "unix://" + quote(bytes(path))


def _replicas(urls: str, settings: Settings) -> Replicas:
    # A socket's path may have a comma in it.
    listed = [urls] if urls.startswith("unix:") else [url.strip() for url in urls.split(",")]
    return Replicas([Target(url, settings) for url in listed])


class Planes:
    """Both planes and the credential for them. Making one may start the per-user server."""

    def __init__(self, data_url: str | None, command_url: str | None, settings: Settings) -> None:
        if unknown := settings.keys() - Settings.__optional_keys__:
            raise TypeError(f"unknown setting {min(unknown)!r}")
        self.metadata = _credential(settings)
        if data_url is None and command_url is None:
            data_url, command_url = _variable("data_url"), _variable("command_url")
        if command_url is not None and data_url is None:
            raise ValueError("the command plane's URL was given without the data plane's")
        self.is_per_user = data_url is None
        if data_url is None:
            data_url = command_url = per_user_server()
        self.data = _replicas(data_url, settings)
        self.command = None if command_url is None else _replicas(command_url, settings)
