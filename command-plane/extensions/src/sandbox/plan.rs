//! What the server and the helper tell each other.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The helper's `argv[0]`. Its channel is its standard input, or else the descriptor in `argv[1]`.
pub(super) const HELPER: &str = "mirage-sandbox";

/// The first message to the helper. It answers [`Event::Unshared`], waits for [`Request::Mapped`], and
/// answers [`Event::Mounted`].
#[derive(Serialize, Deserialize)]
pub(super) enum Plan {
    /// Try each thing that a sandbox needs, and end.
    Probe,
    Sandbox(Layout),
    Enter(Overlay),
}

/// A file or a directory of the host, and where programs see it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Graft {
    pub(super) at: PathBuf,
    /// Its real path on the host, with no link in it.
    pub(super) source: PathBuf,
    pub(super) is_directory: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Layout {
    /// The workspace's mounts in the order of their prefixes, each with whether its files may run.
    pub(super) mounts: Vec<(String, bool)>,
    pub(super) grafts: Vec<Graft>,
    /// The paths within the grafts that are covered, so that programs cannot read them.
    pub(super) masks: Vec<PathBuf>,
    /// The ports of the loopback to listen on for the server. With 0 the kernel chooses.
    pub(super) ports: Vec<u16>,
    pub(super) memory: u64,
    pub(super) processes: u64,
}

/// A directory of the host that the workspace mounts.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct MountedDirectory {
    pub(super) source: PathBuf,
    pub(super) prefix: String,
}

/// For `mirage enter`.
#[derive(Serialize, Deserialize)]
pub(super) struct Overlay {
    /// Where the whole workspace appears.
    pub(super) top: PathBuf,
    /// Parents come before the directories within them.
    pub(super) directories: Vec<MountedDirectory>,
    pub(super) argv: Vec<Vec<u8>>,
}

/// A program to start.
#[derive(Serialize, Deserialize)]
pub(super) struct Start {
    /// Tells it from the sandbox's others.
    pub(super) id: u64,
    pub(super) path: Vec<u8>,
    pub(super) argv: Vec<Vec<u8>>,
    pub(super) environment: Vec<(Vec<u8>, Vec<u8>)>,
    pub(super) directory: String,
    pub(super) umask: u32,
    /// The number that each of the descriptors after the first is to have.
    pub(super) numbers: Vec<u32>,
}

/// From the server. Where there is an answer, the first descriptor is the channel for it.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// The helper's user and group are mapped.
    Mapped,
    /// Answered by [`Event::Ended`] or [`Event::Exceeded`].
    Start(Start),
    /// For the process group of a program.
    Signal { id: u64, signal: i32 },
    /// Answered by [`Event::Connected`] or [`Event::Failed`].
    Connect { port: u16 },
    /// Answered by [`Event::Stopped`], once every process is gone.
    Stop,
}

/// The limit that the processes of a sandbox have passed together.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Excess {
    Memory,
    Processes,
}

/// From the helper.
#[derive(Serialize, Deserialize)]
pub(super) enum Event {
    Failed(String),
    Unshared,
    /// With the descriptor of `/dev/fuse`.
    Mounted,
    /// With a listener for each port.
    Ready,
    /// With the exit status that a shell would give.
    Ended(u8),
    /// All processes have been killed.
    Exceeded(Excess),
    /// With the connection.
    Connected,
    /// With how many processes were still running, and the limit for which earlier ones were killed.
    Stopped {
        left: usize,
        excess: Option<Excess>,
    },
}
