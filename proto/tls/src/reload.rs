//! A value that is made from files, and made again when they change.
//!
//! The files are compared by content at each use. That costs far less than a handshake, and unlike a
//! watch or a time stamp it cannot miss a change, such as the swapped link of a Kubernetes secret.

use std::{path::PathBuf, sync::Arc};

use mirage_types::Result;
use parking_lot::Mutex;

type Contents = Vec<Option<Vec<u8>>>;

pub(crate) struct Reloading<T> {
    paths: Vec<PathBuf>,
    make: Box<dyn Fn() -> Result<T> + Send + Sync>,
    last: Mutex<(Contents, Arc<T>)>,
}

fn contents(paths: &[PathBuf]) -> Contents {
    paths.iter().map(|path| std::fs::read(path).ok()).collect()
}

impl<T: Send + Sync + 'static> Reloading<T> {
    pub(crate) fn new(
        paths: Vec<PathBuf>,
        make: impl Fn() -> Result<T> + Send + Sync + 'static,
    ) -> Result<Arc<Self>> {
        let last = Mutex::new((contents(&paths), Arc::new(make()?)));
        Ok(Arc::new(Self { paths, make: Box::new(make), last }))
    }

    /// While the files are unusable, as when only one of a pair is renewed yet, the last good value.
    pub(crate) async fn current(self: &Arc<Self>) -> std::io::Result<Arc<T>> {
        let this = self.clone();
        Ok(tokio::task::spawn_blocking(move || this.refresh()).await?)
    }

    fn refresh(&self) -> Arc<T> {
        let (seen, value) = &mut *self.last.lock();
        let now = contents(&self.paths);
        if now != *seen {
            *seen = now;
            match (self.make)() {
                Ok(made) => {
                    tracing::info!("loaded new TLS certificates");
                    *value = Arc::new(made);
                }
                Err(error) => tracing::warn!("keeping the old TLS certificates: {error}"),
            }
        }
        value.clone()
    }
}
