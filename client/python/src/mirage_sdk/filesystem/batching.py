"""`pipe` and `rm` of many files, in one commit where they fit into one batch."""

import posixpath
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from mirage_sdk.batch import MAX_OPERATIONS, Batch
from mirage_sdk.blocking import Workspace

if TYPE_CHECKING:
    from mirage_sdk.filesystem.system import MirageFileSystem

# A batch is copied in memory, so more content than this is streamed, one file at a time.
_MAX_BYTES = 8 << 20


def _shared_workspace(fs: "MirageFileSystem", paths: Collection[str]) -> Workspace | None:
    """The workspace of these paths, if they are all in one and a batch suits their number."""
    if not 1 < len(paths) <= MAX_OPERATIONS:
        return None
    first, *others = (fs._locate(path)[0] for path in paths)
    return first if all(other.id == first.id for other in others) else None


def try_pipe(fs: "MirageFileSystem", files: Mapping[str, bytes]) -> bool:
    """Writes the files and makes their directories. False means that nothing has been done."""
    if not all(isinstance(content, bytes) for content in files.values()):
        return False
    workspace = _shared_workspace(fs, files)
    if workspace is None or sum(map(len, files.values())) > _MAX_BYTES:
        return False
    contents = {fs._locate(path)[1]: content for path, content in files.items()}
    batch = Batch()
    for directory in sorted({posixpath.dirname(path) for path in contents}):
        if not fs.exists(workspace.id + directory):
            batch.mkdir(directory, parents=True)
    for path, content in contents.items():
        batch.write(path, content)
    if len(batch) > MAX_OPERATIONS:
        return False
    workspace.apply(batch)
    return True


def try_remove(fs: "MirageFileSystem", paths: list[str], recursive: bool) -> bool:
    """Removes the paths in their order. False means that nothing has been done."""
    workspace = _shared_workspace(fs, paths)
    if workspace is None:
        return False
    batch = Batch()
    for path in paths:
        batch.remove(fs._locate(path)[1], recursive=recursive)
    workspace.apply(batch)
    return True
