"""Commands, views and sources written in Python, and served to Mirage over gRPC."""

from mirage_sdk.providers.backend import Backend, Condition, Info
from mirage_sdk.providers.call import Call, Stopped
from mirage_sdk.providers.commands import Commands
from mirage_sdk.providers.server import Server, serve
from mirage_sdk.providers.views import View, Views

__all__ = [
    "Backend",
    "Call",
    "Commands",
    "Condition",
    "Info",
    "Server",
    "Stopped",
    "View",
    "Views",
    "serve",
]
