"""How a command plane reaches a provider."""

from dataclasses import KW_ONLY, asdict, dataclass

from mirage_sdk.v1 import extensions_pb2


@dataclass(frozen=True)
class Endpoint:
    """A provider's URL. The absolute paths and the variable are the command plane's."""

    url: str
    _: KW_ONLY
    secret_file: str | None = None
    """The file that holds the bearer token."""
    secret_env: str | None = None
    """The variable that holds it."""
    ca_cert: str | None = None
    client_cert: str | None = None
    client_key: str | None = None


def to_endpoint(given: str | Endpoint) -> extensions_pb2.ProviderEndpoint:
    endpoint = Endpoint(given) if isinstance(given, str) else given
    if endpoint.secret_file and endpoint.secret_env:
        raise ValueError("give secret_file or secret_env, not both")
    return extensions_pb2.ProviderEndpoint(**asdict(endpoint))
