"""What a model has read of each file, so that it does not replace lines that it has not seen."""

import posixpath
from dataclasses import dataclass

from mirage_sdk.errors import named


@dataclass(frozen=True)
class _Reading:
    version: str | None
    unread: list[range]
    """The lines of that version that the model has not seen, counted from 0."""


class SeenFiles:
    """The files that the model has read. One that it has never read may be replaced."""

    def __init__(self) -> None:
        self._readings: dict[str, _Reading] = {}

    def note_read(self, path: str, version: str | None, shown: range, total: int) -> None:
        reading = self._readings.get(_key(path))
        if reading is None or reading.version != version:
            reading = _Reading(version, [range(total)])
        unread = []
        for gap in reading.unread:
            unread.append(range(gap.start, min(gap.stop, shown.start)))
            unread.append(range(max(gap.start, shown.stop), gap.stop))
        self._readings[_key(path)] = _Reading(version, [gap for gap in unread if gap])

    def note_edit(self, path: str, before: str | None, after: str | None, total: int) -> None:
        reading = self._readings.get(_key(path))
        if reading is None or reading.version != before:
            return
        # The lines may have moved, so after a partial read none of them counts as read.
        unread = [range(total)] if reading.unread and total else []
        self._readings[_key(path)] = _Reading(after, unread)

    def note_write(self, path: str, version: str | None) -> None:
        self._readings[_key(path)] = _Reading(version, [])

    def has(self, path: str) -> bool:
        return _key(path) in self._readings

    def check_replaceable(self, path: str, version: str | None) -> None:
        reading = self._readings.get(_key(path))
        if reading is None:
            return
        if reading.version != version:
            raise named("EPERM", "it has changed since you saw it. Read it again, or edit it")
        if reading.unread:
            gap = reading.unread[0]
            lines = f"lines {gap.start + 1} to {gap.stop}"
            raise named("EPERM", f"you have not read {lines}. Read them first, or edit the file")


def _key(path: str) -> str:
    # `normpath` would keep two leading slashes.
    return posixpath.normpath("/" + path.lstrip("/"))
