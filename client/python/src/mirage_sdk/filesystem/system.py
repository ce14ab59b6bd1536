"""The filesystem's methods. Those of fsspec are replaced where they could lose data or hide a fault."""

import errno
import io
import os
import shutil
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from glob import has_magic
from typing import Any

from fsspec.callbacks import DEFAULT_CALLBACK, Callback
from fsspec.compression import compr
from fsspec.core import get_compression
from fsspec.implementations.local import LocalFileSystem
from fsspec.spec import AbstractBufferedFile, AbstractFileSystem
from typing_extensions import Unpack

from mirage_sdk.blocking import Client, Workspace, connect
from mirage_sdk.errors import ViewWarning
from mirage_sdk.filesystem import batching, moving, names
from mirage_sdk.filesystem.files import Compressing, Reading, Writing, close_at_exit
from mirage_sdk.link.settings import Settings
from mirage_sdk.records import Stat

_ABSENT = (FileNotFoundError, NotADirectoryError)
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


def _raise_unless_absent(error: OSError) -> None:
    if not isinstance(error, _ABSENT):
        raise error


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
        try:
            return _details(name, workspace.stat(inside))
        except FileNotFoundError:
            if not workspace._may_be_view(inside):
                raise
        # Only reading a view tells whether it exists. Its notes are for whoever reads all of it.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ViewWarning)
            workspace.read(inside, length=1)
        of_file = _details(name, workspace.stat(inside.rpartition("@")[0]))
        return of_file | {"type": "file", "size": None, "is_view": True}

    def glob(self, path: str, maxdepth: int | None = None, **options: Any) -> Any:
        """If no file fits a pattern such as `*.parquet@csv`, it gives that view of those that do."""
        found = super().glob(path, maxdepth, **options)
        files, _, view = path.rpartition("@")
        if found or not files or "/" in view or has_magic(view):
            return found
        views = [f"{file}@{view}" for file in super().glob(files, maxdepth)]
        views = [name for name in views if self.exists(name)]
        return {name: self.info(name) for name in views} if options.get("detail") else views

    def _type(self, path: str) -> str | None:
        # fsspec's own tests take any failure, a server that is down too, for a missing file.
        try:
            return str(self.info(path)["type"])
        except _ABSENT:
            return None

    def exists(self, path: str, **_: Any) -> bool:
        return self._type(path) is not None

    def isdir(self, path: str) -> bool:
        return self._type(path) == "directory"

    def isfile(self, path: str) -> bool:
        return self._type(path) == "file"

    def walk(
        self,
        path: str,
        maxdepth: int | None = None,
        topdown: bool = True,
        on_error: str | Callable[[OSError], None] = _raise_unless_absent,
        **options: Any,
    ) -> Iterator[Any]:
        """A directory that cannot be listed raises, so that no copy quietly goes without it."""
        yield from super().walk(path, maxdepth, topdown, on_error, **options)

    def expand_path(
        self,
        path: names.Paths,
        recursive: bool = False,
        maxdepth: int | None = None,
        assume_literal: bool = False,
        **options: Any,
    ) -> list[str]:
        if maxdepth is not None and maxdepth < 1:
            raise ValueError("maxdepth must be at least 1")
        found: set[str] = set()
        for each in names.as_list(path):
            if not assume_literal and names.is_pattern(self, each):
                with suppress(FileNotFoundError):
                    found.update(super().expand_path([each], recursive, maxdepth, **options))
            elif not recursive:
                found.add(self._strip_protocol(each))
            elif self.exists(each):
                found.add(self._strip_protocol(each))
                found.update(self.find(each, maxdepth=maxdepth, withdirs=True))
        if not found:
            raise FileNotFoundError(path)
        return sorted(found)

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

    def rm(self, path: names.Paths, recursive: bool = False, maxdepth: int | None = None) -> None:
        """A link is removed itself. fsspec's own would empty the directory that it leads to."""
        doomed: set[str] = set()
        for each in names.as_list(path):
            doomed.update(names.matches(self, each, maxdepth))
        deepest_first = sorted(doomed, reverse=True)
        if maxdepth is None and batching.try_remove(self, deepest_first, recursive):
            return
        for each in deepest_first:
            workspace, inside = self._locate(each)
            if recursive and maxdepth is not None:
                self._empty(each, maxdepth)
            workspace.remove(inside, recursive=recursive and maxdepth is None)

    def _empty(self, path: str, maxdepth: int) -> None:
        workspace, inside = self._locate(path)
        if workspace.stat(inside, follow_symlinks=False).kind == "directory":
            for entry in reversed(list(workspace.walk(inside, max_depth=maxdepth))):
                workspace.remove(entry.path)

    def mv(
        self,
        path1: names.Paths,
        path2: names.Paths,
        recursive: bool = False,
        maxdepth: int | None = None,
        **_: Any,
    ) -> None:
        moving.move(self, path1, path2, recursive, maxdepth)

    def copy(
        self,
        path1: names.Paths,
        path2: names.Paths,
        recursive: bool = False,
        maxdepth: int | None = None,
        on_error: str | None = None,
        **options: Any,
    ) -> None:
        """A file that is not found raises, in a recursive copy too, unless `on_error` is "ignore"."""
        path1, path2 = names.spell_out(self, path1, self, path2, recursive, maxdepth)
        super().copy(path1, path2, recursive, maxdepth, on_error or "raise", **options)

    def get(
        self,
        rpath: names.Paths,
        lpath: names.Paths,
        recursive: bool = False,
        callback: Callback = DEFAULT_CALLBACK,
        maxdepth: int | None = None,
        **options: Any,
    ) -> None:
        rpath, lpath = names.spell_out(self, rpath, LocalFileSystem(), lpath, recursive, maxdepth)
        super().get(rpath, lpath, recursive, callback, maxdepth, **options)

    def put(
        self,
        lpath: names.Paths,
        rpath: names.Paths,
        recursive: bool = False,
        callback: Callback = DEFAULT_CALLBACK,
        maxdepth: int | None = None,
        **options: Any,
    ) -> None:
        lpath, rpath = names.spell_out(LocalFileSystem(), lpath, self, rpath, recursive, maxdepth)
        super().put(lpath, rpath, recursive, callback, maxdepth, **options)

    def get_file(
        self,
        rpath: str,
        lpath: Any = None,
        callback: Callback = DEFAULT_CALLBACK,
        outfile: Any = None,
        **options: Any,
    ) -> None:
        """A local file is replaced only once all of its new content has come."""
        is_path = isinstance(lpath, str | os.PathLike) and outfile is None
        is_special = is_path and os.path.exists(lpath) and not os.path.isfile(lpath)
        if not is_path or is_special or not self.isfile(rpath):
            super().get_file(rpath, lpath, callback, outfile, **options)
            return
        target = os.path.realpath(lpath)
        directory = os.path.dirname(target)
        os.makedirs(directory, exist_ok=True)
        partial = os.path.join(directory, f".mirage-download-{uuid.uuid4().hex}")
        try:
            with open(partial, "xb") as file:
                with suppress(FileNotFoundError):
                    shutil.copymode(target, partial)
                super().get_file(rpath, file, callback, **options)
            os.replace(partial, target)
        finally:
            with suppress(FileNotFoundError):
                os.remove(partial)

    def put_file(
        self,
        lpath: str,
        rpath: str,
        callback: Callback = DEFAULT_CALLBACK,
        mode: str = "overwrite",
        **options: Any,
    ) -> None:
        """Reads the local file to its end. fsspec's own stops at the size that it had at first."""
        if os.path.isdir(lpath):
            self.makedirs(rpath, exist_ok=True)
            return
        opening = "xb" if mode == "create" else "wb"
        with open(lpath, "rb") as local, self.open(rpath, opening, **options) as remote:
            callback.set_size(os.fstat(local.fileno()).st_size)
            while chunk := local.read(self.blocksize):
                remote.write(chunk)
                callback.relative_update(len(chunk))

    def pipe(self, path: str | dict[str, bytes], value: Any = None, **options: Any) -> None:
        """Many small files of one workspace are written in one commit."""
        # In one of fsspec's transactions, each file has to wait for the end of that.
        may_batch = not options and not self._intrans
        if may_batch and isinstance(path, dict) and batching.try_pipe(self, path):
            return
        super().pipe(path, value, **options)

    def pipe_file(self, path: str, value: bytes, mode: str = "overwrite", **options: Any) -> None:
        """The server itself checks the mode "create", so that only one of two writers succeeds."""
        with self.open(path, "xb" if mode == "create" else "wb", **options) as file:
            file.write(value)

    def cp_file(self, path1: str, path2: str, **_: Any) -> None:
        (source, original), (target, copy) = self._locate(path1), self._locate(path2)
        details = self.info(path1)
        if details["type"] == "directory":
            target.mkdir(copy, parents=True)
            return
        target.make_parents(copy)
        if source.id == target.id and not details.get("is_view"):
            source.copy(original, copy)
        else:
            target.write(copy, source.read_stream(original))

    def open(
        self,
        path: str,
        mode: str = "rb",
        block_size: int | None = None,
        cache_options: dict[str, Any] | None = None,
        compression: str | None = None,
        **options: Any,
    ) -> Any:
        codec = get_compression(path, compression)
        # For a text mode, fsspec calls this again with the binary one.
        if codec is None or mode not in ("wb", "ab", "xb"):
            file = super().open(path, mode, block_size, cache_options, compression, **options)
        else:
            stored = super().open(path, mode, block_size, cache_options, **options)
            file = Compressing(compr[codec](stored, mode=mode[0]), stored)
        if "r" not in mode:
            close_at_exit(file)
            # In a cycle of references, the collector may close the file below a wrapper first.
            if isinstance(file, io.TextIOWrapper):
                file.reconfigure(write_through=True)
        return file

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
            return Writing(self, path, mode, block_size, autocommit)
        if mode != "rb":
            raise OSError(errno.ENOTSUP, f"the mode {mode!r} is not supported", path)
        details = self.info(path)
        if details["type"] == "directory":
            raise IsADirectoryError(errno.EISDIR, "Is a directory", path)
        if details["size"] is None:
            return io.BytesIO(workspace.read(inside))
        return Reading(self, details, block_size, options.get("cache_type"), cache_options)
