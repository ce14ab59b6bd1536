# Generated from aio/journal.py. Do not edit.
"""Reading the journal."""

from collections.abc import Generator
from contextlib import closing

from typing_extensions import Unpack

from mirage_sdk.blocking.calls import Link
from mirage_sdk.journal import JournalEntry, JournalFilter, to_filter
from mirage_sdk.v1 import journal_pb2 as pb


class Journal:
    """A workspace's `journal`. A client's has the calls that reached no workspace."""

    def __init__(self, link: Link, workspace: str) -> None:
        self._link = link
        self._workspace = workspace

    def entries(self, **wanted: Unpack[JournalFilter]) -> Generator[JournalEntry, None, None]:
        """The entries so far, oldest first."""
        request = pb.ListJournalRequest(filter=to_filter(self._workspace, wanted))
        for page in self._link.pages(self._link.journal.ListJournal, request):
            for entry in page.entries:
                yield JournalEntry._of(entry)

    def follow(self, **wanted: Unpack[JournalFilter]) -> Generator[JournalEntry, None, None]:
        """The entries so far, and then each new one. A running script comes again when it ends."""
        request = pb.FollowJournalRequest(filter=to_filter(self._workspace, wanted))
        stream = self._link.stream(self._link.journal.FollowJournal, request)
        with closing(stream) as replies:
            for reply in replies:
                for entry in reply.entries:
                    yield JournalEntry._of(entry)
