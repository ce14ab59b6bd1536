"""The framework's session, with its commands, files and snapshots on those of a workspace.

The framework saves a sandbox as a tar of its root, and restores it by emptying the root first.
Here that would fetch a whole bucket, and then stage its deletion. So what the framework stores
is only the name of one of Mirage's snapshots.
"""

import contextlib
import io
import json
import time
import uuid
import warnings
from pathlib import Path
from typing import Literal

from agents.sandbox import errors
from agents.sandbox.files import EntryKind, FileEntry
from agents.sandbox.session.base_sandbox_session import BaseSandboxSession
from agents.sandbox.session.sandbox_session_state import SandboxSessionState
from agents.sandbox.session.workspace_payloads import coerce_write_payload
from agents.sandbox.types import ExecResult, Permissions, User

from mirage_sdk.aio import AsyncWorkspace
from mirage_sdk.backends.openai_agents.patches import PatchRepairs
from mirage_sdk.records import Stat

_TIMEOUT_EXIT_CODE = 124
# Enough for a snapshot's name, so that another sandbox's archive is not read whole.
_MAX_REFERENCE_BYTES = 4096
_KINDS = {"file": EntryKind.FILE, "directory": EntryKind.DIRECTORY, "symlink": EntryKind.SYMLINK}


class MirageSessionState(SandboxSessionState):
    """What a later run needs to resume a session. It holds no credential."""

    type: Literal["mirage_sdk"] = "mirage_sdk"
    workspace_id: str
    saved_snapshot: str | None = None
    """The name of the workspace's snapshot from the session's last stop."""


class MirageSandboxSession(BaseSandboxSession):
    """One session. `MirageSandboxClient` makes it."""

    state: MirageSessionState

    def __init__(self, workspace: AsyncWorkspace, state: MirageSessionState) -> None:
        self.state = state
        self._workspace = workspace.as_tool()
        self._patches = PatchRepairs()
        self._is_running = False
        self._newest_snapshot: str | None = None

    async def running(self) -> bool:
        return self._is_running

    async def _prepare_backend_workspace(self) -> None:
        root = self.state.manifest.root
        try:
            await self._workspace.mkdir(root, parents=True)
        except OSError as error:
            message = f"cannot use {root} ({error.strerror}): mount it, or set the manifest's root"
            raise errors.WorkspaceStartError(path=Path(root), message=message) from error

    async def _after_start(self) -> None:
        self._is_running = True
        # The workspace outlives a stop, so a later start must not restore anything over it.
        self._set_start_state_preserved(True)

    async def _after_shutdown(self) -> None:
        self._is_running = False

    async def _exec_internal(
        self, *command: str | Path, timeout: float | None = None
    ) -> ExecResult:
        manifest = self.state.manifest
        env = await manifest.environment.resolve()
        started = time.monotonic()
        try:
            result = await self._workspace.exec(
                '"$@"', *map(str, command), cwd=manifest.root, env=env, timeout=timeout or None
            )
        except OSError as error:
            raise errors.ExecTransportError(command=command, message=error.strerror) from error
        is_late = timeout and time.monotonic() - started >= timeout
        if result.exit_code == _TIMEOUT_EXIT_CODE and is_late:
            raise errors.ExecTimeoutError(command=command, timeout_s=timeout)
        return ExecResult(stdout=result.stdout, stderr=result.stderr, exit_code=result.exit_code)

    async def read(self, path: Path, *, user: str | User | None = None) -> io.IOBase:
        _refuse_user(user)
        path = self.normalize_path(path)
        data = await self._read(path, None)
        self._patches.note_read(path, data)
        return io.BytesIO(data)

    async def _read_bounded(self, path: Path, *, max_bytes: int) -> bytes:
        return await self._read(self.normalize_path(path), max_bytes)

    async def _read(self, path: Path, length: int | None) -> bytes:
        try:
            return await self._workspace.read(path.as_posix(), length=length)
        except FileNotFoundError as error:
            raise errors.WorkspaceReadNotFoundError(path=path, cause=error) from error
        except OSError as error:
            raise errors.WorkspaceArchiveReadError(path=path, cause=error) from error

    async def write(self, path: Path, data: io.IOBase, *, user: str | User | None = None) -> None:
        _refuse_user(user)
        await self._write(path, data, exclusive=False)

    async def _write_new_file(
        self,
        path: Path,
        data: io.IOBase,
        *,
        user: str | User | None = None,
        owner_only: bool = False,
    ) -> None:
        """A workspace has one user, so `owner_only` always holds."""
        _refuse_user(user)
        await self._write(path, data, exclusive=True)

    async def _write(self, path: Path, data: io.IOBase, *, exclusive: bool) -> None:
        path = self.normalize_path(path, for_write=True)
        content = coerce_write_payload(path=path, data=data).stream.read()
        content = self._patches.repair(path, content)
        try:
            await self._workspace._refuse_view(path.as_posix())
            await self._workspace.make_parents(path.as_posix())
            await self._workspace.write(path.as_posix(), content, exclusive=exclusive)
        except FileExistsError:
            raise
        except OSError as error:
            message = f"cannot write {path}: {error.strerror}"
            raise errors.WorkspaceArchiveWriteError(path=path, message=message) from error

    async def same_file(
        self,
        left: Path | str,
        right: Path | str,
        *,
        follow_symlinks: bool = True,
        user: str | User | None = None,
    ) -> bool:
        # A patch that moves a file asks this between its read and its write.
        self._patches.note_move(self.normalize_path(left), self.normalize_path(right))
        return await super().same_file(left, right, follow_symlinks=follow_symlinks, user=user)

    async def ls(self, path: Path | str, *, user: str | User | None = None) -> list[FileEntry]:
        """The framework would parse the output of `ls`, which is cut for a large directory."""
        _refuse_user(user)
        directory = self.normalize_path(path).as_posix()
        try:
            entries = await self._workspace.listdir(directory)
        except (FileNotFoundError, NotADirectoryError):
            return await super().ls(path)
        return [_file_entry(entry) for entry in entries]

    async def persist_workspace(self) -> io.IOBase:
        """Takes a snapshot of the workspace, and gives a reference to it."""
        name = f"openai-agents-{uuid.uuid4().hex}"
        await self._workspace.snapshot(name)
        self._newest_snapshot = name
        reference = {"workspace": self.state.workspace_id, "snapshot": name}
        return io.BytesIO(json.dumps(reference).encode())

    async def hydrate_workspace(self, data: io.IOBase) -> None:
        """Restores the snapshot that a reference from `persist_workspace` names."""
        try:
            reference = json.loads(data.readline(_MAX_REFERENCE_BYTES))
            workspace_id = reference["workspace"]
            name = reference["snapshot"]
        except (ValueError, KeyError, TypeError):
            raise ValueError("the snapshot was not saved by a Mirage session") from None
        if workspace_id != self.state.workspace_id:
            raise ValueError(f"the snapshot is of another workspace, {workspace_id}")
        if published := await self._workspace.restore(name):
            paths = ", ".join(published)
            warnings.warn(f"published since the snapshot, and not restored: {paths}", stacklevel=2)

    async def _persist_snapshot(self) -> None:
        """The new reference replaces that of the last stop, whose snapshot is then of no use."""
        self._newest_snapshot = None
        await super()._persist_snapshot()
        replaced = self.state.saved_snapshot
        self.state.saved_snapshot = self._newest_snapshot
        if replaced and self._newest_snapshot:
            with contextlib.suppress(FileNotFoundError):
                await self._workspace.delete_snapshot(replaced)

    def _should_compute_snapshot_fingerprint_on_persist(self) -> bool:
        """A fingerprint would read every file of every source."""
        return False

    async def _can_reuse_restorable_snapshot_workspace(self) -> bool:
        """A resumed session restores nothing: that would drop what others have staged since."""
        return self._can_reuse_preserved_workspace_on_resume()

    async def _clear_workspace_root_on_resume(self) -> None:
        """Mirage's `restore` replaces what is staged by itself."""


def _refuse_user(user: str | User | None) -> None:
    if user is not None:
        raise ValueError("a Mirage workspace has no users, so leave out `user` and `run_as`")


def _file_entry(stat: Stat) -> FileEntry:
    permissions = Permissions.from_mode(stat.mode)
    permissions.directory = stat.kind == "directory"
    return FileEntry(
        path=stat.path,
        permissions=permissions,
        owner="root",
        group="root",
        size=stat.size or 0,
        kind=_KINDS.get(stat.kind, EntryKind.OTHER),
    )
