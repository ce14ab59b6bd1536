"""A source that keeps small files in one table of a SQLite database.

python examples/backend_provider.py files.db &
mirage conformance provider://127.0.0.1:7420
mirage run -m provider://127.0.0.1:7420@write:/db 'echo hello > /db/a.txt'
"""

import hashlib
import sqlite3
import sys
import threading
from typing import IO, Any

from mirage_sdk.providers import Backend, Condition, Info, serve

# "0" is the character after "/".
BELOW = "FROM files WHERE (:path = '' OR path > :path || '/' AND path < :path || '0')"


class Table(Backend):
    ranges = versions = writes = conditional_writes = True

    def __init__(self, database: str) -> None:
        self.lock = threading.RLock()
        self.db = sqlite3.connect(database, check_same_thread=False)
        self.query("PRAGMA journal_mode = WAL")
        self.query("CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, version, content)")

    def query(self, sql: str, **values: object) -> list[Any]:
        with self.lock, self.db:
            return self.db.execute(sql, values).fetchall()

    def file(self, path: str) -> Info | None:
        rows = self.query("SELECT length(content), version FROM files WHERE path = :p", p=path)
        return Info(size=rows[0][0], version=rows[0][1]) if rows else None

    def is_directory(self, path: str) -> bool:
        return not path or bool(self.query(f"SELECT 1 {BELOW} LIMIT 1", path=path))

    def stat(self, path: str) -> Info:
        if info := Info(directory=True) if self.is_directory(path) else self.file(path):
            return info
        raise FileNotFoundError("no such file")

    def listdir(self, path: str) -> list[tuple[str, Info]]:
        if not self.is_directory(path):
            raise FileNotFoundError("no such directory")
        entries = {}
        rows = self.query(f"SELECT path, length(content), version {BELOW}", path=path)
        for below, size, version in rows:
            name, is_deeper, _ = below.removeprefix(f"{path}/").partition("/")
            entries[name] = Info(directory=True) if is_deeper else Info(size=size, version=version)
        return list(entries.items())

    def read(self, path: str, offset: int, length: int | None) -> tuple[Info, bytes]:
        rows = self.query("SELECT content, version FROM files WHERE path = :p", p=path)
        if not rows:
            raise FileNotFoundError("no such file")
        content, version = rows[0]
        return Info(size=len(content), version=version), content[offset:][:length]

    def write(self, path: str, content: IO[bytes], condition: Condition) -> str:
        data = content.read()
        version = hashlib.sha256(data).hexdigest()
        with self.lock:
            if self.is_directory(path):
                raise IsADirectoryError("a directory is there")
            if any(self.file(path[:end]) for end, mark in enumerate(path) if mark == "/"):
                raise NotADirectoryError("a file is above it")
            old = self.file(path)
            condition.check(old.version if old else None)
            self.query("REPLACE INTO files VALUES (:p, :v, :data)", p=path, v=version, data=data)
        return version

    def delete(self, path: str, condition: Condition) -> None:
        with self.lock:
            if old := self.file(path):
                condition.check(old.version)
                self.query("DELETE FROM files WHERE path = :p", p=path)


serve(Table(sys.argv[1]))
