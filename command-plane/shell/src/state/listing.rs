//! The script's processes as `ps` shows them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use mirage_runtime::{ProcessInfo, Stop};

use super::{Process, Shell};

/// A longer command line is cut, so that naming a process stays cheap.
const MAX_COMMAND_LINE: usize = 4096;

/// In `sleep 9 & pgrep sleep`, Linux starts the job in about the time that it needs to start `pgrep`.
/// Here `pgrep` would always come first. So a listing waits until each subshell is this old, unless it has
/// become a command.
const SUBSHELL_START: Duration = Duration::from_millis(100);

/// The same for a command, which may start another, as `timeout` does.
const COMMAND_START: Duration = Duration::from_millis(20);

/// What a process runs.
#[derive(Clone)]
pub(crate) struct Title {
    name: Vec<u8>,
    command_line: Vec<u8>,
}

impl Title {
    pub fn new(program: &[u8], args: &[Vec<u8>]) -> Self {
        let mut command_line = program.to_vec();
        for arg in args {
            let Some(room) = MAX_COMMAND_LINE.checked_sub(command_line.len() + 1) else { break };
            command_line.push(b' ');
            command_line.extend_from_slice(&arg[..arg.len().min(room)]);
        }
        Self { name: file_name(program), command_line }
    }

    /// The title of a script that was started through its `#!` line, which goes by its own name.
    pub fn of_script(self, path: &[u8]) -> Self {
        Self { name: file_name(path), ..self }
    }
}

fn file_name(path: &[u8]) -> Vec<u8> {
    path.rsplit_str("/").next().unwrap_or(path).to_vec()
}

/// The running processes at one moment.
struct Snapshot {
    by_id: BTreeMap<u32, Arc<Process>>,
    /// For each shell that has taken the place of a process, the id of that process.
    predecessors: BTreeMap<u32, u32>,
}

impl Snapshot {
    fn new(by_id: BTreeMap<u32, Arc<Process>>) -> Self {
        let mut predecessors = BTreeMap::new();
        for process in by_id.values() {
            if let Some(successor) = process.successor() {
                predecessors.insert(successor.id, process.id);
            }
        }
        Self { by_id, predecessors }
    }

    /// The id by which the script knows a process.
    fn visible_id(&self, mut id: u32) -> u32 {
        while let Some(&predecessor) = self.predecessors.get(&id) {
            id = predecessor;
        }
        id
    }

    /// A process, and then each running process above it.
    fn lineage(&self, id: u32) -> impl Iterator<Item = &Arc<Process>> {
        std::iter::successors(self.by_id.get(&id), |process| self.by_id.get(&process.parent_id))
    }

    /// A subshell has the title of the shell that it came from.
    fn title(&self, process: &Arc<Process>) -> Title {
        let inherited = self.lineage(process.last_successor().id).find_map(|above| above.title());
        inherited.unwrap_or_else(|| Title::new(b"bash", &[]))
    }

    fn describe(&self, process: &Arc<Process>, caller_id: Option<u32>) -> ProcessInfo {
        let Title { name, command_line } = self.title(process);
        ProcessInfo {
            id: process.id,
            parent_id: self.visible_id(process.parent_id),
            name,
            command_line,
            age: process.started.elapsed(),
            is_caller: caller_id == Some(process.id),
        }
    }

    /// Whether all processes have had time to start, apart from `id` and those above it.
    fn has_settled(&self, id: u32) -> bool {
        let own: BTreeSet<u32> = self.lineage(id).map(|process| process.id).collect();
        self.by_id.values().all(|process| {
            let needed = if process.title().is_some() { COMMAND_START } else { SUBSHELL_START };
            own.contains(&process.id) || process.started.elapsed() >= needed
        })
    }
}

impl Shell {
    /// The script's processes, for the command that this shell is running.
    pub fn list_processes(&self) -> Result<Vec<ProcessInfo>, Stop> {
        let snapshot = self.settled_snapshot()?;
        let caller_id = self.program_id.map(|id| snapshot.visible_id(id));
        let mut listing = Vec::new();
        for process in snapshot.by_id.values() {
            if !snapshot.predecessors.contains_key(&process.id) {
                listing.push(snapshot.describe(process, caller_id));
            }
        }
        if caller_id.is_none() {
            listing.push(ProcessInfo {
                id: self.machine.new_id(),
                parent_id: snapshot.visible_id(self.process.id),
                name: Vec::new(),
                command_line: Vec::new(),
                age: Duration::ZERO,
                is_caller: true,
            });
        }
        Ok(listing)
    }

    fn settled_snapshot(&self) -> Result<Snapshot, Stop> {
        let own_id = self.program_id.unwrap_or(self.process.id);
        let deadline = Instant::now() + SUBSHELL_START;
        loop {
            let snapshot = Snapshot::new(self.machine.running());
            if snapshot.has_settled(own_id) || Instant::now() >= deadline {
                return Ok(snapshot);
            }
            self.budget.sleep(COMMAND_START / 4)?;
        }
    }
}
