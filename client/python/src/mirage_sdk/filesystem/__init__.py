"""`mirage://WORKSPACE/path` for fsspec, and so for pandas, pyarrow and others."""

from mirage_sdk.filesystem.system import MirageFileSystem

__all__ = ["MirageFileSystem"]
