"""A source of files. proto/mirage/v1/backend_provider.proto has the rules."""

import itertools
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import IO, Any, ClassVar

import grpc

from mirage_sdk.errors import named
from mirage_sdk.link.blocking import Data, chunks
from mirage_sdk.providers.failures import reported
from mirage_sdk.v1 import backend_provider_pb2 as pb
from mirage_sdk.v1.backend_provider_pb2_grpc import add_BackendProviderServiceServicer_to_server

_MISSING = grpc.StatusCode.NOT_FOUND
_IN_MEMORY = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Info:
    """What is at a path."""

    directory: bool = False
    size: int | None = None
    version: str | None = None
    """Differs whenever the content does. A hash of the content will do."""
    modified: datetime | None = None


@dataclass(frozen=True)
class Condition:
    """What a path must hold for a change to go ahead."""

    absent: bool = False
    version: str | None = None

    def check(self, current: str | None) -> None:
        """Raises `ConflictError` unless the file's version, or `None` for no file, will do."""
        if (self.absent and current is not None) or self.version not in (None, current):
            raise named("ESTALE", "the file has changed")


class Backend(ABC):
    """Subclass it, and set the flags for what it can do. Methods are called from many threads.

    A path has no slash at either end, and the root is "". Raise `FileNotFoundError` and its kin.
    """

    ranges: ClassVar[bool] = False
    """`read` honours its offset and length."""
    versions: ClassVar[bool] = False
    """Every file has a version."""
    writes: ClassVar[bool] = False
    """`write` and `delete` work. It needs `versions`."""
    conditional_writes: ClassVar[bool] = False
    """They check their condition and make the change as one step."""
    empty_directories: ClassVar[bool] = False
    """`mkdir` and `rmdir` work, and a directory stays when its last entry goes."""

    @abstractmethod
    def stat(self, path: str) -> Info:
        """Describes a file or a directory."""

    @abstractmethod
    def listdir(self, path: str) -> Iterable[tuple[str, Info]]:
        """The names in a directory, in any order."""

    @abstractmethod
    def read(self, path: str, offset: int, length: int | None) -> tuple[Info, Data]:
        """The whole file's description, and the bytes of that version, which may be an iterable."""

    def write(self, path: str, content: IO[bytes], condition: Condition) -> str:
        """Makes or replaces a file and the directories above it, and gives the new version.

        All of `content` has arrived by now.
        """
        raise NotImplementedError("this source cannot write")

    def delete(self, path: str, condition: Condition) -> None:
        """Removes a file, if there is one."""
        raise NotImplementedError("this source cannot delete")

    def mkdir(self, path: str) -> None:
        """Makes a directory and those above it, unless it exists."""
        raise NotImplementedError("this source has no empty directories")

    def rmdir(self, path: str) -> None:
        """Removes a directory if it is empty, and otherwise does nothing."""
        raise NotImplementedError("this source has no empty directories")

    def _add_to(self, server: grpc.Server) -> None:
        service: Any = _Service(self)
        add_BackendProviderServiceServicer_to_server(service, server)


def _checked(path: str) -> str:
    if path and ("\0" in path or {"", ".", ".."} & set(path.split("/"))):
        raise ValueError("a malformed path")
    return path


def _message(info: Info) -> pb.PathInfo:
    return pb.PathInfo(
        directory=info.directory, size=info.size, version=info.version, modify_time=info.modified
    )


def _condition(message: pb.FileCondition) -> Condition:
    return Condition(message.absent, message.version if message.HasField("version") else None)


class _Service:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def DescribeSource(self, *_: object) -> pb.DescribeSourceResponse:
        return pb.DescribeSourceResponse(
            ranges=self._backend.ranges,
            versions=self._backend.versions,
            writes=self._backend.writes,
            conditional_writes=self._backend.conditional_writes,
            empty_directories=self._backend.empty_directories,
        )

    def StatPath(
        self, request: pb.StatPathRequest, context: grpc.ServicerContext
    ) -> pb.StatPathResponse:
        with reported(context, _MISSING):
            return pb.StatPathResponse(info=_message(self._backend.stat(_checked(request.path))))

    def ListDirectory(
        self, request: pb.ListDirectoryRequest, context: grpc.ServicerContext
    ) -> Iterator[pb.ListDirectoryResponse]:
        with reported(context, _MISSING):
            found = self._backend.listdir(_checked(request.path))
            entries = (pb.DirectoryEntry(name=name, info=_message(info)) for name, info in found)
            while batch := list(itertools.islice(entries, 1000)):
                yield pb.ListDirectoryResponse(entries=batch)

    def ReadFile(
        self, request: pb.ReadFileRequest, context: grpc.ServicerContext
    ) -> Iterator[pb.ReadFileResponse]:
        with reported(context, _MISSING):
            length = request.length if request.HasField("length") else None
            info, data = self._backend.read(_checked(request.path), request.offset, length)
            try:
                yield pb.ReadFileResponse(info=_message(info))
                yield from (pb.ReadFileResponse(data=chunk) for chunk in chunks(data))
            finally:
                if close := getattr(data, "close", None):
                    close()

    def WriteFile(
        self, requests: Iterator[pb.WriteFileRequest], context: grpc.ServicerContext
    ) -> pb.WriteFileResponse:
        with reported(context), tempfile.SpooledTemporaryFile(_IN_MEMORY) as content:
            first = next(requests, pb.WriteFileRequest())
            path = _checked(first.path)
            for request in itertools.chain([first], requests):
                content.write(request.data)
                if content.tell() > first.size:
                    break
                if request.finish and content.tell() == first.size:
                    content.seek(0)
                    version = self._backend.write(path, content, _condition(first.condition))
                    return pb.WriteFileResponse(version=version)
            raise ValueError("the write was cut off, or did not have the size that it gave")

    def DeleteFile(
        self, request: pb.DeleteFileRequest, context: grpc.ServicerContext
    ) -> pb.DeleteFileResponse:
        with reported(context, _MISSING):
            self._backend.delete(_checked(request.path), _condition(request.condition))
        return pb.DeleteFileResponse()

    def MakeDirectory(
        self, request: pb.MakeDirectoryRequest, context: grpc.ServicerContext
    ) -> pb.MakeDirectoryResponse:
        with reported(context):
            self._backend.mkdir(_checked(request.path))
        return pb.MakeDirectoryResponse()

    def RemoveDirectory(
        self, request: pb.RemoveDirectoryRequest, context: grpc.ServicerContext
    ) -> pb.RemoveDirectoryResponse:
        with reported(context):
            self._backend.rmdir(_checked(request.path))
        return pb.RemoveDirectoryResponse()
