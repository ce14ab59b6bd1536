//! A directory that a FUSE program serves.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::{Output, Process, Scratch, Workspace, closed_endpoint, eventually, isolate, output};

/// A mount, which is gone on drop. Mark the test `#[ignore = "needs FUSE"]`.
pub struct Mounted {
    process: Option<Process>,
    directory: PathBuf,
    around: Scratch,
}

impl Workspace<'_> {
    /// Runs `mirage fuse WS DIR FLAGS`.
    pub fn fuse(&self, flags: &[&str]) -> Mounted {
        Mounted::start(self.mirage.command(&["fuse", &self.id]).args(flags))
    }
}

impl Mounted {
    /// Starts a command with a new directory as its last argument, and waits until that is mounted.
    pub fn start(command: &mut Command) -> Self {
        let around = Scratch::default();
        let directory = around.directory("mnt");
        let process = Process::spawn(command.arg(&directory).stdin(Stdio::null()));
        let mut mounted = Self { process: Some(process), directory, around };
        eventually("it is mounted", || {
            if mounted.process.as_mut().unwrap().has_ended() {
                panic!("it did not mount: {}", mounted.process.take().unwrap().output());
            }
            mounted.is_mounted()
        });
        mounted
    }

    /// Whether the kernel has it among its mounts.
    pub fn is_mounted(&self) -> bool {
        let table = fs::read_to_string("/proc/self/mounts").unwrap();
        table.lines().any(|line| line.split(' ').nth(1).map(Path::new) == Some(&self.directory))
    }

    /// A path in it.
    pub fn at(&self, path: impl AsRef<OsStr>) -> PathBuf {
        self.directory.join(path.as_ref())
    }

    /// An ordinary directory, which holds the mount as `mnt`.
    pub fn around(&self) -> &Scratch {
        &self.around
    }

    /// Runs a script with the real bash, in [`Self::around`]. It stops at the first failure.
    pub fn bash(&self, script: &str) -> Output {
        let mut bash = Command::new("bash");
        let home = self.around.path();
        isolate(&mut bash, home, &closed_endpoint()).current_dir(home);
        output(bash.args(["-eo", "pipefail", "-c", script]), b"")
    }

    /// The process id of the program that serves it.
    pub fn id(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    /// Sends that program Ctrl-C, and waits for its end.
    pub fn interrupt(&mut self) -> Output {
        let process = self.process.take().unwrap();
        process.interrupt();
        process.output()
    }

    /// Unmounts it as a user would, and waits for the program's end.
    pub fn unmount(&mut self) -> Output {
        self.detach().ok();
        self.process.take().unwrap().output()
    }

    fn detach(&self) -> Output {
        output(Command::new("fusermount3").arg("-uz").arg(&self.directory), b"")
    }
}

impl Drop for Mounted {
    fn drop(&mut self) {
        if self.is_mounted() {
            self.detach();
        }
        // Its end fails whatever still waits for it.
        if let Some(process) = self.process.take() {
            eprint!("{}", process.kill().stderr);
        }
    }
}
