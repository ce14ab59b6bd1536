"""The client. It is written for asyncio, and `mirage_sdk.blocking` is generated from that."""

from mirage_sdk.aio.client import AsyncClient, connect
from mirage_sdk.aio.execution import AsyncExecution
from mirage_sdk.aio.workspace import AsyncWorkspace
from mirage_sdk.aio.writer import AsyncWriter

__all__ = ["AsyncClient", "AsyncExecution", "AsyncWorkspace", "AsyncWriter", "connect"]
