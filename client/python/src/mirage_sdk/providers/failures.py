"""From a provider's exceptions to gRPC's codes."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager

import grpc

from mirage_sdk.errors import ConflictError

logger = logging.getLogger("mirage_sdk.providers")

_Code = grpc.StatusCode
_BY_CLASS: list[tuple[type[Exception], grpc.StatusCode]] = [
    (FileNotFoundError, _Code.NOT_FOUND),
    (PermissionError, _Code.PERMISSION_DENIED),
    (ConnectionError, _Code.UNAVAILABLE),
    (NotImplementedError, _Code.UNIMPLEMENTED),
    (ValueError, _Code.INVALID_ARGUMENT),
]
_BY_ERRNO: dict[int | None, grpc.StatusCode] = {
    errno.ESTALE: _Code.ABORTED,
    errno.ENOSPC: _Code.RESOURCE_EXHAUSTED,
    errno.EDQUOT: _Code.RESOURCE_EXHAUSTED,
    errno.EINVAL: _Code.INVALID_ARGUMENT,
    errno.ENAMETOOLONG: _Code.INVALID_ARGUMENT,
}


def _code(error: Exception, misplaced: grpc.StatusCode) -> grpc.StatusCode | None:
    if isinstance(error, IsADirectoryError | NotADirectoryError | FileExistsError):
        return misplaced
    if isinstance(error, ConflictError):
        return _Code.ABORTED
    by_errno = _BY_ERRNO.get(error.errno) if isinstance(error, OSError) else None
    return next((code for kind, code in _BY_CLASS if isinstance(error, kind)), by_errno)


@contextmanager
def reported(
    context: grpc.ServicerContext, misplaced: grpc.StatusCode = _Code.FAILED_PRECONDITION
) -> Iterator[None]:
    """Ends the call on an exception. `misplaced` is for a file or a directory that is in the way.

    The user sees the text of an expected exception. That of any other may hold a secret, and is
    only logged.
    """
    try:
        yield
    except grpc.RpcError:
        raise
    except Exception as error:
        if code := _code(error, misplaced):
            text = isinstance(error, OSError) and error.strerror
            said = text or str(error) or type(error).__name__
            # A status travels in a header, which must be small and UTF-8.
            context.abort(code, said[:500].encode(errors="replace").decode())
        logger.exception("a call failed")
        context.abort(_Code.INTERNAL, f"it raised {type(error).__name__}: see the provider's log")
