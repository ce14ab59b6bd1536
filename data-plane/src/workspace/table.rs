//! The mount table.

use std::{
    sync::{Arc, atomic::AtomicI64},
    time::Duration,
};

use data_encoding::HEXLOWER;
use mirage_backend::{Backend, Capabilities, Location};
use mirage_transport::auth::Secret;
use mirage_types::{
    Access, Consistency, Errno, Identity, Mode, MountSpec, Result, WorkspaceSpec, path,
};
use sha2::{Digest, Sha256};

use super::reach::Owner;
use crate::{
    DataPlane,
    access::Rules,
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
    pub(super) rules: Rules,
}

impl Mount {
    pub(super) async fn open(plane: &DataPlane, spec: &MountSpec, tenant: &str) -> Result<Self> {
        let (location, mut rules): (Location, _) = (spec.source.parse()?, Rules::default());
        rules.add("", &spec.hide, &spec.read_only)?;
        let access = match &spec.connection {
            Some(name) => {
                // The configuration may have changed since the mount was admitted.
                let connection = plane.connection(name, &Identity::operator())?;
                let base = location
                    .below(&connection.source.parse()?)
                    .ok_or_else(|| Errno::AccessDenied.because("it is outside its connection"))?;
                rules.add(&base, &connection.hide, &connection.read_only)?;
                connection.access()?
            }
            None => with_secrets(spec.access.clone())?,
        };
        let backend = mirage_backend::open(&location, &access).await?;
        // Tenants share cached blocks only through a connection.
        let sharer = spec.connection.is_none().then_some(tenant);
        let scope = Sha256::digest(json(&(&spec.source, &spec.connection, &spec.access, sharer))?);
        Ok(Self {
            prefix: spec.prefix.clone(),
            location,
            mode: spec.mode.unwrap_or_default(),
            consistency: spec.consistency,
            ttl: spec.ttl.unwrap_or(DEFAULT_TTL),
            can: backend.capabilities(),
            backend,
            rules,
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

/// Reads the secrets that the operator has pointed to.
fn with_secrets(mut access: Access) -> Result<Access> {
    for (name, source) in &access.secret_sources {
        let secret = Secret::try_from(source.clone())
            .map_err(|error| error.about(format_args!("the data plane lacks its {name}")))?;
        access.secrets.insert(name.clone(), secret.expose().to_owned());
    }
    Ok(access)
}

/// What never changes about a workspace.
pub(crate) struct Table {
    pub(crate) id: String,
    /// In the order of their prefixes.
    pub(crate) mounts: Vec<Mount>,
    pub(crate) quota: u64,
    pub(crate) owner: Owner,
    /// The last use that this replica knows the store to have.
    pub(super) used: AtomicI64,
}

impl Table {
    /// Opens the sources of a workspace that has been admitted.
    pub(super) async fn open(
        plane: &DataPlane,
        owner: Owner,
        spec: &WorkspaceSpec,
        used: i64,
    ) -> Result<Self> {
        let mut mounts = Vec::new();
        for mount in &spec.mounts {
            mounts.push(
                Mount::open(plane, mount, &owner.tenant)
                    .await
                    .map_err(|error| error.about(&mount.source))?,
            );
        }
        Ok(Self {
            id: owner.id.clone(),
            mounts,
            quota: plane.quota(spec),
            owner,
            used: used.into(),
        })
    }

    /// The mount that a normal path lies in.
    pub(crate) fn mount(&self, path: &str) -> Option<&Mount> {
        // Of the prefixes that fit, the longest sorts last.
        self.mounts.iter().rfind(|mount| path::below(&mount.prefix, path).is_some())
    }

    /// The mount of a path that may be changed.
    pub(crate) fn writable(&self, path: &str) -> Result<&Mount> {
        match self.mount(path).filter(|mount| mount.mode != Mode::Read) {
            Some(mount) if mount.rules.protects(mount.key(path)) => Err(Errno::AccessDenied.into()),
            Some(mount) => Ok(mount),
            None => Err(Errno::ReadOnly.into()),
        }
    }

    /// Whether a rule makes a normal path look absent. The way to a mount always shows.
    pub(super) fn hides(&self, path: &str) -> bool {
        self.mount(path).is_some_and(|mount| mount.rules.hides(mount.key(path)))
            && !self.holds_mount(path)
    }

    /// The mount of a path whose changes are for publishing.
    pub(crate) fn published(&self, path: &str) -> Option<&Mount> {
        self.mount(path).filter(|mount| mount.mode != Mode::Read && !mount.is_memory())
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
