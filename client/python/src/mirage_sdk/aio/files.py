"""The files of a workspace."""

import posixpath
import warnings
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from datetime import datetime, timedelta

from mirage_sdk.aio.calls import AsyncLink
from mirage_sdk.aio.writer import AsyncWriter
from mirage_sdk.batch import Batch
from mirage_sdk.errors import ViewWarning, named
from mirage_sdk.link.aio import Data, chunks
from mirage_sdk.link.retry import request_id
from mirage_sdk.records import Stat
from mirage_sdk.v1 import files_pb2 as pb
from mirage_sdk.v1 import render_pb2


class AsyncFiles:
    """Paths are absolute. Content is the stored bytes, or a view such as `t.parquet@csv`."""

    id: str
    """The workspace's id, or the name by which it was asked for."""

    def __init__(self, link: AsyncLink, id: str) -> None:
        self._link, self.id = link, id

    async def stat(self, path: str, *, follow_symlinks: bool = True) -> Stat:
        """A file's kind, size, time and version."""
        request = pb.StatRequest(workspace=self.id, path=path, no_follow=not follow_symlinks)
        return Stat._of(path, (await self._link.call(self._link.files.Stat, request, path)).stat)

    async def metadata(self, path: str) -> dict[str, str]:
        """A file's attributes in an object store, such as "content-type" and "tag.team"."""
        request = pb.GetMetadataRequest(workspace=self.id, path=path)
        return dict((await self._link.call(self._link.files.GetMetadata, request, path)).metadata)

    async def set_metadata(self, path: str, changes: Mapping[str, str | None]) -> None:
        """Stages new values for some of those attributes. `None` removes one."""
        request = pb.SetMetadataRequest(workspace=self.id, path=path, request_id=request_id())
        for name, value in changes.items():
            if value is None:
                request.remove.append(name)
            else:
                request.set[name] = value
        await self._link.call(self._link.files.SetMetadata, request, path)

    async def walk(
        self,
        path: str,
        *,
        max_depth: int | None = None,
        on_error: Callable[[OSError], None] | None = None,
    ) -> AsyncGenerator[Stat, None]:
        """All that is below a directory. What cannot be listed raises, or goes to `on_error`."""
        request = pb.WalkRequest(workspace=self.id, path=path, max_depth=max_depth)
        async with aclosing(self._link.stream(self._link.files.Walk, request, path)) as replies:
            async for reply in replies:
                for entry in reply.entries:
                    found = posixpath.join(path, entry.path) if entry.path else path
                    if entry.HasField("stat"):
                        yield Stat._of(found, entry.stat)
                        continue
                    error = named(entry.failure.errno, entry.failure.message, found)
                    if on_error is None:
                        raise error
                    on_error(error)

    async def listdir(self, path: str) -> list[Stat]:
        """The entries of a directory."""
        return [entry async for entry in self.walk(path, max_depth=1)]

    async def read_stream(
        self, path: str, *, offset: int = 0, length: int | None = None, version: str | None = None
    ) -> AsyncGenerator[bytes, None]:
        """One version of a file, piece by piece. Another than `version` is a `ConflictError`."""
        try:
            async with aclosing(self._read_stored(path, offset, length, version)) as pieces:
                async for piece in pieces:
                    yield piece
            return
        except FileNotFoundError:
            if version is not None or not self._may_be_view(path):
                raise
        async with aclosing(self._read_view(path, offset, length)) as pieces:
            async for piece in pieces:
                yield piece

    def _may_be_view(self, path: str) -> bool:
        return "@" in posixpath.basename(path) and self._link.planes.command is not None

    async def _refuse_view(self, path: str) -> None:
        """Raises if `path` names a view. A write there would make a file that hides the view."""
        if not self._may_be_view(path):
            return
        with suppress(FileNotFoundError):
            await self.stat(path)
            return
        with suppress(FileNotFoundError):
            await self.read(path, length=1)
            raise named("EROFS", "it is a view of another file, so change that one", path)

    async def _read_view(
        self, path: str, offset: int, length: int | None
    ) -> AsyncGenerator[bytes, None]:
        """A view can only be made from its start."""
        request = render_pb2.RenderRequest(workspace=self.id, path=path)
        end = None if length is None else offset + length
        position = 0
        async with aclosing(self._link.stream(self._link.views.Render, request, path)) as replies:
            async for reply in replies:
                for note in reply.notes:
                    warnings.warn(note, ViewWarning, stacklevel=2)
                stop = None if end is None else end - position
                if piece := reply.data[max(offset - position, 0) : stop]:
                    yield piece
                position += len(reply.data)
                if end is not None and position >= end:
                    return

    async def _read_stored(
        self, path: str, offset: int, length: int | None, version: str | None, peek: bool = False
    ) -> AsyncGenerator[bytes, None]:
        rest = pb.ReadRequest(
            workspace=self.id,
            file=pb.Wanted(path=path),
            offset=offset,
            length=length,
            version=version,
            peek=peek,
        )
        read = self._link.stream(self._link.files.Read, rest, path, lambda: bool(rest.version))
        async with aclosing(read) as replies:
            async for reply in replies:
                data = reply.data
                if reply.stat.version:
                    rest.version = reply.stat.version
                rest.offset += len(data)
                if length is not None:
                    rest.length -= len(data)
                if data:
                    yield data

    async def read(
        self, path: str, *, offset: int = 0, length: int | None = None, version: str | None = None
    ) -> bytes:
        """A file's content, or a range of it."""
        pieces = self.read_stream(path, offset=offset, length=length, version=version)
        return b"".join([piece async for piece in pieces])

    async def _peek(self, path: str, length: int) -> bytes:
        """The start of a file, which the workspace does not take as read."""
        pieces = self._read_stored(path, 0, length, None, peek=True)
        return b"".join([piece async for piece in pieces])

    async def read_text(self, path: str, encoding: str = "utf-8") -> str:
        """A file's content as text."""
        return (await self.read(path)).decode(encoding)

    async def read_many(
        self, paths: Sequence[str]
    ) -> AsyncGenerator[tuple[str, bytes | OSError], None]:
        """Up to 10,000 files in one call: each path in turn, with its stored bytes or its error."""
        if isinstance(paths, str):
            raise TypeError("paths is a list of paths, not one string")
        request = pb.ReadManyRequest(workspace=self.id, files=[pb.Wanted(path=it) for it in paths])
        waiting = iter(paths)
        pieces = []
        async with aclosing(self._link.stream(self._link.files.ReadMany, request)) as replies:
            async for reply in replies:
                for part in reply.parts:
                    pieces.append(part.data)
                    if not part.last:
                        continue
                    path = next(waiting)
                    if part.HasField("failure"):
                        yield path, named(part.failure.errno, part.failure.message, path)
                    else:
                        yield path, b"".join(pieces)
                    pieces.clear()

    async def presign(
        self, path: str, *, write: bool = False, lifetime: timedelta | None = None
    ) -> str:
        """A URL that reads or writes one S3 object, for an hour by default.

        A write through it is not staged, and no conflict is looked for.
        """
        request = pb.PresignRequest(workspace=self.id, path=path, write=write, lifetime=lifetime)
        return (await self._link.call(self._link.files.Presign, request, path)).url

    def writer(
        self,
        path: str,
        *,
        append: bool = False,
        exclusive: bool = False,
        expected_version: str | None = None,
    ) -> AsyncWriter:
        """Starts a write, which replaces the file or adds to it as one piece.

        With `exclusive` the file must be new. With `expected_version`, a file that has moved on is
        a `ConflictError`.
        """
        header = pb.WriteHeader(
            workspace=self.id,
            path=path,
            exclusive=exclusive,
            expected_version=expected_version,
            request_id=request_id(),
        )
        if append:
            header.append = True
        return AsyncWriter(self._link, header)

    async def write(
        self,
        path: str,
        data: Data,
        *,
        append: bool = False,
        exclusive: bool = False,
        expected_version: str | None = None,
    ) -> Stat:
        """Writes bytes, text, a binary file or an iterable of bytes, all or nothing."""
        writer = self.writer(
            path, append=append, exclusive=exclusive, expected_version=expected_version
        )
        await writer.write(data)
        return await writer.commit()

    async def write_view(
        self, path: str, data: Data, *, expected_version: str | None = None
    ) -> str | None:
        """Replaces a view that was added as `writable`, and gives the stored file's new version."""

        async def requests() -> AsyncIterator[render_pb2.WriteViewRequest]:
            yield render_pb2.WriteViewRequest(
                workspace=self.id, path=path, made_from=expected_version
            )
            async for chunk in chunks(data):
                yield render_pb2.WriteViewRequest(data=chunk)
            yield render_pb2.WriteViewRequest(finish=True)

        reply = await self._link.upload(self._link.view_uploads.WriteView, requests(), path)
        return reply.version or None

    async def mkdir(self, path: str, *, parents: bool = False) -> None:
        """Makes a directory. With `parents` it makes those above too, and it may exist already."""
        request = pb.MkdirRequest(
            workspace=self.id, path=path, parents=parents, request_id=request_id()
        )
        await self._link.call(self._link.files.Mkdir, request, path)

    async def make_parents(self, path: str) -> None:
        """Makes the directories that a file needs, if any are missing."""
        parent = posixpath.dirname(path)
        try:
            await self.stat(parent or path)
        except FileNotFoundError:
            await self.mkdir(parent, parents=True)

    async def remove(
        self, path: str, *, recursive: bool = False, expected_version: str | None = None
    ) -> None:
        """Removes a file, a link or a directory.

        With `expected_version`, a file that has moved on is a `ConflictError`.
        """
        request = pb.DeleteRequest(
            workspace=self.id,
            path=path,
            recursive=recursive,
            expected_version=expected_version,
            request_id=request_id(),
        )
        await self._link.call(self._link.files.Delete, request, path)

    async def rename(self, path: str, to: str) -> None:
        """Moves a file or a tree, also between mounts."""
        request = pb.RenameRequest(
            workspace=self.id, from_path=path, to_path=to, request_id=request_id()
        )
        await self._link.call(self._link.files.Rename, request, f"{path} -> {to}")

    async def copy(self, path: str, to: str) -> None:
        """Copies a file inside the data plane."""
        request = pb.CopyRequest(
            workspace=self.id, from_path=path, to_path=to, request_id=request_id()
        )
        await self._link.call(self._link.files.Copy, request, f"{path} -> {to}")

    async def symlink(self, target: str, path: str) -> None:
        """Makes a symbolic link at `path`, which points to `target`."""
        request = pb.SymlinkRequest(
            workspace=self.id, path=path, target=target, request_id=request_id()
        )
        await self._link.call(self._link.files.Symlink, request, path)

    async def link(self, path: str, to: str) -> None:
        """Gives a file a second name in the same mount. A sync publishes each name as a copy."""
        request = pb.LinkRequest(
            workspace=self.id, from_path=path, to_path=to, request_id=request_id()
        )
        await self._link.call(self._link.files.Link, request, f"{path} -> {to}")

    async def set_attributes(
        self,
        path: str,
        *,
        mode: int | None = None,
        modified: datetime | None = None,
        size: int | None = None,
        follow_symlinks: bool = True,
    ) -> None:
        """Changes a file's permission bits, time or length. What is left out stays as it is."""
        batch = Batch()
        batch.set_attributes(
            path, mode=mode, modified=modified, size=size, follow_symlinks=follow_symlinks
        )
        await self.apply(batch)

    async def apply(self, batch: Batch, *, keep_going: bool = False) -> dict[int, OSError]:
        """Makes a batch's changes in their order, in one commit and as one step of `undo`.

        If one fails, this raises and none is made. With `keep_going` the others are still made,
        and the result has the error of each skipped change, by its index in the batch.
        """
        request = pb.ApplyRequest(
            workspace=self.id, operations=batch._operations, request_id=request_id()
        )
        for operation in request.operations:
            operation.may_fail = keep_going
        reply = await self._link.call(self._link.files.Apply, request)
        skipped = {}
        for result in reply.results:
            if result.HasField("failure"):
                path = batch._paths[result.index]
                skipped[result.index] = named(result.failure.errno, result.failure.message, path)
        return skipped
