//! Systems that have no sandbox for programs.

use std::{ffi::OsString, sync::Arc};

use mirage_runtime::{FileSystem, Process, Programs};
use mirage_sdk::Workspace;
use mirage_types::{Errno, Error, LocalProgram, Result};

use crate::Surroundings;

fn unsupported() -> Error {
    Errno::Unsupported.because("programs run only on Linux, on x86-64 or ARM64")
}

/// There is no helper here.
pub fn act_as_helper_if_asked() {}

/// Why this machine cannot run programs.
pub async fn refusal() -> Option<Error> {
    Some(unsupported())
}

/// No prefix is in the way of a sandbox here.
pub fn check_prefixes<'a>(_: impl Iterator<Item = &'a str>) -> Result<()> {
    Ok(())
}

/// It fails here.
pub async fn enter(_: &Workspace, _: &[OsString], _: u64, _: u64) -> Result<u8> {
    Err(unsupported())
}

/// A script's sandboxes, of which there are none.
pub struct Sandboxes;

impl Sandboxes {
    /// Those of one script.
    pub fn new(_: Surroundings) -> Arc<Self> {
        Arc::new(Self)
    }

    /// The programs that it may run.
    pub fn programs(self: &Arc<Self>) -> Option<Arc<dyn Programs>> {
        None
    }

    /// Its files, with the host's that its programs see.
    pub fn with_host_files(self: &Arc<Self>, files: Arc<dyn FileSystem>) -> Arc<dyn FileSystem> {
        files
    }

    pub(crate) fn run_added(
        &self,
        _: &LocalProgram,
        _: &Process<'_>,
    ) -> mirage_runtime::Result<u8> {
        Err(unsupported().into())
    }

    /// Ends them, and gives what the caller should be told.
    pub async fn finish(&self) -> Vec<String> {
        Vec::new()
    }
}
