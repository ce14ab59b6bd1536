"""What syncs have published, taking it back, and who wrote which line."""

from itertools import groupby

from mirage_sdk.aio.calls import AsyncLink
from mirage_sdk.aio.changes import AsyncChanges
from mirage_sdk.link.retry import request_id
from mirage_sdk.records import Author
from mirage_sdk.reviews import BlamedLines, Publication, PublishedFile, Reverted
from mirage_sdk.v1 import changes_pb2 as pb


async def list_publications(link: AsyncLink, workspace: str, limit: int) -> list[Publication]:
    found = list[Publication]()
    request = pb.ListPublicationsRequest(workspace=workspace)
    while True:
        page = await link.call(link.changes.ListPublications, request)
        found += map(Publication._of, page.publications)
        if len(found) >= limit or not page.next_page_token:
            return found[:limit]
        request.page_token = page.next_page_token


class AsyncPublications(AsyncChanges):
    """Publications outlive their workspace, so all but `blame` work on one that is deleted."""

    async def publications(self, limit: int = 100) -> list[Publication]:
        """What its syncs have published, from the latest back."""
        return await list_publications(self._link, self.id, limit)

    async def published_files(self, number: int | None = None) -> list[PublishedFile]:
        """The paths of a publication, or of the latest."""
        files = list[PublishedFile]()
        request = pb.ListPublishedFilesRequest(workspace=self.id, number=number)
        while True:
            page = await self._link.call(self._link.changes.ListPublishedFiles, request)
            files += map(PublishedFile._of, page.files)
            if not page.next_page_token:
                return files
            request.page_token = page.next_page_token

    async def revert(self, number: int | None = None, *paths: str) -> Reverted:
        """Stages the inverse of a publication, or of the latest. A sync publishes that."""
        request = pb.RevertRequest(
            workspace=self.id, number=number, paths=paths, request_id=request_id()
        )
        reply = await self._link.call(self._link.changes.Revert, request)
        return Reverted(reply.workspace, reply.number, reply.count, list(reply.conflicts))

    async def blame(self, path: str) -> list[BlamedLines]:
        """The lines of a text file, with who wrote them."""
        request = pb.BlameRequest(workspace=self.id, path=path)
        pieces = [it async for it in self._link.stream(self._link.changes.Blame, request, path)]
        return [
            BlamedLines(b"".join(piece.text for piece in run), author)
            for author, run in groupby(pieces, key=_author)
        ]


def _author(piece: pb.BlameResponse) -> Author | None:
    return Author._of(piece.author) if piece.HasField("author") else None
