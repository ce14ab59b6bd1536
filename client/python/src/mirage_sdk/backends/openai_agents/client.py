"""Opens the framework's sessions on one workspace."""

import uuid

from agents.sandbox.manifest import Manifest
from agents.sandbox.session.sandbox_client import BaseSandboxClient
from agents.sandbox.session.sandbox_session import SandboxSession
from agents.sandbox.session.sandbox_session_state import SandboxSessionState
from agents.sandbox.snapshot import SnapshotBase, SnapshotSpec, resolve_snapshot

from mirage_sdk.aio import AsyncWorkspace
from mirage_sdk.backends.openai_agents.session import MirageSandboxSession, MirageSessionState


class MirageSandboxClient(BaseSandboxClient[None]):
    """The `client` for a `SandboxRunConfig`. Its changes are staged, and it cannot publish them.

    The workspace stays yours: it outlives each session, so that you can review and sync it.
    """

    backend_id = "mirage_sdk"
    supports_default_options = True

    def __init__(self, workspace: AsyncWorkspace) -> None:
        if not isinstance(workspace, AsyncWorkspace):
            raise TypeError("MirageSandboxClient takes a workspace from mirage_sdk.aio.connect()")
        self._workspace = workspace

    async def create(
        self,
        *,
        snapshot: SnapshotSpec | SnapshotBase | None = None,
        manifest: Manifest | None = None,
        options: None = None,
    ) -> SandboxSession:
        """A new session. If `snapshot` has been saved before, its start restores that."""
        session_id = uuid.uuid4()
        state = MirageSessionState(
            session_id=session_id,
            workspace_id=(await self._workspace.info()).id,
            manifest=self._validate_manifest_for_create(manifest or Manifest()),
            snapshot=resolve_snapshot(snapshot, str(session_id)),
        )
        return self._wrap_session(MirageSandboxSession(self._workspace, state))

    async def resume(self, state: SandboxSessionState) -> SandboxSession:
        """Goes on in the workspace as it is now, with whatever others have changed meanwhile."""
        if not isinstance(state, MirageSessionState):
            raise TypeError(f"the state is of a {state.type} sandbox")
        state.assert_path_grants_rebound()
        if state.workspace_id != (await self._workspace.info()).id:
            raise ValueError(f"the state is of another workspace, {state.workspace_id}")
        session = MirageSandboxSession(self._workspace, state)
        session._set_start_state_preserved(state.workspace_root_ready)
        return self._wrap_session(session)

    async def delete(self, session: SandboxSession) -> SandboxSession:
        """Frees nothing, since a session owns nothing but its snapshot, which must outlive it."""
        return session

    def deserialize_session_state(self, payload: dict[str, object]) -> SandboxSessionState:
        return self._deserialize_session_state_payload(payload, MirageSessionState)
