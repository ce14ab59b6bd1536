"""How to run a script."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TypedDict

from mirage_sdk.v1 import exec_pb2


class ScriptOptions(TypedDict, total=False):
    """The keywords of `exec` and `stream`."""

    cwd: str
    """The directory to start in. The default is the session's, or "/"."""
    env: Mapping[str, str]
    """Variables to export."""
    session: str
    """Keeps the directory, variables and functions for the next script. The default is none."""
    timeout: float | None
    """Seconds, after which the script stops with the exit code 124."""
    atomic: bool
    """Apply its changes only if it exits 0 and nobody changed its paths meanwhile."""
    dry_run: bool
    """Apply none of its changes, and add their diff to its output."""
    agent_id: str
    """A label for the journal."""


def encode(text: str | bytes) -> bytes:
    """UTF-8, except that a name from `os.listdir` or `sys.argv` gets its own bytes back."""
    return text.encode(errors="surrogateescape") if isinstance(text, str) else text


def to_request(
    workspace: str, script: str | bytes, args: Sequence[str | bytes], options: ScriptOptions
) -> exec_pb2.ExecRequest:
    if unknown := options.keys() - ScriptOptions.__optional_keys__:
        raise TypeError(f"unknown option {min(unknown)!r}")
    timeout = options.get("timeout")
    if timeout is not None and not timeout > 0:
        raise ValueError("a timeout must be more than 0 seconds")
    return exec_pb2.ExecRequest(
        workspace=workspace,
        script_bytes=encode(script),
        args=[encode(arg) for arg in args],
        cwd=options.get("cwd"),
        environment=options.get("env"),
        session=options.get("session"),
        timeout=None if timeout is None else timedelta(seconds=timeout),
        atomic=options.get("atomic", False),
        dry_run=options.get("dry_run", False),
        agent_id=options.get("agent_id"),
    )
