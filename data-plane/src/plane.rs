//! One replica of the data plane.

use std::{
    ops::Deref,
    path::{Path, PathBuf},
    sync::Arc,
};

use mirage_transport::auth::Configured;
use mirage_types::{Error, Result};

use crate::{
    Grants, Options,
    access::{Private, Rules, Usage},
    cache::Cache,
    journal::Journal,
    store::Store,
    workspace::Table,
};

/// How many workspaces keep their backends open.
const OPEN_TABLES: usize = 16_384;

/// A data plane. It needs Tokio's multi-threaded runtime. Clones are the same plane.
#[derive(Clone)]
pub struct DataPlane(Arc<Parts>);

/// What all the calls to a data plane share.
pub struct Parts {
    /// The state directory, as an absolute path.
    pub(crate) directory: String,
    pub(crate) options: Options,
    pub(crate) grants: Grants,
    pub(crate) auth: Configured,
    pub(crate) private: Private,
    pub(crate) usage: Usage,
    pub(crate) store: Store,
    pub(crate) journal: Journal,
    pub(crate) cache: Arc<Cache>,
    /// Mount tables by workspace id. A table is only ever replaced whole, and an id is never used again.
    pub(crate) tables: quick_cache::sync::Cache<String, Arc<Table>>,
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
        let (auth, usage) = (Configured::new(grants.auth.clone())?, Usage::default());
        for (name, connection) in &grants.connections {
            let rules = Rules::default().add("", &connection.hide, &connection.read_only);
            rules
                .and(connection.access())
                .map_err(|error| error.about(format_args!("connection '{name}'")))?;
        }
        let about =
            |error: Error| error.about(format_args!("state directory {}", directory.display()));
        let store = Store::open(directory, &options.storage)?;
        let private = Private::new(directory, &options, &grants, &store)?;
        let cache = Cache::open(options.cache_memory, options.cache_disk, &directory.join("cache"));
        let (cache, tables) =
            (Arc::new(cache.map_err(about)?), quick_cache::sync::Cache::new(OPEN_TABLES));
        let journal = Journal::new(options.journal.clone());
        let directory = directory.canonicalize()?.to_string_lossy().into_owned();
        let plane = Self(Arc::new(Parts {
            directory,
            options,
            grants,
            auth,
            private,
            usage,
            store,
            journal,
            cache,
            tables,
        }));
        plane.report_gauges();
        Ok(plane)
    }

    /// A way back to the plane that does not keep it open.
    pub(crate) fn downgrade(&self) -> impl Fn() -> Option<Self> + use<> {
        let parts = Arc::downgrade(&self.0);
        move || parts.upgrade().map(Self)
    }

    /// Whether the store answers. It waits for no other call.
    pub async fn ready(&self) -> bool {
        self.store.ping().await.inspect_err(|error| tracing::warn!(%error, "not ready")).is_ok()
    }
}

impl Deref for DataPlane {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}
