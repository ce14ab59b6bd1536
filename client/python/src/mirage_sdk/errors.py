"""Mirage's errors as Python's own: each is an `OSError` with an errno."""

import errno
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mirage_sdk.records import Result, SyncReport
    from mirage_sdk.reviews import MergeConflict

# Linux's number, for platforms that have no name for it.
EKEYREJECTED: int = getattr(errno, "EKEYREJECTED", 129)


class ConflictError(OSError):
    """Someone else changed a file first (`ESTALE`). Nothing was overwritten."""

    report: "SyncReport | None" = None
    """What became of each path, if the conflict was found by a sync."""


class MergeConflictError(ConflictError):
    """Both sides of a merge have changed a path. Nothing was merged."""

    def __init__(self, conflicts: "list[MergeConflict]") -> None:
        super().__init__(errno.ESTALE, conflicts[0].reason, conflicts[0].path)
        self.conflicts = conflicts

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.conflicts,)


class CheckError(PermissionError):
    """One of the workspace's checks has failed, so nothing was published."""

    def __init__(self, check: str, result: "Result") -> None:
        super().__init__(errno.EPERM, f"the check {check} failed: {ScriptError(result)}")
        self.check = check
        self.result = result

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.check, self.result)


class AuthenticationError(PermissionError):
    """The server refused the credential, or there was none (`EKEYREJECTED`)."""


class ViewWarning(UserWarning):
    """A view has left something out, such as a table's title, or has guessed, as at an encoding."""


class DriftWarning(UserWarning):
    """The source of an imported change has moved on, so a sync will report a conflict there."""

    def __init__(self, paths: list[str], count: int) -> None:
        super().__init__(paths, count)
        self.paths = paths
        """The first 1,000 of them."""
        self.count = count

    def __str__(self) -> str:
        return f"the source has changed under {self.count} staged paths, such as {self.paths[0]}"


class ScriptError(Exception):
    """A script exited with another code than 0."""

    def __init__(self, result: "Result") -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        said = self.result.stderr[-1000:].decode(errors="replace").strip()
        return f"the script exited with {self.result.exit_code}" + (said and f": {said}")


_CLASSES: dict[str, type[OSError]] = {
    "ESTALE": ConflictError,
    "EKEYREJECTED": AuthenticationError,
    "EHOSTUNREACH": ConnectionError,
}


def named(name: str, message: str, path: str | None = None) -> OSError:
    """The error for an errno's name. `OSError` itself picks `FileNotFoundError` and its kin."""
    number = EKEYREJECTED if name == "EKEYREJECTED" else getattr(errno, name, errno.EIO)
    kind = _CLASSES.get(name, OSError)
    return kind(number, message) if path is None else kind(number, message, path)
