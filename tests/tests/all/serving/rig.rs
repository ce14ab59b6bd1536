//! Servers that a test starts one by one. The data planes share a state directory.

use std::process::Command;

use futures::TryStreamExt;
use mirage_sdk::{
    Client, Destination, MountSpec, Range, Workspace, WorkspaceSpec, WriteOptions, connect,
};
use mirage_tests::{Layout, Mirage, Output, Process, block_on, eventually, output};

pub const READY: &str = "listening on ";

pub struct Rig(pub Mirage);

pub struct Server {
    pub process: Process,
    pub address: String,
}

impl Default for Rig {
    fn default() -> Self {
        Self(Mirage::without_s3(Layout::Embedded))
    }
}

impl Rig {
    pub fn data(&self, flags: &[&str]) -> Command {
        let mut command = self.0.program("mirage-data-plane");
        command.args(["--state", "state"]).args(flags);
        command
    }

    pub fn command(&self, data: &str, flags: &[&str]) -> Command {
        let mut command = self.0.program("mirage-command-plane");
        command.args(["--data-plane", data]).args(flags);
        command
    }

    /// Runs `mirage ARGUMENTS` against the planes at these URLs.
    pub fn cli(&self, urls: [&str; 2], variables: &[(&str, &str)], arguments: &[&str]) -> Output {
        let mut command = self.0.command(arguments);
        command.env("MIRAGE_DATA_URL", urls[0]).env("MIRAGE_COMMAND_URL", urls[1]);
        output(command.envs(variables.iter().copied()), b"")
    }
}

impl Server {
    pub fn start(command: Command) -> Self {
        Self::start_at("127.0.0.1:0", command)
    }

    pub fn start_at(address: &str, mut command: Command) -> Self {
        let mut started = None;
        // An outgoing connection may hold the port for a moment.
        eventually("the server starts", || {
            started = Process::serve(command.env("MIRAGE_LISTEN", address), READY);
            started.is_some()
        });
        started.map(|(process, address)| Self { process, address }).unwrap()
    }

    /// Stops it as Kubernetes would, and starts `command` in its place.
    pub fn roll(&mut self, command: Command) {
        self.process.terminate();
        assert_eq!(self.process.exit_code(), Some(0));
        *self = Self::start_at(&self.address, command);
    }
}

pub fn list<'a>(addresses: impl IntoIterator<Item = &'a str>) -> String {
    addresses.into_iter().collect::<Vec<_>>().join(",")
}

pub fn data_client(urls: &str) -> Client {
    Client::new(connect(urls).unwrap(), None)
}

/// A workspace with `memory` at `/m`.
pub fn workspace(client: &Client) -> Workspace {
    let mount = MountSpec { source: "memory".into(), prefix: "/m".into(), ..Default::default() };
    let spec = WorkspaceSpec { mounts: vec![mount], ..Default::default() };
    client.workspace(block_on(client.create_workspace(spec)).unwrap().id)
}

pub fn put(workspace: &Workspace, path: &str, content: &[u8]) {
    let path = Destination::Path(path.into());
    let content = content.to_vec().into();
    block_on(workspace.write(path, content, WriteOptions::default(), false)).unwrap();
}

pub fn get(workspace: &Workspace, path: &str) -> mirage_sdk::Result<Vec<u8>> {
    block_on(async {
        let (_, chunks) = workspace.read(path, Range::ALL, None).await?;
        Ok(chunks.try_collect::<Vec<_>>().await?.concat())
    })
}
