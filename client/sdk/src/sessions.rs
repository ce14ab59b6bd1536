//! Shell sessions, and the calls with which a command plane frames a script.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use bytes::Bytes;
use mirage_proto::{
    EXEC_HEADER, Link, each, time,
    v1::{self, session_service_client::SessionServiceClient},
};
use mirage_types::{
    CustomCommand, CustomView, Errno, HostCredential, JournalEntry, Result, SessionInfo,
    WorkspaceInfo,
};
use tonic::{
    body::Body,
    codegen::http::{HeaderValue, Request},
};
use tower::ServiceExt;

use crate::{
    Client, Workspace,
    client::info,
    link::{all_pages, call, request_id},
};

/// A session: one opaque value for each variable, function and setting.
pub type SessionState = BTreeMap<String, Vec<u8>>;

/// What the journal is told of a script that has ended.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Its exit code.
    pub exit_code: u8,
    /// How often it ran each command.
    pub commands: BTreeMap<String, u64>,
    /// The bytes of its standard output and standard error.
    pub output_size: u64,
    /// It was stopped because [`ExecGuard::is_cancelled`] said so.
    pub cancelled: bool,
    /// It is a check, and has passed.
    pub has_passed: bool,
}

/// What a command plane needs in order to know that a write will succeed, before it sends it.
#[derive(Clone, Debug, Default)]
pub struct Queueing {
    /// The mounts on which that can be known, by their prefixes. Each has its path rules, or nothing.
    pub mounts: BTreeMap<String, String>,
    /// The bytes that the quotas leave.
    pub room: u64,
    /// The most bytes that a path may have.
    pub longest_path: u64,
}

/// What a script begins with.
#[derive(Clone, Debug, Default)]
pub struct Beginning<'a> {
    /// The session to load.
    pub session: Option<String>,
    /// Whether it gets a private branch.
    pub isolated: bool,
    /// The longest that it may run.
    pub timeout: Duration,
    /// Its text, for the journal.
    pub script: &'a [u8],
    /// What its caller calls itself, likewise.
    pub label: &'a str,
    /// The check that it is, if any.
    pub check: Option<v1::CheckRun>,
}

/// A script's unit of work, from [`Workspace::begin`] to [`ExecGuard::end`].
pub struct ExecGuard {
    /// The workspace as the script must use it: its calls are marked as the script's.
    pub workspace: Workspace,
    /// Its mounts and settings.
    pub info: WorkspaceInfo,
    /// The commands that the operator has added.
    pub commands: Vec<CustomCommand>,
    /// The views that the operator has added.
    pub views: Vec<CustomView>,
    /// What `curl` and `wget` send to some hosts.
    pub credentials: Vec<HostCredential>,
    /// What no program may read.
    pub private_paths: Vec<PathBuf>,
    /// The session as it was loaded.
    pub session: SessionState,
    /// Which of its writes may be queued.
    pub queueing: Queueing,
    /// What [`ExecGuard::end`] tells the journal.
    pub report: Report,
    /// For a check: the script to run.
    pub check_script: String,
    check_key: String,
    owner: Workspace,
    id: String,
    version: i64,
}

impl Workspace {
    /// Starts a script's unit of work.
    pub async fn begin(&self, beginning: Beginning<'_>) -> Result<ExecGuard> {
        let Beginning { session, isolated, timeout, script, label, check } = beginning;
        let request = v1::BeginExecRequest {
            workspace: self.name.clone(),
            session: session.unwrap_or_default(),
            isolated,
            timeout: Some(time::span(timeout)),
            request_id: request_id(),
            script: Bytes::copy_from_slice(&script[..script.len().min(JournalEntry::MAX_SCRIPT)]),
            script_size: script.len() as u64,
            label: label.to_owned(),
            check,
        };
        let begun = call!(self.client.data, SessionServiceClient::begin_exec, request)?;
        let info = info(begun.workspace);
        let id = HeaderValue::from_str(&begun.exec_id).map_err(|_| Errno::Io)?;
        let marked = self.client.data.clone().map_request(move |mut request: Request<Body>| {
            request.headers_mut().insert(EXEC_HEADER, id.clone());
            request
        });
        Ok(ExecGuard {
            workspace: Client::new(Link::new(marked), None).workspace(&info.id),
            owner: self.client.workspace(&info.id),
            info,
            commands: each(begun.commands)?,
            credentials: each(begun.credentials)?,
            private_paths: begun.private_paths.into_iter().map(Into::into).collect(),
            views: each(begun.views)?,
            session: begun.state.into_iter().map(|(key, value)| (key, value.into())).collect(),
            queueing: Queueing {
                mounts: begun.queueable,
                room: begun.room,
                longest_path: begun.longest_path,
            },
            report: Report::default(),
            check_script: begun.check_script,
            check_key: begun.check_key,
            id: begun.exec_id,
            version: begun.state_version,
        })
    }

    /// The sessions, by name.
    pub async fn sessions(&self) -> Result<Vec<SessionInfo>> {
        let describe = |session: v1::Session| {
            Ok(SessionInfo {
                name: session.name,
                size: session.size,
                updated: time::instant(session.update_time)?.unwrap_or_default(),
            })
        };
        all_pages(|page_token| async move {
            let request =
                v1::ListSessionsRequest { workspace: self.name.clone(), page_size: 0, page_token };
            let page = call!(self.client.data, SessionServiceClient::list_sessions, request)?;
            let sessions = page.sessions.into_iter().map(describe).collect::<Result<_>>()?;
            Ok((sessions, page.next_page_token))
        })
        .await
    }

    /// Deletes a session.
    pub async fn delete_session(&self, name: &str) -> Result<()> {
        let request = v1::DeleteSessionRequest {
            workspace: self.name.clone(),
            name: name.to_owned(),
            request_id: request_id(),
        };
        call!(self.client.data, SessionServiceClient::delete_session, request).map(drop)
    }
}

impl ExecGuard {
    /// Says that the script is still running, and asks whether somebody has cancelled it.
    pub async fn is_cancelled(&self) -> Result<bool> {
        let request =
            v1::CheckExecRequest { workspace: self.info.id.clone(), exec_id: self.id.clone() };
        Ok(call!(self.owner.client.data, SessionServiceClient::check_exec, request)?.cancelled)
    }

    /// Ends it: merges a private branch if `commit`, and saves how `session` differs from what was
    /// loaded. Returns the keys that another script has given another value meanwhile.
    pub async fn end(self, commit: bool, session: Option<SessionState>) -> Result<Vec<String>> {
        let mut set_state = BTreeMap::new();
        let mut unset_state = Vec::new();
        if let Some(after) = session {
            unset_state
                .extend(self.session.keys().filter(|key| !after.contains_key(*key)).cloned());
            for (key, value) in after {
                let has_changed = self.session.get(&key) != Some(&value);
                if has_changed {
                    set_state.insert(key, value.into());
                }
            }
        }
        let request = v1::EndExecRequest {
            workspace: self.info.id,
            exec_id: self.id,
            commit,
            set_state,
            unset_state,
            state_version: self.version,
            exit_code: self.report.exit_code.into(),
            commands: self.report.commands,
            output_size: self.report.output_size,
            cancelled: self.report.cancelled,
            passed_check: if self.report.has_passed { self.check_key } else { String::new() },
            request_id: request_id(),
        };
        Ok(call!(self.owner.client.data, SessionServiceClient::end_exec, request)?.contested_state)
    }
}
