//! Commands that belong to one workspace.

use std::{fmt, sync::Arc};

use mirage_types::CustomCommand;

use crate::{Budget, Error, Files, Result, Stop};

/// The exit status when the command could not be run, or its answer could not be used.
const CANNOT_RUN: u8 = 126;

type Run = dyn Fn(&CustomCommand, &[Vec<u8>], &Files, &Budget) -> Result<u8> + Send + Sync;

/// A command that the operator has added. Clones are cheap.
#[derive(Clone)]
pub struct Added {
    /// What the operator said of it.
    pub definition: Arc<CustomCommand>,
    /// Runs it with arguments, and gives its exit status.
    pub run: Arc<Run>,
}

impl fmt::Debug for Added {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.definition.name)
    }
}

impl Added {
    /// As [`Command::invoke`](crate::Command::invoke).
    pub fn invoke(&self, args: &[Vec<u8>], files: &Files, budget: &Budget) -> Result<u8, Stop> {
        let name = &self.definition.name;
        let _span = budget.tally().trace_added(name).entered();
        let result = (self.run)(&self.definition, args, files, budget);
        budget.check()?;
        match result {
            Ok(status) => Ok(status),
            Err(Error::Stop(why)) => Err(why),
            Err(error) if error.is_broken_pipe() => Ok(141),
            Err(error) => {
                // If the message cannot be written either, the status still tells.
                let _ = files.descriptors.writer(2).write(format!("{name}: {error}\n"));
                Ok(CANNOT_RUN)
            }
        }
    }
}
