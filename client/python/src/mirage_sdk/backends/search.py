"""A search for a literal text, which runs in the workspace's shell so that no file is fetched."""

from collections.abc import Generator
from dataclasses import dataclass

from mirage_sdk.blocking import Workspace
from mirage_sdk.errors import named


@dataclass(frozen=True)
class Match:
    """A line that has the text."""

    path: str
    line: int
    text: str


def search(
    workspace: Workspace, text: str, path: str, *, names: str, timeout: float
) -> Generator[Match, None, None]:
    """The matches at or below `path`, in files whose names fit the shell pattern `names`.

    If some files could not be searched, it raises after the matches of the others.
    """
    script = 'grep -rnHIZF --include="$1" -e "$2" -- "$3"'
    pending = b""
    complaints = b""
    with workspace.stream(script, names, text, path, timeout=timeout) as run:
        for output in run:
            if output.stream == "stderr":
                complaints += output.data
                continue
            pending += output.data
            matches, pending = _parse(pending)
            yield from matches
    if run.exit_code == 124:
        raise named("ETIMEDOUT", f"the search took more than {timeout} seconds")
    if run.exit_code not in (0, 1):
        raise named("EIO", complaints[:1000].decode(errors="replace").strip())


def _parse(output: bytes) -> tuple[list[Match], bytes]:
    """The whole records, each `PATH NUL LINE : TEXT LF`, and the bytes that are left."""
    matches: list[Match] = []
    start = 0
    while True:
        path_end = output.find(b"\0", start)
        record_end = output.find(b"\n", path_end + 1)
        if path_end < 0 or record_end < 0:
            return matches, output[start:]
        path = output[start:path_end].decode(errors="replace")
        number, _, line = output[path_end + 1 : record_end].partition(b":")
        text = line.decode("utf-8-sig", errors="replace").rstrip("\r")
        matches.append(Match(path, int(number), text))
        start = record_end + 1
