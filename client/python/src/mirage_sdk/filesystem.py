"""`mirage://WORKSPACE/path` for fsspec, and so for pandas, pyarrow and others."""

import errno
import io
from datetime import datetime
from functools import cached_property
from typing import Any, Unpack

from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

from mirage_sdk.blocking import Client, Workspace, connect
from mirage_sdk.link.settings import Settings
from mirage_sdk.records import Stat

_TYPES = {"file": "file", "directory": "directory", "symlink": "link"}


def _details(name: str, stat: Stat) -> dict[str, Any]:
    return {
        "name": name,
        "type": _TYPES.get(stat.kind, "other"),
        "size": 0 if stat.kind == "directory" else stat.size,
        "mtime": stat.modified and stat.modified.timestamp(),
        "mode": stat.mode,
        "version": stat.version,
    }


class MirageFileSystem(AbstractFileSystem):
    """The workspaces of a data plane. The storage options are the arguments of `connect`.

    Writes are staged like any other, and make the directories that they need.
    """

    protocol = "mirage"
    # An instance holds the URL and the credential that the environment had when it was made.
    cachable = False

    def __init__(
        self,
        data_url: str | None = None,
        command_url: str | None = None,
        **settings: Unpack[Settings],
    ) -> None:
        super().__init__()
        self._connect = lambda: connect(data_url, command_url, **settings)

    @cached_property
    def client(self) -> Client:
        """The connection, which is made at the first call."""
        return self._connect()

    def _locate(self, path: str) -> tuple[Workspace, str]:
        name, _, inside = self._strip_protocol(path).lstrip("/").partition("/")
        if not name:
            raise OSError(errno.EINVAL, "expected mirage://WORKSPACE/path", path)
        return self.client.workspace(name), f"/{inside}"

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        name = self._strip_protocol(path)
        if not name:
            return {"name": "", "type": "directory", "size": 0}
        workspace, inside = self._locate(path)
        return _details(name, workspace.stat(inside))

    def exists(self, path: str, **_: Any) -> bool:
        # fsspec's own takes any failure, a server that is down too, for a missing file.
        try:
            self.info(path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def ls(self, path: str, detail: bool = True, **_: Any) -> list[Any]:
        entries: list[dict[str, Any]]
        if not self._strip_protocol(path):
            names = (info.name or info.id for info in self.client.workspaces())
            entries = [{"name": name, "type": "directory", "size": 0} for name in names]
        else:
            workspace, inside = self._locate(path)
            try:
                found = workspace.listdir(inside)
            except NotADirectoryError:
                found = [workspace.stat(inside)]
            entries = [_details(workspace.id + stat.path, stat) for stat in found]
        return entries if detail else [entry["name"] for entry in entries]

    def modified(self, path: str) -> datetime:
        workspace, inside = self._locate(path)
        if modified := workspace.stat(inside).modified:
            return modified
        raise OSError(errno.ENOTSUP, "the source keeps no time of change", path)

    def mkdir(self, path: str, create_parents: bool = True, **_: Any) -> None:
        workspace, inside = self._locate(path)
        if create_parents:
            workspace.make_parents(inside)
        workspace.mkdir(inside)

    def makedirs(self, path: str, exist_ok: bool = False) -> None:
        if not exist_ok:
            self.mkdir(path)
        elif not self.isdir(path):
            workspace, inside = self._locate(path)
            workspace.mkdir(inside, parents=True)

    def rmdir(self, path: str) -> None:
        if self.info(path)["type"] != "directory":
            raise NotADirectoryError(errno.ENOTDIR, "Not a directory", path)
        self._rm(path)

    def _rm(self, path: str) -> None:
        workspace, inside = self._locate(path)
        workspace.remove(inside)

    def cp_file(self, path1: str, path2: str, **_: Any) -> None:
        (source, original), (target, copy) = self._locate(path1), self._locate(path2)
        if source.stat(original).kind == "directory":
            target.mkdir(copy, parents=True)
            return
        target.make_parents(copy)
        if source.id == target.id:
            source.copy(original, copy)
        else:
            target.write(copy, source.read_stream(original))

    def _open(
        self,
        path: str,
        mode: str = "rb",
        block_size: int | None = None,
        autocommit: bool = True,
        cache_options: dict[str, Any] | None = None,
        **options: Any,
    ) -> "AbstractBufferedFile | io.BytesIO":
        workspace, inside = self._locate(path)
        if mode in ("wb", "ab", "xb"):
            return _Writing(self, path, mode, block_size, autocommit)
        if mode != "rb":
            raise OSError(errno.ENOTSUP, f"the mode {mode!r} is not supported", path)
        details = self.info(path)
        if details["type"] == "directory":
            raise IsADirectoryError(errno.EISDIR, "Is a directory", path)
        if details["size"] is None:
            return io.BytesIO(workspace.read(inside))
        return _Reading(self, details, block_size, options.get("cache_type"), cache_options)


class _Reading(AbstractBufferedFile):
    """Reads ranges of the version that was opened."""

    def __init__(
        self,
        fs: MirageFileSystem,
        details: dict[str, Any],
        block_size: int | None,
        cache_type: str | None,
        cache_options: dict[str, Any] | None,
    ) -> None:
        self._workspace, self._inside = fs._locate(details["name"])
        self._version = details["version"]
        super().__init__(
            fs,
            details["name"],
            block_size=block_size or 1 << 20,
            cache_type=cache_type or "readahead",
            cache_options=cache_options,
            size=details["size"],
        )
        self.details = details

    def _fetch_range(self, start: int, end: int) -> bytes:
        length = max(end - start, 0)
        return self._workspace.read(
            self._inside, offset=start, length=length, version=self._version
        )


class _Writing(AbstractBufferedFile):
    """Changes the file when it is closed, and not at all if its block raises."""

    def __init__(
        self, fs: MirageFileSystem, path: str, mode: str, block_size: int | None, autocommit: bool
    ) -> None:
        super().__init__(fs, path, mode, block_size or 1 << 20, autocommit)
        # If the next lines raise, there is nothing to flush.
        self.closed = True
        workspace, inside = fs._locate(path)
        workspace.make_parents(inside)
        self._writer = workspace.writer(inside, append=mode == "ab", exclusive=mode == "xb")
        self.closed = False

    def __exit__(self, kind: object = None, *_: object) -> None:
        if kind is not None:
            self.discard()
        self.close()

    def _upload_chunk(self, final: bool = False) -> None:
        assert self.buffer is not None
        self._writer.write(self.buffer.getvalue())
        if final and self.autocommit:
            self.commit()

    def commit(self) -> None:
        self._writer.commit()

    def discard(self) -> None:
        self._writer.discard()
        self.closed = True
