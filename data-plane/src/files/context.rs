//! What a call is: who makes it, and what it leaves to be done once it has been applied.

use std::sync::Arc;

use mirage_types::Identity;
use parking_lot::Mutex;

use crate::{
    journal::CallRecord,
    store::{ExecId, JobId},
};

pub(crate) struct CallContext {
    pub(crate) caller: Arc<Identity>,
    /// The script that the call is made for.
    pub(crate) exec: Option<ExecId>,
    /// Whether a model chose the call.
    pub(crate) is_tool: bool,
    /// Whether a program made the call, through FUSE.
    pub(crate) is_program: bool,
    /// Whether it reads the sources as they are, with nothing staged.
    pub(crate) is_unstaged: bool,
    /// Tells apart agents that have one credential. It may be empty, and gives no right.
    pub(crate) label: String,
    /// Makes raw calls count as one script, as those of a FUSE mount do.
    pub(crate) job: Option<JobId>,
    pub(crate) record: Arc<CallRecord>,
    pub(crate) aftermath: Mutex<Aftermath>,
}

/// What the service does after a call's changes are stored.
#[derive(Default)]
pub(crate) struct Aftermath {
    /// The paths that the policy `immediate` should publish.
    pub(crate) touched: Vec<String>,
    /// So much has been replaced that the workspace should be collected now.
    pub(crate) needs_collection: bool,
}

impl CallContext {
    /// For a call with no marks.
    pub(crate) fn new(caller: Arc<Identity>, record: CallRecord) -> Self {
        Self {
            caller,
            exec: None,
            is_tool: false,
            is_program: false,
            is_unstaged: false,
            label: String::new(),
            job: None,
            record: Arc::new(record),
            aftermath: Mutex::default(),
        }
    }

    /// For the plane's own work.
    pub(crate) fn internal() -> Arc<Self> {
        Arc::new(Self::new(Arc::new(Identity::operator()), CallRecord::internal()))
    }
}
