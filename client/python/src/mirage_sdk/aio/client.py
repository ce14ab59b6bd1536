"""The two planes, and the workspaces in them."""

import os
from collections.abc import Mapping, Sequence
from typing import Self, Unpack

from mirage_sdk.aio.calls import AsyncLink
from mirage_sdk.aio.publications import list_publications
from mirage_sdk.aio.workspace import AsyncWorkspace
from mirage_sdk.enums import from_word
from mirage_sdk.link.aio import offload
from mirage_sdk.link.retry import request_id
from mirage_sdk.link.settings import Planes, Settings
from mirage_sdk.mounts import Mount, to_message
from mirage_sdk.programs import to_credentials, to_programs
from mirage_sdk.records import SyncPolicy, WorkspaceInfo
from mirage_sdk.reviews import Publication
from mirage_sdk.services import Service
from mirage_sdk.v1 import workspaces_pb2 as pb
from mirage_sdk.v1.exec_pb2 import ListCommandsRequest


class AsyncClient:
    """Connections to a data plane and a command plane. `connect` makes one."""

    def __init__(self, planes: Planes) -> None:
        self._link = AsyncLink(planes)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Closes the connections. The servers and the workspaces stay."""
        await self._link.close()

    async def mount(
        self,
        *mounts: str | Mount,
        name: str | None = None,
        sync_policy: SyncPolicy | None = None,
        allowed_hosts: Sequence[str] = (),
        host_tokens: Mapping[str, str | os.PathLike[str]] | None = None,
        programs: bool | Sequence[str] = False,
        services: Sequence[Service] = (),
        scratch_ignored: bool = False,
        quota_bytes: int | None = None,
        tenant: str | None = None,
    ) -> AsyncWorkspace:
        """Creates a workspace. A mount is a `Mount`, or `SOURCE[@MODE][#CONSISTENCY]:/PREFIX`."""
        if isinstance(allowed_hosts, str):
            raise TypeError("allowed_hosts is a list of hosts, not one string")
        is_per_user = self._link.planes.is_per_user
        parsed = (Mount.parse(mount) if isinstance(mount, str) else mount for mount in mounts)
        workspace = pb.Workspace(
            name=name,
            mounts=[to_message(it, is_per_user=is_per_user) for it in parsed],
            sync_policy=from_word(pb.SyncPolicy, sync_policy),
            allowed_hosts=allowed_hosts,
            credentials=to_credentials(host_tokens or {}, is_per_user=is_per_user),
            programs=to_programs(programs, is_per_user=is_per_user),
            services=[service._message(is_per_user=is_per_user) for service in services],
            scratch_ignored=scratch_ignored,
            quota_bytes=quota_bytes,
            tenant=tenant,
        )
        if programs:
            check = ListCommandsRequest(check_sandbox=True)
            await self._link.call(self._link.scripts.ListCommands, check)
        request = pb.CreateWorkspaceRequest(workspace=workspace, request_id=request_id())
        reply = await self._link.call(self._link.workspaces.CreateWorkspace, request)
        return AsyncWorkspace(self._link, reply.workspace.id, is_owned=True)

    def workspace(self, name: str) -> AsyncWorkspace:
        """The workspace with this id or name. Whether there is one shows at the first call."""
        return AsyncWorkspace(self._link, name)

    async def workspaces(self) -> list[WorkspaceInfo]:
        """Every workspace that the caller reaches."""
        found, request = list[WorkspaceInfo](), pb.ListWorkspacesRequest()
        while True:
            page = await self._link.call(self._link.workspaces.ListWorkspaces, request)
            found += map(WorkspaceInfo._of, page.workspaces)
            if not page.next_page_token:
                return found
            request.page_token = page.next_page_token

    async def publications(self, limit: int = 100) -> list[Publication]:
        """The latest publications of every workspace that the caller reaches, deleted ones too."""
        return await list_publications(self._link, "", limit)


async def connect(
    data_url: str | None = None, command_url: str | None = None, **settings: Unpack[Settings]
) -> AsyncClient:
    """A client of these planes, or of those in `MIRAGE_DATA_URL` and `MIRAGE_COMMAND_URL`.

    With neither, it starts or finds the per-user server.
    """
    return AsyncClient(await offload(lambda: Planes(data_url, command_url, settings)))
