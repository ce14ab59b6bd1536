# Generated from aio/client.py. Do not edit.
"""The two planes, and the workspaces in them."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence

from typing_extensions import Self, Unpack

from mirage_sdk.blocking.calls import Link
from mirage_sdk.blocking.journal import Journal
from mirage_sdk.blocking.publications import list_publications
from mirage_sdk.blocking.tokens import Tokens
from mirage_sdk.blocking.workspace import Workspace
from mirage_sdk.enums import from_word
from mirage_sdk.errors import DriftWarning
from mirage_sdk.journal import CacheOverview, Overview, WorkspaceOverview
from mirage_sdk.link.blocking import Data, chunks, offload
from mirage_sdk.link.retry import request_id
from mirage_sdk.link.settings import Planes, Settings
from mirage_sdk.mounts import Mount, to_message
from mirage_sdk.programs import to_credentials, to_programs
from mirage_sdk.records import Finding, SyncPolicy, WorkspaceInfo
from mirage_sdk.reviews import Publication
from mirage_sdk.services import Service
from mirage_sdk.v1 import history_pb2, journal_pb2
from mirage_sdk.v1 import workspaces_pb2 as pb
from mirage_sdk.v1.exec_pb2 import ListCommandsRequest


class Client:
    """Connections to a data plane and a command plane. `connect` makes one."""

    def __init__(self, planes: Planes) -> None:
        self._link = Link(planes)
        self.tokens = Tokens(self._link)
        self.journal = Journal(self._link, "")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connections. The servers and the workspaces stay."""
        self._link.close()

    def mount(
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
    ) -> Workspace:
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
            self._link.call(self._link.scripts.ListCommands, check)
        request = pb.CreateWorkspaceRequest(workspace=workspace, request_id=request_id())
        reply = self._link.call(self._link.workspaces.CreateWorkspace, request)
        return Workspace(self._link, reply.workspace.id, is_owned=True)

    def workspace(self, name: str) -> Workspace:
        """The workspace with this id or name. Whether there is one shows at the first call."""
        return Workspace(self._link, name)

    def workspaces(self) -> list[WorkspaceInfo]:
        """Every workspace that the caller reaches."""
        pages = self._link.pages(self._link.workspaces.ListWorkspaces, pb.ListWorkspacesRequest())
        return [WorkspaceInfo._of(it) for page in pages for it in page.workspaces]

    def import_workspace(
        self, archive: Data, *, name: str | None = None, tenant: str | None = None
    ) -> Workspace:
        """Creates a workspace from what `export` gave. Changed sources are a `DriftWarning`."""

        def requests() -> Iterator[history_pb2.ImportRequest]:
            yield history_pb2.ImportRequest(name=name, tenant=tenant)
            for chunk in chunks(archive):
                yield history_pb2.ImportRequest(data=chunk)

        reply = self._link.upload(self._link.imports.Import, requests())
        if reply.drifted_paths:
            drift = DriftWarning(list(reply.drifted_paths), reply.drifted_count)
            warnings.warn(drift, stacklevel=2)
        return Workspace(self._link, reply.workspace.id, is_owned=True)

    def probe(self, mount: str | Mount, *, tenant: str | None = None) -> list[Finding]:
        """Tries a mount out. On a writable one it makes a file in the source, and removes it."""
        parsed = Mount.parse(mount) if isinstance(mount, str) else mount
        message = to_message(parsed, is_per_user=self._link.planes.is_per_user)
        request = pb.ProbeMountRequest(mount=message, tenant=tenant)
        reply = self._link.call(self._link.workspaces.ProbeMount, request)
        return [Finding._of(finding) for finding in reply.findings]

    def overview(self, *, tenant: str | None = None) -> Overview:
        """Each workspace's unsynced changes and running scripts, and one replica's cache."""
        request = journal_pb2.GetOverviewRequest(tenant=tenant)
        workspaces: list[WorkspaceOverview] = []
        cache = None
        for page in self._link.pages(self._link.journal.GetOverview, request):
            workspaces += map(WorkspaceOverview._of, page.workspaces)
            if page.HasField("cache"):
                cache = CacheOverview._of(page.cache)
        return Overview(workspaces, cache)

    def collect(self) -> int:
        """Frees the staged bytes that nothing reaches, and gives their number."""
        reply = self._link.call(self._link.workspaces.Collect, pb.CollectRequest())
        return reply.freed_bytes

    def publications(self, limit: int = 100) -> list[Publication]:
        """The latest publications of every workspace that the caller reaches, deleted ones too."""
        return list_publications(self._link, "", limit)


def connect(
    data_url: str | None = None, command_url: str | None = None, **settings: Unpack[Settings]
) -> Client:
    """A client of these planes, or of those in `MIRAGE_DATA_URL` and `MIRAGE_COMMAND_URL`.

    Each may be several URLs, with commas between. With neither, it starts or finds the per-user server.
    """
    return Client(offload(lambda: Planes(data_url, command_url, settings)))
