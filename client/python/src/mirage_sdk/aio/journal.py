"""Reading the journal."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from typing_extensions import Unpack

from mirage_sdk.aio.calls import AsyncLink
from mirage_sdk.journal import JournalEntry, JournalFilter, to_filter
from mirage_sdk.v1 import journal_pb2 as pb


class AsyncJournal:
    """A workspace's `journal`. A client's has the calls that reached no workspace."""

    def __init__(self, link: AsyncLink, workspace: str) -> None:
        self._link = link
        self._workspace = workspace

    async def entries(self, **wanted: Unpack[JournalFilter]) -> AsyncGenerator[JournalEntry, None]:
        """The entries so far, oldest first."""
        request = pb.ListJournalRequest(filter=to_filter(self._workspace, wanted))
        async for page in self._link.pages(self._link.journal.ListJournal, request):
            for entry in page.entries:
                yield JournalEntry._of(entry)

    async def follow(self, **wanted: Unpack[JournalFilter]) -> AsyncGenerator[JournalEntry, None]:
        """The entries so far, and then each new one. A running script comes again when it ends."""
        request = pb.FollowJournalRequest(filter=to_filter(self._workspace, wanted))
        stream = self._link.stream(self._link.journal.FollowJournal, request)
        async with aclosing(stream) as replies:
            async for reply in replies:
                for entry in reply.entries:
                    yield JournalEntry._of(entry)
