"""Open files. A reader gets one version, and a writer changes all of a file or none of it."""

import errno
import io
import sys
import warnings
from typing import IO, TYPE_CHECKING, Any

from fsspec.spec import AbstractBufferedFile

if TYPE_CHECKING:
    from mirage_sdk.filesystem.system import MirageFileSystem


class Reading(AbstractBufferedFile):
    """Reads ranges of the version that was opened."""

    def __init__(
        self,
        fs: "MirageFileSystem",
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


class Writing(AbstractBufferedFile):
    """Changes the file when it is closed, unless an exception or the garbage collector closes it.

    The wrappers around it, such as `TextIOWrapper` and those of pandas, call `close` whether or not
    their block has raised. So it looks for an exception itself.
    """

    def __init__(
        self, fs: "MirageFileSystem", path: str, mode: str, block_size: int | None, autocommit: bool
    ) -> None:
        super().__init__(fs, path, mode, block_size or 1 << 20, autocommit)
        # If the next lines raise, there is nothing to flush.
        self.closed = True
        # The server checks again when the write is applied.
        if mode == "xb" and fs.exists(path):
            raise FileExistsError(errno.EEXIST, "File exists", path)
        workspace, inside = fs._locate(path)
        workspace.make_parents(inside)
        self._writer = workspace.writer(inside, append=mode == "ab", exclusive=mode == "xb")
        # A file may be written from start to end inside an `except` block.
        self._exception_at_open = sys.exception()
        self._is_abandoned = False
        self.closed = False

    def __exit__(self, kind: object = None, *_: object) -> None:
        if kind is not None:
            self.discard()
        self.close()

    def __del__(self) -> None:
        self._is_abandoned = True
        self.close()

    def _dealloc_warn(self, _wrapper: object) -> None:
        """A `TextIOWrapper` that is being collected calls this, and then `close`."""
        self._is_abandoned = True

    def close(self) -> None:
        if self.closed:
            return
        exception = sys.exception()
        if self._is_abandoned:
            self._give_up("it was never closed")
        elif exception is not None and exception is not self._exception_at_open:
            self._give_up(f"it was closed during {type(exception).__name__}")
        else:
            super().close()

    def _give_up(self, cause: str) -> None:
        self.discard()
        warnings.warn(f"{self.path} is not written: {cause}", RuntimeWarning, stacklevel=3)

    def _upload_chunk(self, final: bool = False) -> None:
        assert self.buffer is not None
        self._writer.write(self.buffer.getvalue())
        if final and self.autocommit:
            self._writer.commit()

    def commit(self) -> None:
        """Applies the write, at the end of a transaction."""
        if not self.closed:
            raise ValueError(f"{self.path} is still open, so it may not be whole")
        self._writer.commit()

    def discard(self) -> None:
        self._writer.discard()
        self.closed = True


class Compressing(io.BufferedIOBase):
    """A compressor that closes the file below it, which `GzipFile` and its like do not."""

    def __init__(self, compressor: IO[bytes], file: Writing) -> None:
        self._compressor = compressor
        self._file = file

    def __del__(self) -> None:
        self._dealloc_warn(self)
        self.close()

    def _dealloc_warn(self, wrapper: object) -> None:
        self._file._dealloc_warn(wrapper)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        return self._compressor.write(data)

    def tell(self) -> int:
        return self._compressor.tell()

    def close(self) -> None:
        if self.closed:
            return
        try:
            self._compressor.close()
        finally:
            super().close()
            self._file.close()
