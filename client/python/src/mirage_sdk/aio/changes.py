"""Reviewing and publishing the changes that a workspace has staged."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from mirage_sdk.aio.files import AsyncFiles
from mirage_sdk.comparisons import ContentDiff
from mirage_sdk.enums import from_word
from mirage_sdk.errors import CheckError, named
from mirage_sdk.link.retry import request_id
from mirage_sdk.records import Change, Resolution, Result, Synced, SyncReport
from mirage_sdk.reviews import Approval, FileDiff, Review, Watched, to_approvals
from mirage_sdk.v1 import changes_pb2 as pb
from mirage_sdk.v1 import exec_pb2, render_pb2

# How often a review is listed again because it has changed between two of its pages.
_REVIEW_ATTEMPTS = 5


class AsyncChanges(AsyncFiles):
    """Each call covers what is at or below `paths`, or all if there are none."""

    async def _status_pages(self, request: pb.StatusRequest) -> list[pb.StatusResponse]:
        pages = []
        request.page_token = ""
        while True:
            page = await self._link.call(self._link.changes.Status, request)
            pages.append(page)
            if not page.next_page_token:
                return pages
            request.page_token = page.next_page_token

    async def status(self, *paths: str) -> list[Change]:
        """The changes that a sync would publish."""
        pages = await self._status_pages(pb.StatusRequest(workspace=self.id, paths=paths))
        return [Change._of(change) for page in pages for change in page.changes]

    async def review(self, *paths: str) -> Review:
        """The changes with their authors, and the ids that a sync can be held to."""
        request = pb.StatusRequest(
            workspace=self.id, paths=paths, fold_repositories=True, for_approval=True
        )
        for _ in range(_REVIEW_ATTEMPTS):
            pages = await self._status_pages(request)
            if len({page.changes_id for page in pages}) == 1:
                return Review._of(pages)
        raise named("EAGAIN", "the changes keep changing while they are listed")

    async def diff(
        self,
        *paths: str,
        limit: int | None = None,
        against: str | None = None,
        binary: bool = False,
    ) -> str:
        """A unified diff to the staged files. What is not UTF-8 is escaped.

        It starts from the sources, or from the snapshot or workspace `against`. Past `limit` bytes
        it stops, with a line that says so.
        """
        request = pb.DiffRequest(workspace=self.id, paths=paths, against=against, binary=binary)
        patch = bytearray()
        async with aclosing(self._link.stream(self._link.changes.Diff, request)) as replies:
            async for reply in replies:
                patch += reply.patch
                if limit is not None and len(patch) > limit:
                    patch[limit:] = b"\n[the diff is cut here: ask for fewer paths]\n"
                    break
        return patch.decode(errors="backslashreplace")

    async def file_diffs(
        self, *paths: str, against: str | None = None, binary: bool = False
    ) -> list[FileDiff]:
        """The same diff by file, as exact bytes and with what it takes to approve each."""
        request = pb.DiffRequest(workspace=self.id, paths=paths, against=against, binary=binary)
        patches: dict[tuple[str, str, str], bytearray] = {}
        async for reply in self._link.stream(self._link.changes.Diff, request):
            key = (reply.path, reply.id, reply.changes_id)
            patches.setdefault(key, bytearray()).extend(reply.patch)
        return [
            FileDiff(path, bytes(patch), id, changes_id)
            for (path, id, changes_id), patch in patches.items()
        ]

    async def compare(
        self, path: str, *, old_path: str | None = None, against: str | None = None
    ) -> ContentDiff:
        """How a table's rows or a document's text differ from the source, or another workspace."""
        request = render_pb2.CompareRequest(
            workspace=self.id, path=path, old_path=old_path, against=against
        )
        return ContentDiff._of(await self._link.call(self._link.views.Compare, request, path))

    async def sync(
        self,
        *paths: str,
        resolve: Resolution | None = None,
        check: bool = True,
        expect: str | None = None,
        approvals: Sequence[Approval] | None = None,
        message: str = "",
        dry_run: bool = False,
        all_or_nothing: bool = False,
    ) -> SyncReport:
        """Publishes changes. A path that fails stays staged, and does not stop the others.

        Afterwards a conflict raises `ConflictError` and a failure its own error, unless `check`
        is false. Nothing is published if the changes are no longer those of `expect` or of
        `approvals` (`ConflictError`), or if one of the workspace's checks fails (`CheckError`).
        """
        if expect == "":
            raise ValueError("expect is empty: give the id of a review")
        request = pb.SyncRequest(
            workspace=self.id,
            paths=paths,
            resolution=from_word(pb.Resolution, resolve),
            expect=expect,
            approvals=to_approvals(approvals or ()),
            message=message,
            dry_run=dry_run,
            all_or_nothing=all_or_nothing,
        )
        if approvals is not None and not request.approvals:
            return SyncReport([], [])
        results = list[Synced]()
        warnings = list[str]()
        publication = None
        async for reply in self._sync_after_checks(request):
            results.extend(map(Synced._of, reply.results))
            warnings.extend(reply.warnings)
            publication = reply.publication or publication
        report = SyncReport(results, warnings, publication)
        return report.check() if check else report

    async def _sync_after_checks(
        self, request: pb.SyncRequest
    ) -> AsyncGenerator[pb.SyncResponse, None]:
        async with aclosing(self._link.stream(self._link.changes.Sync, request)) as replies:
            async for reply in replies:
                if reply.pending_checks:
                    break
                yield reply
            else:
                return
        if not request.approvals:
            request.expect = reply.changes_id
        for name in reply.pending_checks:
            run = exec_pb2.CheckRun(
                name=name, paths=request.paths, expect=request.expect, approvals=request.approvals
            )
            result = await self._run_check(run)
            if result.exit_code:
                raise CheckError(name, result)
        async for reply in self._link.stream(self._link.changes.Sync, request):
            yield reply

    async def run_check(self, name: str, *paths: str) -> Result:
        """Runs one of the workspace's checks on the changes, as a sync would."""
        return await self._run_check(exec_pb2.CheckRun(name=name, paths=paths))

    async def _run_check(self, run: exec_pb2.CheckRun) -> Result:
        request = exec_pb2.ExecRequest(workspace=self.id, check=run)
        reply = await self._link.call(self._link.scripts.Exec, request, repeatable=False)
        return Result(reply.exit_code, reply.stdout, reply.stderr)

    async def reset(self, *paths: str) -> int:
        """Drops staged changes, and counts them."""
        request = pb.ResetRequest(workspace=self.id, paths=paths, request_id=request_id())
        return (await self._link.call(self._link.changes.Reset, request)).count

    async def refresh(self, *paths: str) -> None:
        """Forgets what the workspace has seen of its sources."""
        request = pb.RefreshRequest(workspace=self.id, paths=paths)
        await self._link.call(self._link.changes.Refresh, request)

    async def watch(
        self, path: str = "/", *, cursor: str | None = None
    ) -> AsyncGenerator[Watched, None]:
        """The changes at or below a path, staged and in the sources, from a cursor or from now.

        The first item comes as soon as the watch stands. If its replica goes away, it goes on at
        another.
        """
        request = pb.WatchRequest(workspace=self.id, path=path, cursor=cursor)
        while True:
            replies = self._link.stream(self._link.changes.Watch, request, path, lambda: True)
            async with aclosing(replies):
                async for reply in replies:
                    request.cursor = reply.cursor
                    yield Watched._of(reply)
