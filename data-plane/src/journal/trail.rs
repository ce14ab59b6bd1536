//! The workspaces that a call has passed on its way through `mirage://` mounts.
//!
//! A call never enters one twice. It would go round for ever, or wait for a lock or a cached block
//! that it holds itself.

use std::{any::Any, sync::Arc};

use data_encoding::HEXLOWER;
use mirage_backend::meter;
use mirage_types::{Errno, Result};
use sha2::{Digest, Sha256};

use super::Visit;

const MAX_HOPS: usize = 8;

#[derive(Default)]
pub(super) struct Trail {
    /// A mark for each workspace before this one.
    before: Vec<String>,
    /// The id of this one.
    here: String,
}

/// The next server may be someone else's, and need not learn the id.
fn mark(workspace: &str) -> String {
    HEXLOWER.encode(&Sha256::digest(workspace)[..8])
}

impl Trail {
    pub(super) fn header(&self) -> String {
        [self.before.clone(), vec![mark(&self.here)]].concat().join(",")
    }
}

impl Visit {
    /// Notes what the call's header says of its way here.
    pub(crate) fn come_via(&self, header: Option<&str>) {
        let marks = header.into_iter().flat_map(|header| header.split(',')).take(MAX_HOPS);
        self.trail.lock().before = marks.map(str::to_owned).collect();
    }

    /// Lets the current call into a workspace, unless it has been there.
    pub(crate) fn enter(workspace: &str) -> Result<()> {
        let meter = meter::current().map(|meter| meter as Arc<dyn Any + Send + Sync>);
        let Some(visit) = meter.and_then(|meter| meter.downcast::<Self>().ok()) else {
            return Ok(());
        };
        let mut trail = visit.trail.lock();
        if trail.before.len() == MAX_HOPS {
            return Err(
                Errno::Loop.because(format_args!("a call passes at most {MAX_HOPS} workspaces"))
            );
        }
        if !trail.before.is_empty() && trail.before.contains(&mark(workspace)) {
            return Err(
                Errno::Loop.because("the mounts lead in a ring, back to a workspace on the way")
            );
        }
        workspace.clone_into(&mut trail.here);
        Ok(())
    }
}
