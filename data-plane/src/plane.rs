//! One replica of the data plane.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use mirage_transport::{Services, auth::Configured};
use mirage_types::{Error, Result};

use crate::{
    Grants, Options,
    access::{Limiter, Policy, Private},
    collect,
    files::{MemoryBudget, Workspaces},
    journal::Journal,
    service::Service,
    sources::Cache,
    store::Store,
};

/// A data plane. It needs Tokio's multi-threaded runtime. Clones are the same plane.
#[derive(Clone)]
pub struct DataPlane {
    workspaces: Arc<Workspaces>,
    service: Service,
}

fn canonicalize(directories: &mut [PathBuf], setting: &str) -> Result<()> {
    for directory in directories {
        let about =
            |error| Error::from(error).about(format_args!("{setting} {}", directory.display()));
        *directory = directory.canonicalize().map_err(about)?;
    }
    Ok(())
}

impl DataPlane {
    /// Opens the state in `directory`, which other processes may have open too. This blocks.
    pub fn open(directory: &Path, mut options: Options, mut grants: Grants) -> Result<Self> {
        canonicalize(&mut options.allow_local, "--allow-local")?;
        canonicalize(&mut options.storage.shared_volume, "--shared-volume")?;
        for (name, tenant) in &mut grants.tenants {
            if let Some(directories) = &mut tenant.allow_local {
                canonicalize(directories, &format!("tenant '{name}': allow_local"))?;
            }
        }
        let auth = Configured::new(grants.auth.clone())?;
        grants.check_connections()?;
        let storage = &options.storage;
        let store = Store::open(directory, storage)?;
        let private =
            Private::new(&store, directory, storage, &options.never_mount, grants.secret_files())?;
        let cache = Cache::open(options.cache_memory, options.cache_disk, &directory.join("cache"))
            .map_err(|error| {
                error.about(format_args!("state directory {}", directory.display()))
            })?;
        let policy = Policy {
            shared_volumes: storage.metadata.as_ref().map(|_| storage.shared_volume.clone()),
            allow_local: options.allow_local,
            quota: options.quota,
            limiter: Limiter::default(),
            grants,
            auth,
            private,
        };
        let journal = Journal::new(store.clone(), options.journal);
        let memory = MemoryBudget::new(options.work_memory);
        let workspaces = Arc::new(Workspaces::new(
            store,
            Arc::new(cache),
            policy,
            journal,
            memory,
            options.retention,
        ));
        Ok(Self { service: Service::new(workspaces.clone()), workspaces })
    }

    /// Adds the data plane's services to a set, and puts all of that behind its gate.
    pub fn add_to(&self, services: Services) -> Services {
        self.service.add_to(services)
    }

    /// Whether the store answers. It waits for no other call.
    pub async fn ready(&self) -> bool {
        let answer = self.workspaces.store.ping().await;
        answer.inspect_err(|error| tracing::warn!(%error, "not ready")).is_ok()
    }

    /// Collects from time to time, for as long as it is polled. Of all replicas, one does each time.
    pub async fn keep_collecting(self) {
        collect::keep_collecting(&self.workspaces).await;
    }
}
