//! A data plane in this process, over a temporary directory mounted at `/m`.

use std::{ops::Range, path::PathBuf};

use futures::TryStreamExt;
use mirage_data_plane::{DataPlane, Grants, Options, Storage};
use mirage_sdk::{
    Client, Destination, Mode, MountSpec, Position, Resolution, Result, SyncResult, Workspace,
    WorkspaceSpec, WriteOptions,
};
use mirage_tests::Postgres;
use mirage_transport::Services;
use tempfile::TempDir;

pub struct Rig {
    pub client: Client,
    directory: TempDir,
    storage: Storage,
}

/// Makes an `async fn(Option<&Postgres>)` a test on each database.
macro_rules! on_both_databases {
    ($name:ident) => {
        mod $name {
            #[tokio::test(flavor = "multi_thread")]
            async fn on_sqlite() {
                super::$name(None).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs PostgreSQL"]
            async fn on_postgresql() {
                super::$name(Some(&mirage_tests::Postgres::start())).await;
            }
        }
    };
}
pub(crate) use on_both_databases;

/// Each statement is a round trip to PostgreSQL, so it gets fewer runs.
pub fn seeds(postgres: Option<&Postgres>) -> Range<u64> {
    0..std::env::var("MIRAGE_MODEL_RUNS")
        .map_or(if postgres.is_some() { 3 } else { 8 }, |runs| runs.parse().unwrap())
}

fn start(directory: &TempDir, storage: Storage) -> Client {
    let options = Options {
        allow_local: Vec::new(),
        never_mount: Vec::new(),
        cache_memory: 1 << 20,
        cache_disk: 0,
        quota: 1 << 30,
        work_memory: 1 << 28,
        storage,
        retention: mirage_data_plane::Retention {
            revert_retention: std::time::Duration::MAX,
            revert_budget: 1 << 30,
        },
        journal: mirage_data_plane::JournalOptions {
            journal_retention: std::time::Duration::MAX,
            journal_entries: 100,
        },
    };
    let plane =
        DataPlane::open(&directory.path().join("state"), options, Grants::default()).unwrap();
    Client::new(plane.add_to(Services::default()).link(), None)
}

impl Rig {
    /// Starts with one workspace, named `w0`.
    pub async fn new(postgres: Option<&Postgres>) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let storage = postgres.map_or_else(Storage::default, |postgres| Storage {
            metadata: Some(postgres.database().into()),
            blobs: Some(directory.path().join("blobs").display().to_string()),
            shared_volume: vec![directory.path().into()],
            ..Storage::default()
        });
        let rig = Self { client: start(&directory, storage.clone()), directory, storage };
        std::fs::create_dir(rig.host("m")).unwrap();
        let source = format!("local:{}", rig.host("m").display());
        let mount = MountSpec {
            prefix: "/m".into(),
            source,
            mode: Some(Mode::Write),
            ..MountSpec::default()
        };
        let spec = WorkspaceSpec {
            name: Some("w0".into()),
            mounts: vec![mount],
            ..WorkspaceSpec::default()
        };
        rig.client.create_workspace(spec).await.unwrap();
        rig
    }

    /// Where a workspace path of `/m` is on this machine. Other names are free for a test's own use.
    pub fn host(&self, path: &str) -> PathBuf {
        self.directory.path().join(path.trim_start_matches('/'))
    }

    pub fn restart(&mut self) {
        self.client = start(&self.directory, self.storage.clone());
    }
}

pub async fn read(workspace: &Workspace, path: &str) -> Result<String> {
    let (_, chunks) = workspace.read(path, mirage_sdk::Range::ALL, None).await?;
    Ok(String::from_utf8(chunks.map_ok(Vec::from).try_concat().await?).unwrap())
}

pub async fn write(
    workspace: &Workspace,
    path: &str,
    text: &str,
    position: Position,
) -> Result<()> {
    let options = WriteOptions { position, ..WriteOptions::default() };
    workspace
        .write(Destination::Path(path.into()), text.to_owned().into(), options, false)
        .await
        .map(drop)
}

/// The results for the paths that are still staged.
pub async fn sync(workspace: &Workspace, resolution: Resolution) -> Vec<SyncResult> {
    let steps = workspace.sync(Vec::new(), resolution).await.unwrap();
    let results: Vec<_> = steps.map_ok(|progress| progress.results).try_concat().await.unwrap();
    results.into_iter().filter(|result| result.problem().is_some()).collect()
}
