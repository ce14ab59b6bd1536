//! A shell's children that run in the background.

use std::sync::Arc;

use super::{Origin, Process, Shell};
use crate::syntax::AndOr;

/// `wait` can give the status of at least this many children that have ended.
const KEPT_JOBS: usize = 1024;

/// A child that `wait` can ask about.
#[derive(Clone)]
pub(crate) struct Job {
    pub process: Arc<Process>,
    /// The id of the process that started it. A subshell lists its parent's jobs, but cannot wait.
    pub owner: u32,
    /// It is present for as long as `jobs` lists the job.
    pub listing: Option<Listing>,
}

/// What `jobs` shows of a job.
#[derive(Clone)]
pub(crate) struct Listing {
    pub number: usize,
    pub command: Arc<AndOr>,
}

impl Job {
    /// The number in `%1`, if it is listed.
    pub fn number(&self) -> Option<usize> {
        self.listing.as_ref().map(|listing| listing.number)
    }
}

impl Shell {
    /// The jobs that `jobs` shows. As under `bash -c`, one that has ended is dropped without a message.
    pub fn shown_jobs(&self) -> impl DoubleEndedIterator<Item = &Job> {
        let shows_ended = self.origin != Origin::Argument;
        self.jobs.iter().filter(move |job| {
            job.listing.is_some() && (shows_ended || job.process.status().is_none())
        })
    }

    /// Notes a child that runs in the background. `jobs` lists it if it has a `command`.
    pub fn add_job(&mut self, process: Arc<Process>, command: Option<Arc<AndOr>>) {
        let owner = self.process.id;
        let newest = self.shown_jobs().rfind(|job| job.owner == owner);
        let number = newest.and_then(Job::number).unwrap_or(0) + 1;
        if command.is_some() {
            process.mark_as_job();
        }
        let jobs = Arc::make_mut(&mut self.jobs);
        // A subshell forgets its parent's jobs once it has one of its own.
        if jobs.first().is_some_and(|job| job.owner != owner) {
            jobs.clear();
        }
        if jobs.len() >= 2 * KEPT_JOBS {
            jobs.extract_if(..KEPT_JOBS, |job| job.process.status().is_some()).for_each(drop);
        }
        self.last_job = Some(process.id);
        jobs.push(Job {
            process,
            owner,
            listing: command.map(|command| Listing { number, command }),
        });
    }
}
