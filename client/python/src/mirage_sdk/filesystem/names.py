"""Which files a call means, and where each one goes.

fsspec takes every name with `*`, `?` or `[` for a pattern, so `r[1].txt` would mean `r1.txt`. Here
a name that exists means that file, and only one that does not is a pattern.
"""

import os
import posixpath
from glob import has_magic

from fsspec.spec import AbstractFileSystem

Path = str | os.PathLike[str]
Paths = Path | list[str]


def as_list(paths: Paths) -> list[str]:
    if isinstance(paths, str | os.PathLike):
        return [os.fspath(paths)]
    return [os.fspath(path) for path in paths]


def is_pattern(fs: AbstractFileSystem, path: str) -> bool:
    return has_magic(path) and not fs.lexists(path)


def matches(fs: AbstractFileSystem, path: str, maxdepth: int | None) -> list[str]:
    """The paths that a pattern fits, in order, or else the path itself."""
    if not is_pattern(fs, path):
        return [fs._strip_protocol(path)]
    found = fs.glob(path, maxdepth=maxdepth)
    if not found:
        raise FileNotFoundError(path)
    return sorted(found)


def is_below(path: str, directory: str) -> bool:
    return posixpath.normpath(path).startswith(posixpath.normpath(directory) + "/")


def means_directory(fs: AbstractFileSystem, target: str) -> bool:
    """Whether files go into `target`, rather than take its name."""
    return target.endswith("/") or bool(fs.isdir(target))


def inside(directory: str, source: str) -> str:
    return posixpath.join(directory, posixpath.basename(source))


def spell_out(
    source_fs: AbstractFileSystem,
    sources: Paths,
    target_fs: AbstractFileSystem,
    target: Paths,
    recursive: bool,
    maxdepth: int | None,
) -> tuple[Paths, Paths]:
    """The arguments for one of fsspec's copies.

    If a source only looks like a pattern, they are two lists, which fsspec takes as they are.
    """
    given = as_list(sources)
    if isinstance(target, list):
        return sources, target
    if not any(has_magic(path) and source_fs.lexists(path) for path in given):
        return sources, target
    goes_inside = isinstance(sources, list) or means_directory(target_fs, os.fspath(target))
    place = target_fs._strip_protocol(target)
    copies: dict[str, str] = {}
    for path in given:
        for root in matches(source_fs, path, maxdepth):
            keeps_name = goes_inside and not path.endswith("/")
            copy = inside(place, root) if keeps_name else place
            if not source_fs.isdir(root):
                copies[root] = copy
            elif recursive:
                for found in source_fs.find(root, maxdepth=maxdepth, withdirs=True):
                    copies[found] = copy + found.removeprefix(root)
    return list(copies), list(copies.values())
