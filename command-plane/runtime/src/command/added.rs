//! Commands that belong to one workspace.

use std::sync::Arc;

use mirage_types::{CustomCommand, Tool};

use crate::{Budget, Process, Result, Stop};

/// How added commands are run.
pub trait Runner: Send + Sync {
    /// Runs one, and gives its exit status.
    fn run(&self, command: &CustomCommand, process: &Process<'_>) -> Result<u8>;

    /// Whether it gets copies of the files that its arguments name, and does not see the workspace.
    fn gets_copies(&self, command: &CustomCommand, budget: &Budget) -> bool;

    /// Its tools, if it is a service.
    fn tools(&self, _command: &CustomCommand, _budget: &Budget) -> Option<Result<Vec<Tool>>> {
        None
    }
}

/// A command that the operator has added. Clones are cheap.
#[derive(Clone)]
pub struct Added {
    /// How the operator has defined it.
    pub definition: Arc<CustomCommand>,
    /// What runs it.
    pub runner: Arc<dyn Runner>,
}

impl Added {
    /// As [`Command::invoke`](crate::Command::invoke).
    pub fn invoke(&self, process: &Process<'_>) -> Result<u8, Stop> {
        let name = &self.definition.name;
        let _span = process.budget.tally().trace_added(name).entered();
        process.status(name, self.runner.run(&self.definition, process))
    }
}
