//! One source, open, and where it appears.

use std::{sync::Arc, time::Duration};

use data_encoding::HEXLOWER;
use mirage_backend::{Backend, Capabilities, Location};
use mirage_rules::{Rules, Scratch};
use mirage_types::{Consistency, Error, Mode, MountSpec, Result, path};
use sha2::{Digest, Sha256};

use crate::store::{SourceFile, json};

const DEFAULT_TTL: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub(crate) struct Mount {
    pub(crate) prefix: String,
    pub(crate) location: Location,
    /// The mode that it was made with. What is staged on it stays a change, whatever is allowed now.
    pub(crate) mode: Mode,
    pub(crate) consistency: Consistency,
    pub(crate) can: Capabilities,
    pub(crate) rules: Arc<Rules>,
    pub(crate) scratch: Arc<Scratch>,
    /// Why it may not be changed any more.
    pub(crate) write_refusal: Option<Error>,
    pub(crate) backend: Arc<dyn Backend>,
    pub(super) ttl: Duration,
    /// Names the source and the credentials that reach it.
    pub(super) scope: String,
    /// If it has been withdrawn: the same mount, for the files that were staged by reference.
    pub(super) for_staged_files: Option<Box<Self>>,
}

impl Mount {
    pub(crate) fn new(
        spec: &MountSpec,
        tenant: &str,
        location: Location,
        backend: Arc<dyn Backend>,
        rules: Arc<Rules>,
    ) -> Result<Self> {
        // Tenants share cached blocks only through a connection.
        let sharer = spec.connection.is_none().then_some(tenant);
        let scope = Sha256::digest(json(&(&spec.source, &spec.connection, &spec.access, sharer))?);
        Ok(Self {
            prefix: spec.prefix.clone(),
            location,
            mode: spec.mode.unwrap_or_default(),
            consistency: spec.consistency,
            can: backend.capabilities(),
            rules,
            scratch: Arc::new(Scratch::of_mount(spec)?),
            write_refusal: None,
            backend,
            ttl: spec.ttl.unwrap_or(DEFAULT_TTL),
            scope: HEXLOWER.encode(&scope[..16]),
            for_staged_files: None,
        })
    }

    /// Notes that its source refuses every call now. Staged files that refer to it are read from `backend`.
    pub(crate) fn withdraw(&mut self, backend: Arc<dyn Backend>) {
        // Neither the cache nor what was pinned may answer in the source's place.
        self.consistency = Consistency::Always;
        // A sync must offer every change, and be refused, rather than drop one as too much to keep.
        self.can.attributes = true;
        self.can.metadata = true;
        self.for_staged_files = Some(Box::new(Self { backend, ..self.clone() }));
    }

    /// Whether it has no source, so that what is staged on it is never a change.
    pub(crate) fn is_memory(&self) -> bool {
        self.location == Location::Memory
    }

    /// Whether what is staged on it are calls to services.
    pub(crate) fn is_for_calls(&self) -> bool {
        self.location == Location::Calls
    }

    /// Whether anything in it may be changed.
    pub(crate) fn is_writable(&self) -> bool {
        self.mode != Mode::Read && self.write_refusal.is_none()
    }

    /// The kind of its source, such as `s3`.
    pub(crate) fn scheme(&self) -> String {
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
            version_id: None,
        }
    }
}
