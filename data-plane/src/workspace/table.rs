//! The mount table.

use std::{
    sync::{Arc, atomic::AtomicI64},
    time::Duration,
};

use data_encoding::HEXLOWER;
use mirage_backend::{Backend, Capabilities, Location};
use mirage_transport::auth::Secret;
use mirage_types::{Access, Consistency, Errno, Mode, MountSpec, Result, WorkspaceSpec, path};
use sha2::{Digest, Sha256};

use super::reach::Owner;
use crate::{
    DataPlane,
    access::{Allowance, HostPaths, Restricted, Rules, Screen, Spelling},
    store::{SourceFile, json},
};

const DEFAULT_TTL: Duration = Duration::from_secs(300);

/// A source, open, and where it appears.
#[derive(Clone)]
pub(crate) struct Mount {
    pub(crate) prefix: String,
    pub(crate) location: Location,
    /// The mode that it was made with. What is staged on it stays a change, whatever is allowed now.
    pub(crate) mode: Mode,
    allowance: Allowance,
    pub(crate) consistency: Consistency,
    pub(super) ttl: Duration,
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) can: Capabilities,
    /// Names the source and the credentials that reach it.
    pub(super) scope: String,
    pub(super) rules: Arc<Rules>,
    /// If it has been withdrawn: the same mount, for reading only the files that were staged by
    /// reference, as a moved one is. They are part of what is staged, and an export needs them.
    for_staged: Option<Box<Self>>,
}

/// What opening a mount's source takes.
struct Approach {
    access: Access,
    screen: Option<Screen>,
}

impl DataPlane {
    /// Adds the rules that hide Mirage's own files in a source. A source within those is refused.
    pub(super) fn hide_private(
        &self,
        location: &Location,
        rules: &mut Rules,
    ) -> Result<Option<Screen>> {
        self.private.hide_blobs(location, rules)?;
        let Location::Local { root } = location else { return Ok(None) };
        let host = self.private.on_host(&self.store)?;
        host.hide_below(root, rules)?;
        Screen::new(root, host).map(Some)
    }

    /// The way to a mount's source. It adds the rules that the server has for that source. `EACCES` means
    /// that there is no way any more: the settings have changed since the mount was admitted.
    fn approach(
        &self,
        spec: &MountSpec,
        location: &Location,
        rules: &mut Rules,
    ) -> Result<Approach> {
        let screen = self.hide_private(location, rules)?;
        let Some(name) = &spec.connection else {
            return Ok(Approach { access: spec.access.clone(), screen });
        };
        let gone = |how| Errno::AccessDenied.because(format_args!("the connection '{name}' {how}"));
        let connection =
            self.grants.connections.get(name).ok_or_else(|| gone("has been removed"))?;
        let base = location.below(&connection.source.parse()?);
        let base = base.ok_or_else(|| gone("no longer covers this mount"))?;
        rules.add(&base, &connection.hide, &connection.read_only)?;
        Ok(Approach { access: connection.access()?, screen })
    }
}

impl Mount {
    /// Opens a mount of a workspace that has been admitted. One that is no longer allowed opens too, so
    /// that what is staged on it can be seen, exported and dropped.
    pub(super) async fn open(
        plane: &DataPlane,
        workspace: &WorkspaceSpec,
        spec: &MountSpec,
    ) -> Result<Self> {
        let location: Location = spec.source.parse()?;
        let mut rules = Rules::of_mount(spec, Spelling::of(&location))?;
        let approach = plane.approach(spec, &location, &mut rules);
        let rules = Arc::new(rules);
        let restricted = match approach {
            Ok(Approach { access, screen }) => Restricted {
                source: mirage_backend::open(&location, &with_secrets(access)?).await?,
                allowance: Allowance::Full,
                rules: rules.clone(),
                screen: screen.map(Arc::new),
            },
            Err(error) if error.errno() == Errno::AccessDenied => {
                let source = mirage_backend::open(&Location::Memory, &Access::default()).await?;
                let allowance = Allowance::Withdrawn(error);
                Restricted { source, allowance, rules: rules.clone(), screen: None }
            }
            Err(error) => return Err(error),
        };
        // Tenants share cached blocks only through a connection.
        let tenant = workspace.tenant.as_deref().unwrap_or_default();
        let sharer = spec.connection.is_none().then_some(tenant);
        let scope = Sha256::digest(json(&(&spec.source, &spec.connection, &spec.access, sharer))?);
        let allowance = match &restricted.allowance {
            Allowance::Full => plane.allowance(workspace, spec, &location),
            withdrawn => withdrawn.clone(),
        };
        let mut mount = Self {
            prefix: spec.prefix.clone(),
            location,
            mode: spec.mode.unwrap_or_default(),
            allowance: allowance.clone(),
            consistency: spec.consistency,
            ttl: spec.ttl.unwrap_or(DEFAULT_TTL),
            can: restricted.capabilities(),
            backend: Arc::new(restricted.clone()),
            rules,
            scope: HEXLOWER.encode(&scope[..16]),
            for_staged: None,
        };
        if let Allowance::Withdrawn(_) = allowance {
            // Neither the cache nor what was pinned may answer in the source's place.
            mount.consistency = Consistency::Always;
            // A sync must offer every change, and be refused, rather than drop one as too much to keep.
            mount.can.attributes = true;
            mount.can.metadata = true;
            mount.for_staged = Some(Box::new(mount.clone()));
        }
        mount.backend = Arc::new(Restricted { allowance, ..restricted });
        Ok(mount)
    }

    /// Whether it has no source, so that what is staged on it is never a change.
    pub(crate) fn is_memory(&self) -> bool {
        self.location == Location::Memory
    }

    /// The kind of its source, such as `s3`.
    pub(super) fn scheme(&self) -> String {
        self.location.to_string().split(':').next().unwrap_or_default().to_owned()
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

pub(super) fn is_directory(mount: &MountSpec) -> bool {
    matches!(mount.source.parse(), Ok(Location::Local { .. }))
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
    /// If it mounts a directory: the private paths that its rules were made from.
    host: Option<Arc<HostPaths>>,
}

impl Table {
    /// Opens the sources of a workspace that has been admitted.
    pub(super) async fn open(
        plane: &DataPlane,
        owner: Owner,
        spec: &WorkspaceSpec,
        used: i64,
    ) -> Result<Self> {
        // This comes first, so that a change while the mounts are being opened is noticed later.
        let mut host = None;
        if spec.mounts.iter().any(is_directory) {
            host = Some(plane.private.on_host(&plane.store)?);
        }
        let mut mounts = Vec::new();
        for mount in &spec.mounts {
            mounts.push(
                Mount::open(plane, spec, mount)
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
            host,
        })
    }

    /// Whether other paths are private now than when it was opened.
    pub(super) fn is_outdated(&self, plane: &DataPlane) -> Result<bool> {
        let Some(host) = &self.host else { return Ok(false) };
        Ok(!Arc::ptr_eq(host, &plane.private.on_host(&plane.store)?))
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
            Some(mount) => mount.allowance.check_write().map(|()| mount),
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
        let mut mounts = self.mounts.iter().filter(|mount| mount.scope == file.scope).peekable();
        if mounts.peek().is_none() {
            return Err(Errno::Stale.into());
        }
        // The cache would serve the file without asking the backend, so the rules are checked here.
        let Some(mount) = mounts.find(|mount| !mount.rules.hides(&file.key)) else {
            return Err(Errno::AccessDenied.because(
                "its bytes are those of a file that a path rule hides: `mirage reset` drops the change",
            ));
        };
        Ok(mount.for_staged.as_deref().unwrap_or(mount))
    }
}
