"""What a reviewer is shown, and what a reviewer approves."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Literal

from typing_extensions import Self

from mirage_sdk.enums import to_word
from mirage_sdk.records import Author, Change
from mirage_sdk.v1 import changes_pb2, history_pb2

_HUNK_HEADER = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Hunk:
    """The four numbers in a header such as `@@ -1,3 +1,4 @@`."""

    old_start: int
    old_lines: int
    new_start: int
    new_lines: int


@dataclass(frozen=True)
class Approval:
    """Leave to publish one change as it was shown."""

    path: str
    id: str
    """The id that `review` or `file_diffs` gave the change."""
    hunks: Sequence[Hunk] | None = None
    """Only these hunks. `None` is the whole change, and an empty list is none of it."""

    def _to_message(self) -> changes_pb2.Approval:
        message = changes_pb2.Approval(path=self.path, id=self.id)
        for hunk in self.hunks or ():
            message.hunks.add(
                old_start=hunk.old_start,
                old_lines=hunk.old_lines,
                new_start=hunk.new_start,
                new_lines=hunk.new_lines,
            )
        return message


def to_approvals(approvals: Sequence[Approval]) -> list[changes_pb2.Approval]:
    """To the server no hunks mean all of them, so an approval of none is left out."""
    return [it._to_message() for it in approvals if it.hunks is None or it.hunks]


@dataclass(frozen=True)
class ReviewedChange:
    """A change, with what it takes to approve it."""

    change: Change
    id: str
    authors: list[Author]

    def approve(self) -> Approval:
        """Leave to publish it."""
        return Approval(self.change.path, self.id)


@dataclass(frozen=True)
class Review:
    """The staged changes at one moment."""

    id: str
    """Names exactly these changes, for `sync(expect=...)`."""
    changes: list[ReviewedChange]

    @classmethod
    def _of(cls, pages: Sequence[changes_pb2.StatusResponse]) -> Self:
        changes = []
        for page in pages:
            known = {author.id: Author._of(author) for author in page.authors}
            for change in page.changes:
                authors = [known[id] for id in change.author_ids if id in known]
                changes.append(ReviewedChange(Change._of(change), change.id, authors))
        return cls(pages[0].changes_id, changes)


@dataclass(frozen=True)
class FileDiff:
    """One path's part of a diff."""

    path: str
    patch: bytes
    """The exact bytes, which `git apply` reads."""
    id: str
    """Names exactly this change. It is empty in a diff `against` something."""
    changes_id: str
    """Names all the changes of the diff, for `sync(expect=...)`."""

    @property
    def hunks(self) -> list[Hunk]:
        """The hunks of `patch`, in their order."""
        headers = _HUNK_HEADER.finditer(self.patch)
        return [Hunk(*map(int, header.groups(b"1"))) for header in headers]

    def approve(self, hunks: Sequence[Hunk] | None = None) -> Approval:
        """Leave to publish it, or some of its hunks."""
        return Approval(self.path, self.id, hunks)


@dataclass(frozen=True)
class MergeConflict:
    """A path that both sides of a merge have changed."""

    path: str
    fork: str
    reason: str
    ours: Author
    theirs: Author

    @classmethod
    def _of(cls, message: history_pb2.MergeConflict) -> Self:
        ours = Author._of(message.ours)
        theirs = Author._of(message.theirs)
        return cls(message.path, message.fork, message.reason, ours, theirs)


@dataclass(frozen=True)
class Merged:
    """What a merge has changed."""

    paths: list[str]
    """The first 1,000."""
    count: int


@dataclass(frozen=True)
class Publication:
    """What one sync has published."""

    number: int
    workspace: str
    """The workspace's id."""
    message: str
    approver: Author
    authors: list[Author]
    files: int
    irreversible: int
    """How many of its files cannot be reverted."""
    expires: datetime

    @classmethod
    def _of(cls, message: changes_pb2.Publication) -> Self:
        return cls(
            message.number,
            message.workspace,
            message.message,
            Author._of(message.approver),
            [Author._of(author) for author in message.authors],
            message.files,
            message.irreversible,
            message.expire_time.ToDatetime(timezone.utc),
        )


@dataclass(frozen=True, slots=True)
class PublishedFile:
    """A path of a publication."""

    path: str
    change: Literal["added", "changed", "deleted", "moved"]
    moved_from: str | None
    irreversible: str | None
    """Why it cannot be reverted, if so."""

    @classmethod
    def _of(cls, message: changes_pb2.PublishedFile) -> Self:
        change = to_word(changes_pb2.ChangeKind, message.change)
        return cls(message.path, change, message.moved_from or None, message.irreversible or None)


@dataclass(frozen=True)
class Reverted:
    """What a revert has staged."""

    workspace: str
    """The id of the workspace that has it: a new one, if the publication's has been deleted."""
    number: int
    count: int
    conflicts: list[str]
    """The first 1,000 of the paths that have changed since the publication."""


@dataclass(frozen=True, slots=True)
class BlamedLines:
    """Lines in a row that have one author."""

    text: bytes
    author: Author | None
    """`None` if they were written outside Mirage, or it is no longer known by whom."""


@dataclass(frozen=True, slots=True)
class WatchEvent:
    """A path that has changed."""

    path: str
    deleted: bool
    in_source: bool
    """Whether the change is in the source, and not staged."""


@dataclass(frozen=True)
class Watched:
    """What has changed since a watch last told."""

    events: list[WatchEvent]
    cursor: str
    missed: bool
    """Some changes may have been forgotten, so look at the files again."""

    @classmethod
    def _of(cls, message: changes_pb2.WatchResponse) -> Self:
        events = [WatchEvent(it.path, it.deleted, it.in_source) for it in message.events]
        return cls(events, message.cursor, message.missed)
