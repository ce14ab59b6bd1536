# Generated from aio/__init__.py. Do not edit.
"""The client. It is written for asyncio, and `mirage_sdk.blocking` is generated from that."""

from mirage_sdk.blocking.client import Client, connect
from mirage_sdk.blocking.execution import Execution
from mirage_sdk.blocking.workspace import Workspace
from mirage_sdk.blocking.writer import Writer

__all__ = ["Client", "Execution", "Workspace", "Writer", "connect"]
