//! Replicas of both planes, which share nothing but a database and a bucket.

use std::{process::Command, thread};

use parking_lot::Mutex;

use super::{Layout, Mirage, installation::READY};
use crate::{Process, Scratch, eventually};

/// Where a fleet keeps its blobs.
pub const BLOBS: &str = "s3://data/blobs";

/// One process of a plane.
pub struct Replica {
    process: Mutex<Option<Process>>,
    command: Mutex<Command>,
    state: Scratch,
    /// Its `http://HOST:PORT`.
    pub url: String,
}

impl Replica {
    fn start(mut command: Command, state: Scratch) -> Self {
        let started = Process::serve(command.env("MIRAGE_LISTEN", "127.0.0.1:0"), READY);
        let (process, address) = started.expect("a replica did not start");
        command.env("MIRAGE_LISTEN", &address);
        let process = Mutex::new(Some(process));
        let command = Mutex::new(command);
        Self { process, command, state, url: format!("http://{address}") }
    }

    /// Ends it with `kill -9`, and throws its state directory away.
    pub fn kill(&self) {
        self.process.lock().take();
        std::fs::remove_dir_all(self.state.directory("state")).unwrap();
    }

    /// Starts another in the place of one that was killed.
    pub fn replace(&self) {
        // An outgoing connection may hold the port for a moment.
        eventually("the replica is back", || {
            let mut process = self.process.lock();
            *process = Process::serve(&mut self.command.lock(), READY).map(|(process, _)| process);
            process.is_some()
        });
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.process.lock().as_ref().unwrap().id()
    }
}

/// Its replicas stop on drop.
pub struct Fleet {
    /// The data planes.
    pub data: Vec<Replica>,
    /// The command planes.
    pub command: Vec<Replica>,
    endpoint: String,
    host: Mirage,
}

impl Fleet {
    /// Starts the data planes all at once, with [`BLOBS`] in the store at `endpoint`.
    pub fn start(
        database: &str,
        endpoint: &str,
        [data, command]: [usize; 2],
        variables: &[(&str, &str)],
    ) -> Self {
        let shared = [("MIRAGE_METADATA", database), ("MIRAGE_BLOBS", BLOBS)];
        let host =
            Mirage::with_variables(Layout::Embedded, endpoint, &[&shared, variables].concat());
        let data_plane = || {
            let mut program = host.program("mirage-data-plane");
            let state = Scratch::default();
            program.arg("--state").arg(state.directory("state"));
            Replica::start(program, state)
        };
        let data: Vec<_> = thread::scope(|scope| {
            let starting: Vec<_> = (0..data).map(|_| scope.spawn(data_plane)).collect();
            starting.into_iter().map(|replica| replica.join().unwrap()).collect()
        });
        let urls = Vec::from_iter(data.iter().map(|replica| &*replica.url)).join(",");
        let command_plane = |_| {
            let mut program = host.program("mirage-command-plane");
            program.args(["--data-plane", &urls]);
            Replica::start(program, Scratch::default())
        };
        let command = (0..command).map(command_plane).collect();
        Self { data, command, endpoint: endpoint.to_owned(), host }
    }

    /// A user whose calls all go to one data plane, and the command plane that runs its scripts there.
    pub fn through(&self, index: usize) -> (Mirage, Process) {
        let url = &self.data[index].url;
        let (process, address) = self.host.command_plane(url.trim_start_matches("http://"));
        let variables = [("MIRAGE_DATA_URL", &**url), ("MIRAGE_COMMAND_URL", &address)];
        (Mirage::with_variables(Layout::Embedded, &self.endpoint, &variables), process)
    }
}
