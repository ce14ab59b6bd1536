"""A command's copy of its files: laying it out, and finding what the command changed."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from mirage_sdk.link.blocking import chunks
from mirage_sdk.providers.cache import InputCache
from mirage_sdk.v1 import command_provider_pb2 as pb

Reply = pb.RunCommandResponse


def _mode(entry: pb.CommandEntry) -> int:
    return entry.mode & 0o777 | (0o700 if entry.executable else 0o600)


def _stays_inside(path: str, target: str) -> bool:
    """Whether a link cannot lead out of the copy, even by way of other such links."""
    names = [name for name in target.split("/") if name not in ("", ".")]
    ups = names.count("..")
    is_relative = bool(target) and not target.startswith("/")
    return is_relative and names[:ups] == [".."] * ups and ups < path.count("/")


class Scratch:
    """The directory that stands for the workspace's root in one call."""

    def __init__(self, root: Path, start: pb.CommandStart, cache: InputCache, caller: str) -> None:
        self._root, self._start, self._cache = root, start, cache
        self._owner = caller, start.tenant
        self._lacking: dict[str, list[pb.CommandEntry]] = {}

    def locate(self, path: str) -> Path:
        """The copy of a workspace's path."""
        if path == "/":
            return self._root
        top, *names = path.split("/")
        if top or not names or "\0" in path or {"", ".", ".."} & set(names):
            raise ValueError(f"a malformed path: {path!r}")
        return self._root.joinpath(*names)

    def lay_out(self) -> list[str]:
        """Makes what it can without content, and gives the checksums that it lacks."""
        for entry in self._start.entries:
            copy = self.locate(entry.path)
            if entry.is_directory:
                copy.mkdir(exist_ok=True)
            elif not self._cache.fetch((*self._owner, entry.sha256), copy):
                self._lacking.setdefault(entry.sha256, []).append(entry)
        return list(self._lacking)

    def receive(self, requests: Iterator[pb.RunCommandRequest]) -> None:
        """Takes the content that it lacks."""
        for checksum, (first, *others) in self._lacking.items():
            copy, digest = self.locate(first.path), hashlib.sha256()
            with copy.open("wb") as file:
                while file.tell() < first.size:
                    content = next(requests, pb.RunCommandRequest()).content
                    if content.sha256 != checksum:
                        raise ValueError(f"the content of {first.path} was cut off")
                    file.write(content.data)
                    digest.update(content.data)
            if digest.hexdigest() != checksum:
                raise ValueError(f"the content of {first.path} does not match its checksum")
            self._cache.keep((*self._owner, checksum), copy)
            for other in others:
                shutil.copyfile(copy, self.locate(other.path))
        for entry in self._start.entries:
            if not entry.is_directory:
                self.locate(entry.path).chmod(_mode(entry))
            if entry.HasField("modify_time"):
                os.utime(self.locate(entry.path), ns=(entry.modify_time.ToNanoseconds(),) * 2)
        for link in self._start.links:
            copy = self.locate(link.path)
            if copy.parent.resolve() != copy.parent or not _stays_inside(link.path, link.target):
                raise ValueError(f"the link {link.path} could lead out of the copy")
            copy.unlink(missing_ok=True)
            copy.symlink_to(link.target)

    def variables(self) -> dict[str, str]:
        """The script's variables, in which the paths of entries have become those of their copies."""
        paths = {entry.path for entry in self._start.entries}

        def relocate(value: bytes) -> str:
            parts = os.fsdecode(value).split(":")
            return ":".join(str(self.locate(it)) if it in paths else it for it in parts)

        return {os.fsdecode(it.name): relocate(it.value) for it in self._start.variables}

    def changes(self) -> Iterator[Reply]:
        """What differs from the entries now."""
        unseen = {entry.path: entry for entry in self._start.entries}
        links = {link.path: link.target for link in self._start.links}
        unseen |= {path: pb.CommandEntry(path=path) for path in links}
        directories = [""]
        while directories:
            directory = directories.pop()
            for name in sorted(os.listdir(self.locate(directory or "/"))):
                path = f"{directory}/{name}"
                copy, before = self.locate(path), unseen.pop(path, None)
                mode = copy.lstat().st_mode
                if stat.S_ISLNK(mode) and _stays_inside(path, target := os.readlink(copy)):
                    if target != links.get(path):
                        yield Reply(link=pb.CommandLink(path=path, target=target))
                    continue
                if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
                    raise ValueError(f"the command made {path}, a link out or a special file")
                if before and before.is_directory != stat.S_ISDIR(mode):
                    raise ValueError(f"the command swapped a file and a directory at {path}")
                if stat.S_ISREG(mode):
                    yield from self._file(path, copy, before)
                    continue
                directories.append(path)
                if not before:
                    yield Reply(directory=path)
        yield from (Reply(removed=path) for path in unseen)

    def _file(self, path: str, copy: Path, before: pb.CommandEntry | None) -> Iterator[Reply]:
        with copy.open("rb") as file:
            now = os.fstat(file.fileno())
            is_as_long = before is not None and before.size == now.st_size
            checksum = _sha256(file) if is_as_long else None
            mode = now.st_mode & 0o777
            if before and before.sha256 == checksum and mode == _mode(before):
                return
            file.seek(0)
            yield Reply(file=pb.CommandFile(path=path, executable=bool(mode & 0o100), mode=mode))
            yield from (Reply(data=chunk) for chunk in chunks(file))


def _sha256(file: BinaryIO) -> str:
    digest = hashlib.sha256()
    while chunk := file.read(1 << 20):
        digest.update(chunk)
    return digest.hexdigest()
