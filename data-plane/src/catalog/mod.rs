//! Workspaces as wholes: making, forking, describing and deleting them, and their archives.

mod archive;
pub(crate) mod export;
pub(crate) mod import;
pub(crate) mod lifecycle;
pub(crate) mod mounts;
pub(crate) mod probe;
pub(crate) mod services;
pub(crate) mod settings;
