"""Changes to files that are made together, in one commit."""

from datetime import datetime

from mirage_sdk.v1 import files_pb2 as pb

MAX_OPERATIONS = 10_000
"""The most changes that the server takes in one batch."""


class Batch:
    """A list of changes for `Workspace.apply`. Nothing is sent until then.

    Each change sees the result of those before it. A batch holds up to 10,000 changes and 64 MiB.
    """

    def __init__(self) -> None:
        self._operations: list[pb.Operation] = []
        self._paths: list[str] = []

    def __len__(self) -> int:
        return len(self._operations)

    def _add(self, path: str, operation: pb.Operation) -> None:
        self._operations.append(operation)
        self._paths.append(path)

    def write(
        self,
        path: str,
        data: bytes | str,
        *,
        append: bool = False,
        exclusive: bool = False,
        expected_version: str | None = None,
    ) -> None:
        """Writes bytes, or text as UTF-8. The options are those of `Workspace.write`."""
        header = pb.WriteHeader(path=path, exclusive=exclusive, expected_version=expected_version)
        if append:
            header.append = True
        # `memoryview` refuses None and numbers, which would otherwise become an empty or zeroed file.
        content = data.encode() if isinstance(data, str) else bytes(memoryview(data))
        self._add(path, pb.Operation(write=pb.WriteRequest(header=header, data=content)))

    def mkdir(self, path: str, *, parents: bool = False) -> None:
        """Makes a directory. With `parents` it makes those above too, and it may exist already."""
        self._add(path, pb.Operation(mkdir=pb.MkdirRequest(path=path, parents=parents)))

    def remove(
        self, path: str, *, recursive: bool = False, expected_version: str | None = None
    ) -> None:
        """Removes a file, a link or a directory."""
        delete = pb.DeleteRequest(path=path, recursive=recursive, expected_version=expected_version)
        self._add(path, pb.Operation(delete=delete))

    def rename(self, path: str, to: str) -> None:
        """Moves a file or a tree, also between mounts."""
        rename = pb.RenameRequest(from_path=path, to_path=to)
        self._add(f"{path} -> {to}", pb.Operation(rename=rename))

    def copy(self, path: str, to: str) -> None:
        """Copies a file inside the data plane."""
        self._add(f"{path} -> {to}", pb.Operation(copy=pb.CopyRequest(from_path=path, to_path=to)))

    def symlink(self, target: str, path: str) -> None:
        """Makes a symbolic link at `path`, which points to `target`."""
        self._add(path, pb.Operation(symlink=pb.SymlinkRequest(path=path, target=target)))

    def set_attributes(
        self,
        path: str,
        *,
        mode: int | None = None,
        modified: datetime | None = None,
        size: int | None = None,
        follow_symlinks: bool = True,
    ) -> None:
        """Changes a file's permission bits, time or length. What is left out stays as it is."""
        request = pb.SetAttributesRequest(
            path=path, mode=mode, size=size, no_follow=not follow_symlinks
        )
        if modified is not None:
            # Python takes a time without a zone as local, and protobuf would take it as UTC.
            request.modify_time.FromDatetime(modified.astimezone())
        self._add(path, pb.Operation(set_attributes=request))
