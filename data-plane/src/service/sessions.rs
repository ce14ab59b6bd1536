//! `SessionService`.

use std::time::Duration;

use mirage_proto::{
    given, time,
    v1::{self, session_service_server::SessionService},
};
use mirage_types::{Errno, Right, SessionInfo};
use tonic::Request;

use super::call::{Reply, next_token, page_size};
use crate::{
    DataPlane,
    journal::{Opening, Report},
    workspace::Ending,
};

#[tonic::async_trait]
impl SessionService for DataPlane {
    async fn begin_exec(
        &self,
        request: Request<v1::BeginExecRequest>,
    ) -> Reply<v1::BeginExecResponse> {
        self.handle(request, async |call, it| {
            call.for_service()?;
            let timeout = time::duration(it.timeout)?.unwrap_or(Duration::from_secs(3600));
            let workspace = call.manage(&it.workspace, Right::Exec).await?;
            let session = given(it.session.clone());
            let opening = Opening {
                script: it.script,
                script_size: it.script_size,
                session: it.session,
                label: given(it.label).unwrap_or_else(|| workspace.author.label.clone()),
            };
            let begun = workspace
                .begin(session.as_deref(), it.isolated, timeout, &opening, &it.request_id)
                .await?;
            Ok(v1::BeginExecResponse {
                exec_id: begun.exec,
                workspace: Some(begun.workspace.into()),
                state: begun.state,
                state_version: begun.state_version,
                private_paths: begun
                    .commands
                    .first()
                    .map(|_| self.directory.clone())
                    .into_iter()
                    .collect(),
                commands: begun.commands.into_iter().map(Into::into).collect(),
                views: begun.views.into_iter().map(Into::into).collect(),
            })
        })
        .await
    }

    async fn end_exec(&self, request: Request<v1::EndExecRequest>) -> Reply<v1::EndExecResponse> {
        self.handle(request, async |call, it| {
            let plane = call.for_service()?;
            let v1::EndExecRequest { exit_code, commands, output_size, cancelled, .. } = it;
            let report = Report { exit_code, commands, output_size, cancelled };
            if !call.caller.may(Right::Exec) {
                // The script's id is all that it takes to close it, and nothing more of it is kept.
                let ending = Ending { exec: it.exec_id, commit: false, state: Vec::new(), state_version: 0, report };
                plane.workspace(&it.workspace).await?.end(&ending, &it.request_id).await?;
                return Err(Errno::KeyRejected.because(
                    "the token died while the script ran: neither its session nor atomic changes are kept",
                ));
            }
            let set = it.set_state.into_iter().map(|(key, value)| (key, Some(value)));
            let state = set.chain(it.unset_state.into_iter().map(|key| (key, None))).collect();
            let ending = Ending {
                exec: it.exec_id,
                commit: it.commit,
                state,
                state_version: it.state_version,
                report,
            };
            Ok(v1::EndExecResponse {
                contested_state: call
                    .manage(&it.workspace, Right::Exec)
                    .await?
                    .end(&ending, &it.request_id)
                    .await?,
            })
        })
        .await
    }

    async fn check_exec(
        &self,
        request: Request<v1::CheckExecRequest>,
    ) -> Reply<v1::CheckExecResponse> {
        self.handle(request, async |call, it| {
            // The script's id is enough, so that one whose token has died can still be cancelled.
            let cancelled = call.for_service()?.pulse(&it.workspace, &it.exec_id);
            if cancelled.is_err() {
                call.manage(&it.workspace, Right::Exec).await?;
            }
            Ok(v1::CheckExecResponse { cancelled: cancelled? })
        })
        .await
    }

    async fn list_sessions(
        &self,
        request: Request<v1::ListSessionsRequest>,
    ) -> Reply<v1::ListSessionsResponse> {
        self.handle(request, async |call, it| {
            let size = page_size(it.page_size);
            let page =
                call.manage(&it.workspace, Right::Exec).await?.sessions(&it.page_token, size)?;
            let next_page_token = next_token(&page, size, |info| &info.name);
            let message = |info: SessionInfo| v1::Session {
                name: info.name,
                size: info.size,
                update_time: Some(time::stamp(info.updated)),
            };
            Ok(v1::ListSessionsResponse {
                sessions: page.into_iter().map(message).collect(),
                next_page_token,
            })
        })
        .await
    }

    async fn delete_session(
        &self,
        request: Request<v1::DeleteSessionRequest>,
    ) -> Reply<v1::DeleteSessionResponse> {
        self.handle(request, async |call, it| {
            call.manage(&it.workspace, Right::Exec)
                .await?
                .delete_session(&it.name, &it.request_id)
                .await?;
            Ok(v1::DeleteSessionResponse {})
        })
        .await
    }
}
