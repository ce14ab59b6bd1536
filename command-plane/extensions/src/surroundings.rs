//! What a script's programs and added commands are given of the script.

use std::{path::PathBuf, sync::Arc};

use mirage_runtime::Budget;
use mirage_sdk::Workspace;
use mirage_types::{CustomView, Error, WorkspaceInfo};

/// A sandbox's access to the files of its script.
pub trait ScriptFiles: Send + Sync {
    /// The workspace, whose calls are flagged as the script's, with a command plane that renders its views.
    fn workspace(&self) -> Workspace;

    /// Whether a change to a path can be refused only for the quota, or for another writer's race.
    fn may_queue(&self, path: &str) -> bool;

    /// A number that changes whenever the script itself has changed a file.
    fn edition(&self) -> u64;

    /// Stops the script, because a change that had been acknowledged was not stored.
    fn fail(&self, error: Error);
}

/// All that a sandbox needs of its script.
pub struct Surroundings {
    /// Its workspace's mounts and settings.
    pub info: WorkspaceInfo,
    /// The views that the operator has added.
    pub views: Vec<CustomView>,
    /// Its files.
    pub files: Arc<dyn ScriptFiles>,
    /// What no program may read.
    pub private: Vec<PathBuf>,
    /// Its whole budget.
    pub budget: Budget,
}
