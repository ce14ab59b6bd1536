//! What one script is given: its files, its added commands and views, and its programs.

use std::{path::PathBuf, sync::Arc};

use mirage_extensions::{Origin, Provided, Sandboxes, ScriptFiles, Surroundings, runnable};
use mirage_runtime::{Budget, Credential, FileSystem, Viewed, WorkspaceInfo};
use mirage_sdk::{ExecGuard, Workspace};
use mirage_transport::{Services, auth::Secret};
use mirage_types::{CustomView, Error, HostCredential, Runner, SecretSource};

use crate::{
    CommandPlane,
    files::{Allowed, Queue, Remote},
    tools,
};

/// What a script may know of its workspace, without what it could run.
pub(crate) fn for_scripts(
    info: &mirage_types::WorkspaceInfo,
    views: Vec<CustomView>,
) -> WorkspaceInfo {
    WorkspaceInfo {
        id: info.id.clone(),
        mounts: info.mounts.clone(),
        allowed_hosts: info.allowed_hosts.clone(),
        quota: info.quota,
        views,
        ..WorkspaceInfo::default()
    }
}

/// The secret is read for each request, so that it can be changed under a running server.
fn credential(HostCredential { host, secret, header }: HostCredential) -> Credential {
    let is_bearer = header.is_none();
    let value = move || {
        let secret = Secret::try_from(secret.clone())?;
        Ok(format!("{}{}", if is_bearer { "Bearer " } else { "" }, secret.expose()))
    };
    let header = header.unwrap_or_else(|| "authorization".to_owned());
    Credential { host, header, value: Arc::new(value) }
}

/// The files that hold the secrets of a script's credentials and providers.
fn secret_files(frame: &ExecGuard) -> Vec<PathBuf> {
    let providers = frame.commands.iter().filter_map(|command| match &command.runner {
        Some(Runner::Provider(endpoint)) => Some(endpoint),
        _ => None,
    });
    let providers: Vec<_> =
        providers.chain(frame.views.iter().flat_map(|it| &it.provider)).collect();
    let mut files: Vec<_> = providers.iter().filter_map(|it| it.client_key.clone()).collect();
    let secrets = providers.iter().flat_map(|provider| &provider.secret);
    for secret in secrets.chain(frame.credentials.iter().map(|it| &it.secret)) {
        if let SecretSource::File { file } = secret {
            files.push(file.into());
        }
    }
    files
}

/// A script's files, as its sandboxes use them.
struct ForSandboxes {
    /// It renders views with the script's own marks.
    plane: CommandPlane,
    workspace: Workspace,
    allowed: Arc<Allowed>,
    queue: Arc<Queue>,
}

impl ScriptFiles for ForSandboxes {
    fn workspace(&self) -> Workspace {
        self.workspace.with_command_plane(self.plane.add_to(Services::default()).link())
    }

    fn may_queue(&self, path: &str) -> bool {
        self.allowed.has(path)
    }

    fn edition(&self) -> u64 {
        self.queue.edition()
    }

    fn fail(&self, error: Error) {
        self.queue.fail_for(error);
    }
}

pub(crate) struct Equipment {
    /// Its files, with all but the built-in views.
    pub(crate) files: Arc<dyn FileSystem>,
    pub(crate) queue: Arc<Queue>,
    /// Set if views have been added.
    pub(crate) provided: Option<Provided>,
    /// Set if it may start programs.
    pub(crate) sandboxes: Option<Arc<Sandboxes>>,
}

impl CommandPlane {
    pub(crate) fn equip(
        &self,
        frame: &mut ExecGuard,
        budget: &Budget,
        is_isolated: bool,
    ) -> Equipment {
        let origin = Origin { tenant: frame.info.tenant.clone(), workspace: frame.info.id.clone() };
        let queueing = std::mem::take(&mut frame.queueing);
        let queue = Queue::new(frame.workspace.clone(), budget, queueing.room);
        let allowed = Arc::new(Allowed::new(&frame.info.mounts, queueing));
        let mut info = for_scripts(&frame.info, frame.views.clone());
        info.is_isolated = is_isolated;
        info.credentials = frame.credentials.iter().cloned().map(credential).collect();

        let mut sandboxes = None;
        if frame.info.programs.is_on() || !frame.commands.is_empty() {
            let private =
                [secret_files(frame), frame.private_paths.clone(), self.options.private.clone()]
                    .concat();
            let files = ForSandboxes {
                plane: self.for_script(frame),
                workspace: frame.workspace.clone(),
                allowed: allowed.clone(),
                queue: queue.clone(),
            };
            let made = sandboxes.insert(Sandboxes::new(Surroundings {
                info: frame.info.clone(),
                views: frame.views.clone(),
                files: Arc::new(files),
                private: private.clone(),
                budget: budget.clone(),
            }));
            info.programs = made.programs();
            info.commands = runnable(
                std::mem::take(&mut frame.commands),
                made.clone(),
                frame.info.mounts.clone(),
                origin.clone(),
                private,
            );
        }

        info.commands.extend(tools::as_commands(&frame.info.services, &frame.workspace, &queue));

        let mut files: Arc<dyn FileSystem> =
            Arc::new(Remote::new(frame.workspace.clone(), info, queue.clone(), allowed, budget));
        let provided = (!frame.views.is_empty()).then(|| Provided::new(files.clone(), origin));
        if let Some(provided) = &provided {
            files = Arc::new(Viewed(provided.clone()));
        }
        if let Some(sandboxes) = &sandboxes {
            files = sandboxes.with_host_files(files);
        }
        Equipment { files, queue, provided, sandboxes }
    }
}
