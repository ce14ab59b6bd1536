"""Open files. A reader gets one version, and a writer changes all of a file or none of it."""

import atexit
import dis
import errno
import inspect
import io
import sys
import warnings
import weakref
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


_unclosed: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()

# The attributes of each open file. In a cycle of references, the garbage collector would otherwise
# close its buffer or its compressor before the file has had its turn.
_parts: dict[int, dict[str, Any]] = {}


def close_at_exit(file: Any) -> None:
    """The garbage collector's last round comes too late for a call to a server."""
    _unclosed[id(file)] = file


@atexit.register
def _close_all() -> None:
    for file in reversed(list(_unclosed.values())):
        try:
            file.close()
        except (OSError, ValueError) as error:
            print(f"mirage_sdk: a file that was left open is not written: {error}", file=sys.stderr)


def _is_leaving_a_failed_block() -> bool:
    """Whether the caller was reached from the `__exit__` of a `with` block that has raised.

    Wrappers such as `TextIOWrapper` and those of pandas only call `close`, however their block
    ended. `sys.exc_info()` cannot tell that from a `close` in an `except` clause.
    """
    frame = inspect.currentframe()
    while frame is not None:
        if dis.opname[frame.f_code.co_code[frame.f_lasti]] == "WITH_EXCEPT_START":
            return True
        frame = frame.f_back
    return False


class Writing(AbstractBufferedFile):
    """Changes the file when it is closed, unless a `with` block that has raised closes it."""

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
        self._exception_at_open = sys.exc_info()[1]
        self._is_abandoned = False
        self.closed = False
        _parts[id(self)] = vars(self)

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
        exception = sys.exc_info()[1]
        if exception not in (None, self._exception_at_open) and _is_leaving_a_failed_block():
            self._give_up(f"its block raised {type(exception).__name__}")
            return
        try:
            super().close()
        except Exception as error:
            # The garbage collector would swallow the error.
            if not self._is_abandoned:
                raise
            self._give_up(str(error))
        finally:
            _parts.pop(id(self), None)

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
        _parts.pop(id(self), None)


class Compressing(io.BufferedIOBase):
    """A compressor that closes the file below it, which `GzipFile` and its like do not."""

    def __init__(self, compressor: IO[bytes], file: Writing) -> None:
        self._compressor = compressor
        self._file = file
        _parts[id(self)] = vars(self)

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
        except BaseException:
            self._file.discard()
            raise
        finally:
            _parts.pop(id(self), None)
            super().close()
            self._file.close()
