"""`mv`, as renames. fsspec's own copies and then deletes, even where the copy is the original."""

import errno
import os
import posixpath
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from fsspec.utils import other_paths

from mirage_sdk.blocking import Workspace
from mirage_sdk.filesystem import names

if TYPE_CHECKING:
    from mirage_sdk.filesystem.system import MirageFileSystem


def move(
    fs: "MirageFileSystem",
    sources: names.Paths,
    target: names.Paths,
    recursive: bool,
    maxdepth: int | None,
) -> None:
    """Every move is checked before the first is made."""
    moves = _plan(fs, sources, target, recursive, maxdepth)
    taken = set()
    for old, new in moves:
        if new in taken:
            raise FileExistsError(errno.EEXIST, "two files would be moved to it", new)
        taken.add(new)
        if names.is_below(new, old):
            raise OSError(errno.EINVAL, "cannot move it into itself", old, None, new)
        if _is_directory(fs, old) and (not recursive or maxdepth is not None):
            cause = "a directory moves whole: give recursive=True and no maxdepth"
            raise IsADirectoryError(errno.EISDIR, cause, old)
    _check_order(fs, moves)
    for old, new in moves:
        _move_one(fs, old, new)


def _check_order(fs: "MirageFileSystem", moves: list[tuple[str, str]]) -> None:
    """Refuses a move onto or into what a later one is to take away."""
    if len(moves) < 2:
        return
    ids: dict[str, str] = {}

    def identify(path: str) -> PurePosixPath:
        workspace, inside = fs._locate(path)
        if workspace.id not in ids:
            ids[workspace.id] = workspace.info().id
        return PurePosixPath(posixpath.normpath(f"{ids[workspace.id]}/{inside}"))

    later: set[PurePosixPath] = set()
    for old, new in reversed(moves):
        target = identify(new)
        if not later.isdisjoint([target, *target.parents]):
            cause = "it is still to be moved itself: put that move first"
            raise FileExistsError(errno.EEXIST, cause, new)
        later.add(identify(old))


def _is_directory(fs: "MirageFileSystem", path: str) -> bool:
    workspace, inside = fs._locate(path)
    return workspace.stat(inside, follow_symlinks=False).kind == "directory"


def _plan(
    fs: "MirageFileSystem",
    sources: names.Paths,
    target: names.Paths,
    recursive: bool,
    maxdepth: int | None,
) -> list[tuple[str, str]]:
    """Each old path with its new one, by the rules of fsspec's `copy`."""
    if isinstance(target, list):
        pairs = zip(names.as_list(sources), target, strict=True)
        return [(fs._strip_protocol(old), fs._strip_protocol(new)) for old, new in pairs]
    place = fs._strip_protocol(target)
    if isinstance(sources, list):
        olds = [old for path in sources for old in names.matches(fs, path, maxdepth)]
        return [(old, names.inside(place, old)) for old in olds]
    source = os.fspath(sources)
    if names.is_pattern(fs, source):
        olds = _outermost(fs, names.matches(fs, source, maxdepth), recursive)
        if len(olds) <= 1:
            return [(old, names.inside(place, old)) for old in olds]
        return list(zip(olds, other_paths(olds, place), strict=True))
    old = fs._strip_protocol(source)
    if old == place:
        return [(old, place)]
    if source.endswith("/") and recursive and fs.isdir(old) and fs.isdir(place):
        return [(entry, names.inside(place, entry)) for entry in fs.ls(old, detail=False)]
    if names.means_directory(fs, os.fspath(target)) and not source.endswith("/"):
        return [(old, names.inside(place, old))]
    return [(old, place)]


def _outermost(fs: "MirageFileSystem", found: list[str], recursive: bool) -> list[str]:
    """What moves of a pattern's matches: a directory takes its files along, or else stays."""
    if not recursive:
        return [path for path in found if not _is_directory(fs, path)]
    covered = set()
    outermost = []
    for path in found:
        if posixpath.dirname(path) not in covered:
            outermost.append(path)
        covered.add(path)
    return outermost


def _move_one(fs: "MirageFileSystem", old: str, new: str) -> None:
    source, old_inside = fs._locate(old)
    target, new_inside = fs._locate(new)
    # One path may have the workspace's name, and the other its id.
    if source.id == target.id or source.info().id == target.info().id:
        target.make_parents(new_inside)
        source.rename(old_inside, new_inside)
    else:
        _move_between(source, old_inside, target, new_inside)


def _move_between(source: Workspace, old: str, target: Workspace, new: str) -> None:
    """Copies everything, and only then removes the versions that it has copied."""
    entries = [source.stat(old, follow_symlinks=False)]
    if entries[0].kind == "directory":
        _check_vacant(target, new)
        entries += source.walk(old)
    for entry in entries:
        if entry.kind not in ("file", "directory"):
            raise OSError(errno.EXDEV, "a link cannot move to another workspace", entry.path)
    target.make_parents(new)
    for entry in entries:
        copy = new + entry.path.removeprefix(old)
        if entry.kind == "directory":
            target.mkdir(copy, parents=True)
        else:
            content = source.read_stream(entry.path, version=entry.version)
            target.write(copy, content, exclusive=copy != new)
    for entry in reversed(entries):
        source.remove(entry.path, expected_version=entry.version if entry.kind == "file" else None)


def _check_vacant(workspace: Workspace, path: str) -> None:
    """As in a rename, a directory replaces only an empty one."""
    try:
        kind = workspace.stat(path, follow_symlinks=False).kind
    except FileNotFoundError:
        return
    if kind != "directory":
        raise NotADirectoryError(errno.ENOTDIR, "Not a directory", path)
    if workspace.listdir(path):
        raise OSError(errno.ENOTEMPTY, "Directory not empty", path)
