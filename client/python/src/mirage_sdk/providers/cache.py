"""The inputs of earlier commands, by checksum."""

import shutil
import tempfile
import threading
import uuid
import weakref
from collections import OrderedDict
from pathlib import Path

# What a file costs at the least, so that small ones are bounded in number too.
_BLOCK = 4096

Key = tuple[str, str, str]
"""A credential, a tenant and a checksum: whoever only knows a checksum must not get the file."""


class InputCache:
    """Keeps up to `capacity` bytes in a temporary directory, and drops the least recently used.

    Files are copied in and out, since a command may change its own.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity, self._used = capacity, 0
        self._files: OrderedDict[Key, tuple[Path, int]] = OrderedDict()
        self._lock = threading.Lock()
        self._directory = Path(tempfile.mkdtemp(prefix="mirage-inputs-"))
        weakref.finalize(self, shutil.rmtree, self._directory, ignore_errors=True)

    def fetch(self, key: Key, to: Path) -> bool:
        """Copies the file, if it is here."""
        with self._lock:
            if key not in self._files:
                return False
            self._files.move_to_end(key)
            kept, _ = self._files[key]
        try:
            shutil.copyfile(kept, to)
        except FileNotFoundError:
            return False
        return True

    def keep(self, key: Key, file: Path) -> None:
        cost = max(file.stat().st_size, _BLOCK)
        if cost > self._capacity:
            return
        kept = self._directory / uuid.uuid4().hex
        try:
            shutil.copyfile(file, kept)
        except OSError:
            # A full disk costs a later transfer, not this command.
            kept.unlink(missing_ok=True)
            return
        with self._lock:
            self._drop(key)
            while self._used + cost > self._capacity:
                self._drop(next(iter(self._files)))
            self._files[key] = kept, cost
            self._used += cost

    def _drop(self, key: Key) -> None:
        if key in self._files:
            kept, cost = self._files.pop(key)
            kept.unlink(missing_ok=True)
            self._used -= cost
