"""Undoes what the framework's `apply_patch` does to bytes outside the patch.

It gives a whole file CRLF if one line has that, and it puts new first lines before a byte-order
mark. It has no hook, and a session sees only a read and then a write. So the session notes which
files are at risk when they are read, and repairs the next write if it shows one of those two signs.
"""

import codecs
from pathlib import Path

from mirage_sdk.backends.text import TextFile


class PatchRepairs:
    """The files that were read and are at risk, until they are written."""

    def __init__(self) -> None:
        self._originals: dict[Path, TextFile] = {}

    def note_read(self, path: Path, data: bytes) -> None:
        self._originals.pop(path, None)
        if b"\r\n" not in data and not data.startswith(codecs.BOM_UTF8):
            return
        file = TextFile(data)
        if file.is_exact and (file.has_mixed_line_ends or file.mark):
            self._originals[path] = file

    def note_move(self, source: Path, destination: Path) -> None:
        if source in self._originals:
            self._originals[destination] = self._originals.pop(source)

    def repair(self, path: Path, data: bytes) -> bytes:
        original = self._originals.pop(path, None)
        if original is None:
            return data
        mark = codecs.BOM_UTF8
        if original.mark == mark and not data.startswith(mark) and b"\n" + mark in data:
            data = mark + data.replace(b"\n" + mark, b"\n", 1)
        is_all_crlf = data.count(b"\n") == data.count(b"\r\n")
        if original.has_mixed_line_ends and is_all_crlf:
            patched = TextFile(data)
            if patched.is_exact and patched.mark == original.mark:
                return original.encode(patched.text)
        return data
