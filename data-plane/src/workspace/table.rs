//! The mount table.

use std::{sync::Arc, time::Duration};

use data_encoding::HEXLOWER;
use mirage_backend::{Backend, Capabilities, Location};
use mirage_types::{Consistency, Errno, Mode, MountSpec, Result, SyncPolicy, WorkspaceSpec, path};
use sha2::{Digest, Sha256};

use crate::{
    DataPlane,
    store::{SourceFile, json},
};

const DEFAULT_TTL: Duration = Duration::from_secs(300);

/// A source, open, and where it appears.
pub(crate) struct Mount {
    pub(crate) prefix: String,
    pub(crate) location: Location,
    pub(crate) mode: Mode,
    pub(crate) consistency: Consistency,
    pub(super) ttl: Duration,
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) can: Capabilities,
    /// Names the source and the credentials that reach it.
    pub(super) scope: String,
}

impl Mount {
    async fn open(plane: &DataPlane, spec: &MountSpec) -> Result<Self> {
        let location: Location = spec.source.parse()?;
        let access = match &spec.connection {
            Some(name) => plane.connection(name)?.access(),
            None => spec.access.clone(),
        };
        let backend = mirage_backend::open(&location, &access).await?;
        let scope = Sha256::digest(json(&(&spec.source, &spec.connection, &spec.access))?);
        Ok(Self {
            prefix: spec.prefix.clone(),
            location,
            mode: spec.mode.unwrap_or_default(),
            consistency: spec.consistency,
            ttl: spec.ttl.unwrap_or(DEFAULT_TTL),
            can: backend.capabilities(),
            backend,
            scope: HEXLOWER.encode(&scope[..16]),
        })
    }

    /// Whether it has no source, so that what is staged on it is never a change.
    pub(crate) fn is_memory(&self) -> bool {
        self.location == Location::Memory
    }

    /// The source's key for a path in this mount.
    pub(crate) fn key<'a>(&self, path: &'a str) -> &'a str {
        path::below(&self.prefix, path).unwrap_or_default()
    }

    /// One version of the source's file at a path in this mount.
    pub(crate) fn file(&self, path: &str, version: &str) -> SourceFile {
        SourceFile {
            scope: self.scope.clone(),
            key: self.key(path).to_owned(),
            version: version.to_owned(),
        }
    }
}

/// What never changes about a workspace.
pub(crate) struct Table {
    pub(crate) id: String,
    /// In the order of their prefixes.
    pub(crate) mounts: Vec<Mount>,
    pub(crate) policy: SyncPolicy,
    pub(crate) quota: u64,
}

impl Table {
    /// Opens the sources of a workspace that has been admitted.
    pub(super) async fn open(plane: &DataPlane, id: String, spec: &WorkspaceSpec) -> Result<Self> {
        let mut mounts = Vec::new();
        for mount in &spec.mounts {
            mounts
                .push(Mount::open(plane, mount).await.map_err(|error| error.about(&mount.source))?);
        }
        Ok(Self { id, mounts, policy: spec.sync_policy, quota: plane.quota(spec) })
    }

    /// The mount that a normal path lies in.
    pub(crate) fn mount(&self, path: &str) -> Option<&Mount> {
        // Of the prefixes that fit, the longest sorts last.
        self.mounts.iter().rfind(|mount| path::below(&mount.prefix, path).is_some())
    }

    /// The mount of a path that may be changed.
    pub(crate) fn writable(&self, path: &str) -> Result<&Mount> {
        self.mount(path).filter(|mount| mount.mode != Mode::Read).ok_or(Errno::ReadOnly.into())
    }

    /// The mount of a path whose changes are for publishing.
    pub(crate) fn published(&self, path: &str) -> Option<&Mount> {
        self.writable(path).ok().filter(|mount| !mount.is_memory())
    }

    /// Whether a mount appears at or below a path.
    pub(super) fn holds_mount(&self, path: &str) -> bool {
        self.mounts.iter().any(|mount| path::below(path, &mount.prefix).is_some())
    }

    /// The mount through which a source's file is reached.
    pub(super) fn lender(&self, file: &SourceFile) -> Result<&Mount> {
        self.mounts.iter().find(|mount| mount.scope == file.scope).ok_or(Errno::Stale.into())
    }
}
