"""Which failed calls are made again, and what the others raise."""

import random
import time
import uuid
from typing import Any

import grpc
from google.rpc import error_details_pb2, status_pb2

from mirage_sdk.errors import named
from mirage_sdk.link.replicas import Replica, Replicas

# Seconds: enough for a server to restart, and too few to seem hung.
_PATIENCE = 3
_PATIENCE_WHEN_BUSY = 10

_Code = grpc.StatusCode
_LOST = (_Code.UNAVAILABLE, _Code.UNKNOWN, _Code.INTERNAL)
_NEAREST = {
    _Code.UNAVAILABLE: "EHOSTUNREACH",
    _Code.UNKNOWN: "EHOSTUNREACH",
    _Code.DEADLINE_EXCEEDED: "ETIMEDOUT",
    _Code.CANCELLED: "ECANCELED",
    _Code.UNIMPLEMENTED: "ENOTSUP",
    _Code.UNAUTHENTICATED: "EKEYREJECTED",
    _Code.PERMISSION_DENIED: "EACCES",
    _Code.OUT_OF_RANGE: "E2BIG",
}


def request_id() -> str:
    """An id that no other request has."""
    return uuid.uuid4().hex


def _details(error: grpc.RpcError) -> tuple[str | None, float]:
    """The errno that Mirage sent, if it was Mirage that ended the call, and its retry delay."""
    info, retry = error_details_pb2.ErrorInfo(), error_details_pb2.RetryInfo()
    trailers: Any = error.trailing_metadata()
    for key, value in trailers or ():
        if key == "grpc-status-details-bin":
            for detail in status_pb2.Status.FromString(value).details:
                _ = detail.Unpack(info) or detail.Unpack(retry)
    delay = retry.retry_delay.ToTimedelta().total_seconds()
    return info.reason if info.domain == "mirage" else None, delay


def to_error(error: grpc.RpcError, path: str | None = None) -> OSError:
    """The error for a failed call. One that Mirage did not send gets the nearest errno."""
    name = _details(error)[0] or _NEAREST.get(error.code(), "EIO")
    return named(name, error.details() or error.code().name, path)


class Attempts:
    """The attempts at one call. Unless it is `repeatable`, only what did nothing is made again."""

    def __init__(self, *, repeatable: bool, path: str | None = None) -> None:
        self._repeatable = repeatable
        self._path = path
        self._first_failure: float | None = None
        self._pause = 0.005
        self._chosen: tuple[Replicas, Replica] | None = None
        self._tried: set[Replica] = set()
        self._has_untried = False

    def choose(self, replicas: Replicas, key: str) -> Replica:
        """The replica for the next attempt. Each is tried once before any is tried again."""
        ranked = replicas.ranked(key)
        untried = [replica for replica in ranked if replica not in self._tried]
        replica = (untried or ranked)[0]
        self._chosen = replicas, replica
        self._tried.add(replica)
        self._has_untried = len(untried) > 1
        return replica

    def note_progress(self) -> None:
        """A reply has come, so a later failure gets the whole time again."""
        self._first_failure = None
        self._pause = 0.005

    def pause(self, error: grpc.RpcError) -> float:
        """The seconds to wait before the next attempt. If there is to be none, this raises."""
        self._first_failure = self._first_failure or time.monotonic()
        waited = time.monotonic() - self._first_failure
        name, delay = _details(error)
        if name == "EAGAIN" and 0 < delay <= min(_PATIENCE, _PATIENCE_WHEN_BUSY - waited):
            # Callers that were refused together must not come back together.
            return delay + random.uniform(0, max(delay / 2, waited / 8))
        said = error.details() or ""
        # A certificate that is not trusted now will not be trusted later.
        is_lost = name is None and error.code() in _LOST and "CERTIFICATE_VERIFY_FAILED" not in said
        # Only gRPC's text tells that a call never left. If that changes, fewer calls are repeated.
        is_unsent = said.startswith("failed to connect to all addresses")
        if is_lost and self._chosen:
            replicas, replica = self._chosen
            replicas.note_failure(replica)
        is_safe = self._repeatable or is_unsent
        if is_lost and is_safe and self._has_untried:
            return 0
        if is_lost and is_safe and waited < _PATIENCE:
            self._pause = min(self._pause * 2, 0.3)
            return self._pause * random.uniform(0.5, 1.5)
        raise to_error(error, self._path) from None
