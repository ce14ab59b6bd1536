//! Systems on which Mirage cannot confine a program.

use std::{io, path::PathBuf};

use mirage_types::{Errno, Result};

/// It cannot be made here.
pub(super) enum Confinement {}

impl Confinement {
    pub(super) fn new(_: &[PathBuf], _: &[PathBuf], _: &[PathBuf]) -> Result<Self> {
        Err(Errno::Unsupported.because(
            "only Linux on x86-64 or ARM64 can confine a program: add it as unconfined to run it here",
        ))
    }

    pub(super) fn enter(&self) -> io::Result<()> {
        match *self {}
    }
}
