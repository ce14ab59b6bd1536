"""A workspace: its scripts, its settings and its history."""

import errno
import warnings
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Literal

from typing_extensions import Self, Unpack

from mirage_sdk.aio.calls import AsyncLink
from mirage_sdk.aio.execution import AsyncExecution
from mirage_sdk.aio.journal import AsyncJournal
from mirage_sdk.aio.services import AsyncServices
from mirage_sdk.endpoints import Endpoint, to_endpoint
from mirage_sdk.enums import from_word
from mirage_sdk.errors import MergeConflictError
from mirage_sdk.link.aio import Data
from mirage_sdk.link.retry import request_id
from mirage_sdk.listings import CommandInfo, SessionInfo, ViewInfo
from mirage_sdk.mounts import Mount, to_message
from mirage_sdk.records import Result, SyncPolicy, WorkspaceInfo
from mirage_sdk.reviews import MergeConflict, Merged
from mirage_sdk.scripts import ScriptOptions, encode, to_request
from mirage_sdk.v1 import (
    changes_pb2,
    exec_pb2,
    extensions_pb2,
    history_pb2,
    journal_pb2,
    sessions_pb2,
    workspaces_pb2,
)


class AsyncWorkspace(AsyncServices):
    """Mounts, and the changes staged on them.

    One that came from `mount` or `fork` is deleted at the end of its block. If it has unsynced
    changes it is kept, with a warning.
    """

    def __init__(self, link: AsyncLink, id: str, *, is_owned: bool = False) -> None:
        super().__init__(link, id)
        self._is_owned = is_owned
        self.journal = AsyncJournal(link, id)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, *_: object) -> None:
        try:
            if self._is_owned:
                await self.delete()
        except FileNotFoundError:
            pass
        except OSError as error:
            if error.errno != errno.EBUSY and kind is None:
                raise
            warnings.warn(f"the workspace {self.id} is kept: {error.strerror}", stacklevel=2)

    async def info(self) -> WorkspaceInfo:
        """Its mounts and settings."""
        request = workspaces_pb2.GetWorkspaceRequest(workspace=self.id)
        reply = await self._link.call(self._link.workspaces.GetWorkspace, request)
        return WorkspaceInfo._of(reply.workspace)

    async def delete(self, *, discard: bool = False) -> None:
        """Deletes it. With unsynced changes that is `EBUSY`, unless they are to be discarded."""
        request = workspaces_pb2.DeleteWorkspaceRequest(
            workspace=self.id, discard=discard, request_id=request_id()
        )
        await self._link.call(self._link.workspaces.DeleteWorkspace, request)
        self._is_owned = False

    async def add_mount(self, mount: str | Mount) -> None:
        """Adds a mount, under the rules of `Client.mount`."""
        parsed = Mount.parse(mount) if isinstance(mount, str) else mount
        message = to_message(parsed, is_per_user=self._link.planes.is_per_user)
        request = workspaces_pb2.AddMountRequest(
            workspace=self.id, mount=message, request_id=request_id()
        )
        await self._link.call(self._link.workspaces.AddMount, request)

    async def remove_mount(self, prefix: str) -> None:
        """Removes a mount. With unsynced changes there, that is `EBUSY`."""
        request = workspaces_pb2.RemoveMountRequest(
            workspace=self.id, prefix=prefix, request_id=request_id()
        )
        await self._link.call(self._link.workspaces.RemoveMount, request, prefix)

    async def set_sync_policy(self, policy: SyncPolicy) -> None:
        """Changes who publishes, and when. What is staged already stays staged."""
        request = workspaces_pb2.SetSyncPolicyRequest(
            workspace=self.id, sync_policy=from_word(workspaces_pb2.SyncPolicy, policy)
        )
        await self._link.call(self._link.workspaces.SetSyncPolicy, request)

    async def export(self) -> AsyncGenerator[bytes, None]:
        """Its mounts and staged changes, without secrets, as the pieces of a tar archive."""
        request = history_pb2.ExportRequest(workspace=self.id)
        async with aclosing(self._link.stream(self._link.history.Export, request)) as replies:
            async for reply in replies:
                yield reply.data

    def as_tool(self, *, allow_sync: bool = False) -> Self:
        """The same workspace, for calls that a model chooses.

        They and their scripts can sync only with `allow_sync`. Even then they cannot publish over a
        conflict, or under the policy `manual`.
        """
        return type(self)(self._link.as_tool(allow_sync=allow_sync), self.id)

    def as_agent(self, agent_id: str) -> Self:
        """The same workspace, for one of several agents that have one credential.

        Its `undo` reverts only its own calls and scripts.
        """
        return type(self)(self._link.as_agent(agent_id), self.id)

    async def exec(
        self,
        script: str | bytes,
        *args: str | bytes,
        stdin: str | bytes = b"",
        output_budget: int | None = None,
        **options: Unpack[ScriptOptions],
    ) -> Result:
        """Runs a script, with `args` as "$1" and so on. An exit code other than 0 does not raise.

        An output over `output_budget` (at most 1 MiB) keeps its head and its tail, and the result
        names a file that has all of it. `stream` cuts nothing.
        """
        request = to_request(self.id, script, args, options)
        request.stdin = encode(stdin)
        if output_budget is not None:
            request.output_budget = output_budget
        reply = await self._link.call(self._link.scripts.Exec, request, repeatable=False)
        paths = reply.stdout_path or None, reply.stderr_path or None
        return Result(reply.exit_code, reply.stdout, reply.stderr, *paths)

    def stream(
        self,
        script: str | bytes,
        *args: str | bytes,
        stdin: Data = b"",
        **options: Unpack[ScriptOptions],
    ) -> AsyncExecution:
        """Starts a script, whose output comes as it is written. `stdin` is read only on demand."""
        return AsyncExecution(self._link, to_request(self.id, script, args, options), stdin)

    async def cancel_script(self, entry_id: int) -> None:
        """Stops a running script, by the id of its entry in the journal."""
        request = journal_pb2.CancelExecRequest(workspace=self.id, id=entry_id)
        await self._link.call(self._link.journal.CancelExec, request)

    async def sessions(self) -> list[SessionInfo]:
        """The sessions that its scripts have left."""
        request = sessions_pb2.ListSessionsRequest(workspace=self.id)
        pages = self._link.pages(self._link.sessions.ListSessions, request)
        return [SessionInfo._of(session) async for page in pages for session in page.sessions]

    async def delete_session(self, name: str) -> None:
        """Forgets a session's directory, variables and functions."""
        request = sessions_pb2.DeleteSessionRequest(
            workspace=self.id, name=name, request_id=request_id()
        )
        await self._link.call(self._link.sessions.DeleteSession, request)

    async def undo(self) -> list[str]:
        """Reverts the caller's last change to files, and gives up to 1,000 of their paths."""
        request = history_pb2.UndoRequest(workspace=self.id, request_id=request_id())
        return list((await self._link.call(self._link.history.Undo, request)).paths)

    async def redo(self) -> list[str]:
        """Applies again what the caller's last `undo` reverted."""
        request = history_pb2.RedoRequest(workspace=self.id, request_id=request_id())
        return list((await self._link.call(self._link.history.Redo, request)).paths)

    async def merge(
        self,
        *forks: "str | AsyncWorkspace",
        paths: Sequence[str] | None = None,
        resolve: Literal["ours", "theirs"] | None = None,
    ) -> Merged:
        """Brings in the changes of forks, as one step of `undo`.

        A conflict raises `MergeConflictError` and changes nothing, unless `resolve` settles it:
        "ours" is this workspace's side. `paths` limits it, and an empty list merges nothing.
        """
        if isinstance(paths, str):
            raise TypeError("paths is a list of paths, not one string")
        if paths is not None and not paths:
            return Merged([], 0)
        request = history_pb2.MergeRequest(
            workspace=self.id,
            forks=[fork if isinstance(fork, str) else fork.id for fork in forks],
            paths=paths,
            resolution=from_word(changes_pb2.Resolution, resolve),
            request_id=request_id(),
        )
        reply = await self._link.call(self._link.history.Merge, request)
        if reply.conflicts:
            raise MergeConflictError([MergeConflict._of(it) for it in reply.conflicts])
        return Merged(list(reply.paths), reply.count)

    async def fork(self, name: str | None = None) -> Self:
        """A new workspace with the same mounts, staged changes and sessions."""
        request = history_pb2.ForkRequest(workspace=self.id, name=name, request_id=request_id())
        reply = await self._link.call(self._link.history.Fork, request)
        return type(self)(self._link, reply.workspace.id, is_owned=True)

    async def snapshot(self, name: str) -> None:
        """Names the present state."""
        request = history_pb2.CreateSnapshotRequest(
            workspace=self.id, name=name, request_id=request_id()
        )
        await self._link.call(self._link.history.CreateSnapshot, request)

    async def restore(self, name: str) -> list[str]:
        """Stages again exactly what a snapshot had staged.

        It gives up to 1,000 paths that it cannot bring back, since a sync has published them.
        """
        request = history_pb2.RestoreRequest(workspace=self.id, name=name, request_id=request_id())
        return list((await self._link.call(self._link.history.Restore, request)).published_paths)

    async def delete_snapshot(self, name: str) -> None:
        """Deletes a snapshot."""
        request = history_pb2.DeleteSnapshotRequest(
            workspace=self.id, name=name, request_id=request_id()
        )
        await self._link.call(self._link.history.DeleteSnapshot, request)

    async def snapshots(self) -> list[str]:
        """The names of its snapshots."""
        request = history_pb2.ListSnapshotsRequest(workspace=self.id)
        pages = self._link.pages(self._link.history.ListSnapshots, request)
        return [snapshot.name async for page in pages for snapshot in page.snapshots]

    async def add_check(self, name: str, script: str) -> None:
        """Adds a script that must pass before any sync. Only the operator may."""
        check = extensions_pb2.Check(name=name, script=script)
        request = extensions_pb2.AddCheckRequest(
            workspace=self.id, check=check, request_id=request_id()
        )
        await self._link.call(self._link.extensions.AddCheck, request)

    async def checks(self) -> dict[str, str]:
        """The script of each of its checks, by name."""
        request = extensions_pb2.ListChecksRequest(workspace=self.id)
        reply = await self._link.call(self._link.extensions.ListChecks, request)
        return {check.name: check.script for check in reply.checks}

    async def remove_check(self, name: str) -> None:
        """Removes a check. Only the operator may."""
        request = extensions_pb2.RemoveCheckRequest(
            workspace=self.id, name=name, request_id=request_id()
        )
        await self._link.call(self._link.extensions.RemoveCheck, request)

    async def add_command(
        self, name: str, provider: str | Endpoint, *, description: str = ""
    ) -> None:
        """Lets scripts run a provider's command. Only the operator may."""
        command = extensions_pb2.CustomCommand(
            name=name, description=description, provider=to_endpoint(provider)
        )
        request = extensions_pb2.AddCustomCommandRequest(
            workspace=self.id, command=command, request_id=request_id()
        )
        await self._link.call(self._link.extensions.AddCustomCommand, request)

    async def commands(self) -> list[CommandInfo]:
        """The commands that its scripts can run, the added ones too."""
        request = exec_pb2.ListCommandsRequest(workspace=self.id)
        reply = await self._link.call(self._link.scripts.ListCommands, request)
        return [CommandInfo._of(command) for command in reply.commands]

    async def remove_command(self, name: str) -> None:
        """Removes an added command. Only the operator may."""
        request = extensions_pb2.RemoveCustomCommandRequest(
            workspace=self.id, name=name, request_id=request_id()
        )
        await self._link.call(self._link.extensions.RemoveCustomCommand, request)

    async def add_view(
        self,
        extension: str,
        name: str,
        provider: str | Endpoint,
        *,
        writable: bool = False,
        description: str = "",
    ) -> None:
        """Lets scripts read `FILE.EXTENSION@NAME` through a provider. Only the operator may."""
        view = extensions_pb2.CustomView(
            extension=extension,
            name=name,
            description=description,
            provider=to_endpoint(provider),
            writable=writable,
        )
        request = extensions_pb2.AddCustomViewRequest(
            workspace=self.id, view=view, request_id=request_id()
        )
        await self._link.call(self._link.extensions.AddCustomView, request)

    async def views(self) -> list[ViewInfo]:
        """The views that were added."""
        request = extensions_pb2.ListCustomViewsRequest(workspace=self.id)
        reply = await self._link.call(self._link.extensions.ListCustomViews, request)
        return [ViewInfo._of(view) for view in reply.views]

    async def remove_view(self, extension: str, name: str) -> None:
        """Removes an added view. Only the operator may."""
        request = extensions_pb2.RemoveCustomViewRequest(
            workspace=self.id, extension=extension, name=name, request_id=request_id()
        )
        await self._link.call(self._link.extensions.RemoveCustomView, request)
