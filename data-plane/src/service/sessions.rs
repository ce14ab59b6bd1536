//! `SessionService`.

use std::{collections::BTreeMap, time::Duration};

use mirage_proto::{
    given, time,
    v1::{self, session_service_server::SessionService},
};
use mirage_types::{Errno, Result, Right, SessionInfo};
use tonic::Request;

use super::{
    Service,
    pages::{next_token, page_size},
    rpcs,
    server::Reply,
};
use crate::{
    files::Workspace,
    journal::{Opening, Report},
    scripts::{
        beginning::{self, Beginning, Start},
        ending::{self, Ending},
        sessions, watching,
    },
    store::{Revision, json},
    sync,
};

fn begun(beginning: Beginning) -> Result<v1::BeginExecResponse> {
    let Beginning {
        exec,
        workspace,
        session,
        session_version,
        extensions,
        queueable,
        room,
        longest_path,
        credentials,
        private_paths,
    } = beginning;
    let mut mounts = BTreeMap::new();
    for (prefix, rules) in queueable {
        mounts.insert(prefix, rules.as_ref().map(json).transpose()?.unwrap_or_default());
    }
    Ok(v1::BeginExecResponse {
        exec_id: exec.into(),
        workspace: Some(workspace.into()),
        state: session,
        state_version: session_version.0,
        private_paths: private_paths.iter().map(|it| it.display().to_string()).collect(),
        credentials: credentials.into_iter().map(Into::into).collect(),
        commands: extensions.commands.into_iter().map(Into::into).collect(),
        views: extensions.views.into_iter().map(Into::into).collect(),
        queueable: mounts,
        room,
        longest_path: longest_path as u64,
        ..v1::BeginExecResponse::default()
    })
}

fn ending(request: v1::EndExecRequest) -> Ending {
    let v1::EndExecRequest { exit_code, commands, output_size, cancelled, .. } = request;
    let set = request.set_state.into_iter().map(|(key, value)| (key, Some(value)));
    let unset = request.unset_state.into_iter().map(|key| (key, None));
    Ending {
        exec: request.exec_id.into(),
        commit: request.commit,
        session: set.chain(unset).collect(),
        session_version: Revision(request.state_version),
        report: Report { exit_code, commands, output_size, cancelled },
        passed_check: given(request.passed_check),
    }
}

/// Begins a check, on a private branch that has only the changes that it is to see.
async fn begin_check(
    workspace: &Workspace,
    mut start: Start,
    run: v1::CheckRun,
    request: &str,
) -> Result<v1::BeginExecResponse> {
    // A script that can read nothing might find nothing wrong.
    workspace.call.caller.require(Right::Read)?;
    let check = sync::find_check(workspace, &run.name).await?;
    start.session = None;
    start.is_isolated = true;
    start.opening.script = check.script.clone().into();
    start.opening.script_size = check.script.len() as u64;
    let beginning = beginning::begin(workspace, &start, request).await?;
    let exec = beginning.exec.clone();
    match sync::prepare_check(&workspace.for_script(Some(exec.clone())), &check, &run.into()).await
    {
        Ok(check_key) => {
            Ok(v1::BeginExecResponse { check_script: check.script, check_key, ..begun(beginning)? })
        }
        Err(error) => {
            let unrun =
                v1::EndExecRequest { exec_id: exec.into(), exit_code: 1, ..Default::default() };
            ending::end(workspace, &ending(unrun), "").await?;
            Err(error)
        }
    }
}

#[tonic::async_trait]
impl SessionService for Service {
    async fn begin_exec(
        &self,
        request: Request<v1::BeginExecRequest>,
    ) -> Reply<v1::BeginExecResponse> {
        self.handle(rpcs::BEGIN_EXEC, request, async |call, it| {
            let timeout = time::duration(it.timeout)?.unwrap_or(Duration::from_secs(3600));
            let workspace = call.workspace(&it.workspace).await?;
            let label = given(it.label).unwrap_or_else(|| call.context.label.clone());
            let session = given(it.session.clone());
            let opening = Opening {
                script: it.script,
                script_size: it.script_size,
                session: it.session,
                label,
            };
            let start = Start { session, is_isolated: it.isolated, timeout, opening };
            match it.check {
                Some(run) => Box::pin(begin_check(workspace, start, run, &it.request_id)).await,
                None => begun(beginning::begin(workspace, &start, &it.request_id).await?),
            }
        })
        .await
    }

    async fn end_exec(&self, request: Request<v1::EndExecRequest>) -> Reply<v1::EndExecResponse> {
        self.handle(rpcs::END_EXEC, request, async |call, it| {
            let name = it.workspace.clone();
            let request_id = it.request_id.clone();
            let ending = ending(it);
            if !call.caller.may(Right::Exec) {
                // The script's id is all that it takes to close it, and nothing more of it is kept.
                let ending = Ending { commit: false, session: Vec::new(), passed_check: None, ..ending };
                ending::end(&self.workspaces.find_internal(&name).await?, &ending, &request_id).await?;
                return Err(Errno::KeyRejected.because(
                    "the token died while the script ran: neither its session nor atomic changes are kept",
                ));
            }
            let workspace = call.workspace(&name).await?;
            let ended = ending::end(workspace, &ending, &request_id).await?;
            if let Some(script) = ended.deferring {
                call.follow_up().await?;
                Box::pin(sync::publish_deferred(workspace, script)).await?;
            }
            Ok(v1::EndExecResponse { contested_state: ended.contested })
        })
        .await
    }

    async fn check_exec(
        &self,
        request: Request<v1::CheckExecRequest>,
    ) -> Reply<v1::CheckExecResponse> {
        self.handle(rpcs::CHECK_EXEC, request, async |call, it| {
            // The script's id is enough, so that one whose token has died can still be cancelled.
            let cancelled = watching::pulse(
                &self.workspaces.store,
                &it.workspace.clone().into(),
                &it.exec_id.into(),
            );
            if cancelled.is_err() {
                call.workspace(&it.workspace).await?;
            }
            Ok(v1::CheckExecResponse { cancelled: cancelled? })
        })
        .await
    }

    async fn list_sessions(
        &self,
        request: Request<v1::ListSessionsRequest>,
    ) -> Reply<v1::ListSessionsResponse> {
        self.handle(rpcs::LIST_SESSIONS, request, async |call, it| {
            let size = page_size(it.page_size);
            let page = sessions::list(call.workspace(&it.workspace).await?, &it.page_token, size)?;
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
        self.handle(rpcs::DELETE_SESSION, request, async |call, it| {
            sessions::delete(call.workspace(&it.workspace).await?, &it.name, &it.request_id)
                .await?;
            Ok(v1::DeleteSessionResponse {})
        })
        .await
    }
}
