//! Calls to the tools of a workspace's services.
//!
//! A call that may change something is staged as a file in `/.calls`, so forks, merges, undo and approvals
//! need no code for it. The file cannot be changed and holds a random id, which names the call in
//! every workspace. The store notes that id before the call is sent, which is why none is sent twice.

mod sending;
mod staged;
mod toolbox;

pub(crate) use sending::{Sent, send_once, unsettled};
pub(crate) use staged::StagedCall;
pub(crate) use toolbox::Toolbox;
