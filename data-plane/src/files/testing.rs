//! A workspace on a temporary directory, for the tests of this module and of those above it.

use std::{fs, path::PathBuf, sync::Arc};

use futures::TryStreamExt;
use mirage_transport::auth::Configured;
use mirage_types::{Follow, Mode, MountSpec, Range, Result, WorkspaceSpec};
use tempfile::TempDir;

use super::{
    CallContext, MemoryBudget, Position, Target, Workspace, Workspaces, Write,
    mutation::{self, Applied, Item, Mutation},
    read::{self, Wanted},
};
use crate::{
    access::{Grants, Limiter, Policy, Private},
    catalog,
    journal::{Journal, JournalOptions},
    sources::Cache,
    store::{Body, Storage, Store},
};

pub(crate) struct Fixture {
    workspaces: Arc<Workspaces>,
    id: String,
    top: TempDir,
}

#[derive(clap::Parser)]
struct Defaults {
    #[command(flatten)]
    journal: JournalOptions,
    #[command(flatten)]
    retention: super::Retention,
}

/// A write of `text` to the file at `path`.
pub(crate) fn write(path: &str, position: Position, text: &str) -> Mutation {
    let write = Write { position, ..Write::replace(Target::Path(path.into(), Follow::Yes), 0o022) };
    Mutation::Write { write, body: Body::Inline(text.to_owned().into()), close: false }
}

pub(crate) fn delete(path: &str) -> Mutation {
    Mutation::Delete { path: path.into(), recursive: false, expected_version: None }
}

pub(crate) fn rename(from: &str, to: &str) -> Mutation {
    Mutation::Rename { from: from.into(), to: to.into(), exclusive: false }
}

impl Fixture {
    /// A workspace that has a directory with these files at `/d`.
    pub(crate) async fn with_files(files: &[(&str, &str)]) -> Self {
        let top = TempDir::new().unwrap();
        let state = top.path().join("state");
        let source = top.path().canonicalize().unwrap().join("d");
        fs::create_dir(&source).unwrap();
        for (name, text) in files {
            fs::write(source.join(name), text).unwrap();
        }
        let storage = Storage::default();
        let grants = Grants::default();
        let store = Store::open(&state, &storage).unwrap();
        let policy = Policy {
            shared_volumes: None,
            allow_local: vec![source.clone()],
            quota: 1 << 20,
            limiter: Limiter::default(),
            auth: Configured::new(grants.auth.clone()).unwrap(),
            private: Private::new(&store, &state, &storage, &[], grants.secret_files()).unwrap(),
            grants,
        };
        let Defaults { journal, retention } = clap::Parser::parse_from(["test"]);
        let journal = Journal::new(store.clone(), journal);
        let cache = Arc::new(Cache::open(1 << 20, 0, &state.join("cache")).unwrap());
        let memory = MemoryBudget::new(1 << 30);
        let workspaces =
            Arc::new(Workspaces::new(store, cache, policy, journal, memory, retention));
        let mount = MountSpec {
            prefix: "/d".into(),
            source: format!("local:{}", source.display()),
            mode: Some(Mode::Write),
            ..MountSpec::default()
        };
        let spec = WorkspaceSpec { mounts: vec![mount], ..WorkspaceSpec::default() };
        let info = catalog::lifecycle::create(&workspaces, &CallContext::internal(), spec, "")
            .await
            .unwrap();
        Self { workspaces, id: info.id, top }
    }

    /// The workspace, for one call.
    pub(crate) async fn workspace(&self) -> Workspace {
        self.workspaces.find_internal(&self.id).await.unwrap()
    }

    pub(crate) fn on_host(&self, name: &str) -> PathBuf {
        self.top.path().join("d").join(name)
    }

    /// What the directory has at a name.
    pub(crate) fn published(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.on_host(name)).ok()
    }

    /// Makes changes in one call, under a request's id.
    pub(crate) async fn try_apply(
        &self,
        mutations: Vec<Mutation>,
        may_fail: bool,
        request: &str,
    ) -> Result<Vec<Applied>> {
        let item = |mutation| Item { mutation, may_fail, describe: false, seen: None };
        let items: Vec<_> = mutations.into_iter().map(item).collect();
        Ok(mutation::apply(&self.workspace().await, &items, request).await?.0)
    }

    pub(crate) async fn apply(&self, mutations: Vec<Mutation>) {
        self.try_apply(mutations, false, "").await.unwrap();
    }

    /// What the workspace has at a path.
    pub(crate) async fn text(&self, path: &str) -> Option<String> {
        let wanted = Wanted::from(Target::Path(path.into(), Follow::Yes));
        let opened = read::read(&self.workspace().await, &wanted, Range::ALL).await.ok()?;
        let rest: Vec<_> = opened.rest.try_collect().await.unwrap();
        Some(String::from_utf8([opened.first.to_vec(), rest.concat()].concat()).unwrap())
    }
}
