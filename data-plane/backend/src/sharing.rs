//! One backend for all the mounts of a source that have the same credentials.
//!
//! A service limits requests by token, and a database limits connections, so these must be counted
//! across workspaces.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Weak},
};

use mirage_types::{Access, Result};
use parking_lot::Mutex;

use crate::{Backend, meter::Counted};

type Open = HashMap<(String, Access), Weak<dyn Backend>>;

/// The backend that is open for these settings, or else a new one.
pub(crate) fn shared<B: Backend + 'static>(
    url: &str,
    access: &Access,
    make: impl FnOnce() -> Result<B>,
) -> Result<Arc<dyn Backend>> {
    static OPEN: LazyLock<Mutex<Open>> = LazyLock::new(Mutex::default);
    let key = (url.to_owned(), access.clone());
    let mut open = OPEN.lock();
    if let Some(backend) = open.get(&key).and_then(Weak::upgrade) {
        return Ok(backend);
    }
    let backend: Arc<dyn Backend> = Arc::new(Counted(make()?));
    open.retain(|_, other| other.strong_count() > 0);
    open.insert(key, Arc::downgrade(&backend));
    Ok(backend)
}
