//! The server's settings that bear on access.

use std::{path::PathBuf, sync::Arc};

use mirage_transport::auth::Configured;
use mirage_types::{Result, WorkspaceSpec};

use super::{Grants, HostPaths, Limiter, Private, admission::is_directory};

pub(crate) struct Policy {
    pub(crate) grants: Grants,
    pub(crate) auth: Configured,
    pub(crate) private: Private,
    pub(crate) limiter: Limiter,
    /// The directories that any caller may mount.
    pub(crate) allow_local: Vec<PathBuf>,
    /// If the store has replicas: the only directories that may be mounted.
    pub(crate) shared_volumes: Option<Vec<PathBuf>>,
    /// The bytes that one workspace may stage.
    pub(crate) quota: u64,
}

impl Policy {
    /// The private paths of this machine, if a workspace mounts a directory.
    pub(crate) fn host_paths_for(&self, spec: &WorkspaceSpec) -> Result<Option<Arc<HostPaths>>> {
        if spec.mounts.iter().any(is_directory) {
            self.private.on_host().map(Some)
        } else {
            Ok(None)
        }
    }
}
