//! One user's Mirage: a private home, a working directory, and perhaps two servers.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use parking_lot::Mutex;

use super::{Workspace, binary};
use crate::{
    Output, Postgres, Process, Scratch, closed_endpoint, eventually, isolate, output, setting,
};

pub(super) const READY: &str = "listening on ";

/// Where the planes run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Inside `mirage run`, or inside the per-user server.
    Embedded,
    /// As two servers.
    Separate,
}

/// The product, ready to be called. Its servers stop on drop.
pub struct Mirage {
    /// First, so that they stop before their directories are removed.
    planes: Option<Planes>,
    postgres: Option<Postgres>,
    endpoint: String,
    variables: Vec<(String, String)>,
    wrapper: Vec<String>,
    home: Scratch,
    files: Arc<Scratch>,
}

struct Planes {
    data: Mutex<Option<Process>>,
    data_address: String,
    command: Process,
    command_address: String,
}

impl Mirage {
    /// Starts it with the S3 endpoint of a [`Store`](crate::Store) or a [`Proxy`](crate::Proxy).
    pub fn start(layout: Layout, endpoint: &str) -> Self {
        Self::with_variables(layout, endpoint, &[])
    }

    /// Starts it with no S3 to reach.
    pub fn without_s3(layout: Layout) -> Self {
        Self::start(layout, &closed_endpoint())
    }

    /// Starts it with more variables for every process. An empty value unsets one.
    pub fn with_variables(layout: Layout, endpoint: &str, variables: &[(&str, &str)]) -> Self {
        Self::launch(layout, endpoint, variables, &[], Arc::default())
    }

    /// Starts it in a working directory that others use too.
    pub fn among(files: Arc<Scratch>, layout: Layout, endpoint: &str) -> Self {
        Self::launch(layout, endpoint, &[], &[], files)
    }

    /// Starts it with no S3, and each process as the last arguments of `wrapper`, which must `exec` it.
    pub fn wrapped(layout: Layout, wrapper: &[&str]) -> Self {
        Self::launch(layout, &closed_endpoint(), &[], wrapper, Arc::default())
    }

    fn launch(
        layout: Layout,
        endpoint: &str,
        variables: &[(&str, &str)],
        wrapper: &[&str],
        files: Arc<Scratch>,
    ) -> Self {
        let mut mirage = Self {
            planes: None,
            postgres: None,
            wrapper: wrapper.iter().map(|&word| word.into()).collect(),
            endpoint: endpoint.to_owned(),
            variables: variables.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
            home: Scratch::default(),
            files,
        };
        if layout == Layout::Separate {
            if setting("MIRAGE_ON_POSTGRES", 0) == 1 {
                let database = mirage.postgres.insert(Postgres::start()).database();
                let blobs = mirage.home.path().join("shared").display().to_string();
                let shared =
                    [("METADATA", database), ("BLOBS", blobs), ("SHARED_VOLUME", "/".into())];
                mirage.variables.extend(shared.map(|(name, it)| (format!("MIRAGE_{name}"), it)));
            }
            let (data, data_address) = mirage.data_plane("127.0.0.1:0").expect("no data plane");
            let (command, command_address) = mirage.command_plane(&data_address);
            let data = Mutex::new(Some(data));
            mirage.planes = Some(Planes { data, data_address, command, command_address });
        }
        mirage
    }

    /// A command for one of the binaries, in this user's environment.
    pub fn program(&self, name: &str) -> Command {
        let mut words = self.wrapper.iter().map(PathBuf::from).chain([binary(name)]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words);
        isolate(&mut command, self.home.path(), &self.endpoint).current_dir(self.files.path());
        for (name, value) in &self.variables {
            match value.as_str() {
                "" => command.env_remove(name),
                _ => command.env(name, value),
            };
        }
        command
    }

    fn data_plane(&self, address: &str) -> Option<(Process, String)> {
        let mut command = self.program("mirage-data-plane");
        command.args(["--listen", address, "--state"]).arg(self.home.path());
        Process::serve(command.arg("--allow-local").arg(self.files.path()), READY)
    }

    /// Starts a command plane, which has no credentials, and gives its address.
    pub fn command_plane(&self, data_address: &str) -> (Process, String) {
        let mut command = self.program("mirage-command-plane");
        command
            .args(["--listen", "127.0.0.1:0", "--data-plane", &format!("http://{data_address}")])
            .env_remove("MIRAGE_CONFIG")
            .env_remove("AWS_ACCESS_KEY_ID")
            .env_remove("AWS_SECRET_ACCESS_KEY");
        Process::serve(&mut command, READY).expect("no command plane")
    }

    fn planes(&self) -> &Planes {
        self.planes.as_ref().expect("only separate planes can be reached one by one")
    }

    /// The working directory of every command. What is in it may be mounted.
    pub fn files(&self) -> &Scratch {
        &self.files
    }

    /// The state directory of a separate data plane.
    pub fn state(&self) -> &Path {
        self.home.path()
    }

    /// The directory that holds the data plane's database.
    pub fn database_directory(&self) -> &Path {
        self.postgres.as_ref().map_or(&self.home, |postgres| &postgres.home).path()
    }

    /// What the separate planes have logged.
    pub fn log(&self) -> String {
        self.planes()
            .data
            .lock()
            .iter()
            .map(Process::log)
            .chain([self.planes().command.log()])
            .collect()
    }

    /// The bytes of the files that hold the data plane's state, and those of the content in PostgreSQL.
    pub fn state_size(&self) -> u64 {
        let inline = "SELECT coalesce(sum(length(data)), 0) FROM extents";
        let in_rows = self.postgres.iter().map(|it| Postgres::sql(&it.url("db0"), inline));
        size_below(self.home.path()) + in_rows.map(|it| it.parse::<u64>().unwrap()).sum::<u64>()
    }

    /// The addresses of the data plane and the command plane.
    pub fn addresses(&self) -> [&str; 2] {
        [&self.planes().data_address, &self.planes().command_address]
    }

    /// The process ids of the data plane and the command plane, if they are separate.
    pub fn ids(&self) -> Vec<u32> {
        let ids =
            |planes: &Planes| [planes.data.lock().as_ref().unwrap().id(), planes.command.id()];
        self.planes.iter().flat_map(ids).collect()
    }

    /// A `mirage` command that has not been started.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program("mirage");
        if let Some(Planes { data_address, command_address, .. }) = &self.planes {
            command.env("MIRAGE_DATA_URL", format!("http://{data_address}"));
            command.env("MIRAGE_COMMAND_URL", format!("http://{command_address}"));
        }
        command.args(arguments);
        command
    }

    /// Runs `mirage ARGUMENTS`.
    pub fn cli(&self, arguments: &[&str]) -> Output {
        output(&mut self.command(arguments), b"")
    }

    /// Runs `mirage run -m MOUNT... SCRIPT`.
    pub fn run(&self, mounts: &[&str], script: &str) -> Output {
        let mounts = mounts.iter().flat_map(|mount| ["-m", mount]);
        output(self.command(&["run"]).args(mounts).args(["--", script]), b"")
    }

    /// Runs `mirage mount ARGUMENTS`.
    #[track_caller]
    pub fn mount(&self, arguments: &[&str]) -> Workspace<'_> {
        self.workspace(output(self.command(&["mount"]).args(arguments), b"").ok().trim())
    }

    /// The workspace with this id or name.
    pub fn workspace(&self, id: &str) -> Workspace<'_> {
        Workspace { mirage: self, id: id.to_owned() }
    }

    /// Ends a separate data plane with `kill -9`, and leaves it down until [`Self::restart`].
    pub fn kill_data_plane(&self) {
        self.planes().data.lock().take();
    }

    /// Kills a separate data plane and starts another in its place; or has the per-user server quit,
    /// so that the next command starts one.
    pub fn restart(&self) {
        let Some(planes) = &self.planes else {
            self.cli(&["quit"]).ok();
            return;
        };
        self.kill_data_plane();
        // An outgoing connection may hold the port for a moment.
        eventually("the data plane is back", || {
            let mut data = planes.data.lock();
            *data = self.data_plane(&planes.data_address).map(|(process, _)| process);
            data.is_some()
        });
    }
}

impl Drop for Mirage {
    fn drop(&mut self) {
        // The per-user server is not our child. It can only be there if something is in our home.
        let used = self.home.path().read_dir().is_ok_and(|mut entries| entries.next().is_some());
        if self.planes.is_none() && used {
            self.cli(&["quit"]);
        }
    }
}

/// Files may come and go meanwhile.
fn size_below(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| size_below(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |metadata| metadata.len()),
    }
}
