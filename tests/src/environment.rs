//! Keeping tests away from the machine's own settings, credentials and files.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use crate::{closed_endpoint, output};

/// The only access key that the test stores accept.
pub const ACCESS_KEY: &str = "mirage-test";
/// Its secret.
pub const SECRET_KEY: &str = "mirage-test-secret";
/// The test stores' region.
pub const REGION: &str = "us-east-1";

/// A directory that is removed on drop.
pub struct Scratch {
    path: PathBuf,
    _directory: TempDir,
}

impl Default for Scratch {
    fn default() -> Self {
        let directory = tempfile::Builder::new().prefix("mirage-").tempdir().unwrap();
        Self { path: directory.path().canonicalize().unwrap(), _directory: directory }
    }
}

impl Scratch {
    /// Its canonical path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes a directory in it.
    pub fn directory(&self, name: &str) -> PathBuf {
        let path = self.path.join(name);
        fs::create_dir_all(&path).unwrap();
        path
    }

    /// Writes a file in it, and the directories above that.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// A file's text, if there is such a file.
    pub fn text(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.path.join(name)).ok()
    }
}

/// Gives a command nothing but `PATH`, a private home, and static credentials for `endpoint`.
pub fn isolate<'a>(command: &'a mut Command, home: &Path, endpoint: &str) -> &'a mut Command {
    let kept = ["PATH", "TMPDIR", "RUST_BACKTRACE"];
    command
        .env_clear()
        .envs(kept.into_iter().filter_map(|name| Some((name, env::var_os(name)?))))
        .envs([("HOME", home), ("MIRAGE_HOME", home)])
        .envs([
            ("LC_ALL", "C.UTF-8"),
            ("TZ", "UTC"),
            ("AWS_ACCESS_KEY_ID", ACCESS_KEY),
            ("AWS_SECRET_ACCESS_KEY", SECRET_KEY),
            ("AWS_REGION", REGION),
            ("AWS_ENDPOINT_URL", endpoint),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ])
        .envs(
            ["GITHUB_API_URL", "SLACK_API_URL", "LINEAR_API_URL"].map(|it| (it, closed_endpoint())),
        )
}

/// Runs the calling test again in an [`isolate`]d process, where this calls `test`.
///
/// It is for tests that use a backend directly. Backends read the AWS settings from the environment,
/// which a process with threads cannot safely change.
pub fn isolated(test: impl FnOnce()) {
    const INSIDE: &str = "MIRAGE_TEST_ISOLATED";
    if env::var_os(INSIDE).is_some() {
        return test();
    }
    let home = Scratch::default();
    let thread = std::thread::current();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([thread.name().unwrap(), "--exact", "--include-ignored"]);
    let ran = output(isolate(&mut command, home.path(), &closed_endpoint()).env(INSIDE, "1"), b"");
    assert!(ran.text().contains("ok. 1 passed"), "{ran}");
}

/// The number in a variable that tunes the tests, or `default`.
pub fn setting(name: &str, default: u64) -> u64 {
    env::var(name)
        .map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}
