//! What is private: what this process was told, and what others on the same state were.
//!
//! `mirage run` knows nothing of the flags of the per-user server, and yet must not show that server's
//! secrets. So each process adds its own secret files to a list in the state directory, and reads them all.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use mirage_backend::Location;
use mirage_rules::Rules;
use mirage_types::{Errno, Error, Result, path};
use parking_lot::{Mutex, RwLock};
use tokio::task::block_in_place;

use super::{
    HostPaths,
    recent::Recent,
    secrets::{secret_files_of, standard_files},
};
use crate::store::{Storage, Store};

/// In the state directory: an absolute path on each line.
const LIST: &str = "secret-files";

/// The files and keys that no mount of a data plane may reach.
pub(crate) struct Private {
    store: Store,
    list: PathBuf,
    /// The files and directories that this process was told of.
    named: Vec<PathBuf>,
    /// The secret files of the workspaces that it has admitted, which `stored` may not have yet.
    admitted: Mutex<BTreeSet<PathBuf>>,
    stored: Mutex<Option<Recent<Vec<PathBuf>>>>,
    host: RwLock<Option<Recent<Arc<HostPaths>>>>,
    /// The bucket of `--blobs` and the prefix in it, as one path. Two endpoints may lead to one
    /// bucket, so only its name counts.
    blobs: Option<String>,
}

/// Where `--blobs` is, if in a bucket. At the top of one, only the store's own directory is private.
fn place_of_blobs(url: &str, store: &Store) -> Result<Option<String>> {
    let Some(place) = url.parse::<Location>()?.bucket_path() else { return Ok(None) };
    if place.contains('/') {
        return Ok(Some(place));
    }
    Ok(Some(path::join(&place, &store.blob_directory()?.unwrap_or_default())))
}

fn read_list(list: &Path) -> Vec<PathBuf> {
    let text = fs::read_to_string(list).unwrap_or_default();
    text.lines().map(PathBuf::from).collect()
}

fn add_to_list(list: &Path, file: &Path) -> std::io::Result<()> {
    // `/dev/stdin` is another file in each process.
    let file =
        if file.starts_with("/dev") { file.canonicalize()? } else { std::path::absolute(file)? };
    if read_list(list).contains(&file) {
        return Ok(());
    }
    let mut list = File::options().append(true).create(true).open(list)?;
    list.write_all(format!("{}\n", file.display()).as_bytes())
}

pub(super) fn out_of_reach() -> Error {
    Errno::AccessDenied.because("Mirage keeps its own state or secrets there")
}

impl Private {
    /// `never_mount` is what the operator has named, and `secrets` the files of the configuration.
    pub(crate) fn new(
        store: &Store,
        state: &Path,
        storage: &Storage,
        never_mount: &[PathBuf],
        secrets: Vec<PathBuf>,
    ) -> Result<Self> {
        let mut named = vec![state.to_owned()];
        named.extend_from_slice(never_mount);
        named.extend(storage.metadata_password_file.clone());
        named.extend(secrets);
        let mut blobs = None;
        match &storage.blobs {
            Some(directory) if directory.starts_with('/') => named.push(directory.into()),
            Some(url) => blobs = place_of_blobs(url, store)?,
            None => {}
        }
        let list = state.join(LIST);
        for file in named.iter().filter(|path| path.is_file() || never_mount.contains(path)) {
            if let Err(error) = add_to_list(&list, file) {
                tracing::warn!(%error, "other processes were not told of {}", file.display());
            }
        }
        named.extend(standard_files());
        Ok(Self {
            store: store.clone(),
            list,
            named,
            admitted: Mutex::default(),
            stored: Mutex::default(),
            host: RwLock::default(),
            blobs,
        })
    }

    /// Makes a new workspace's secret files private, from the next look on.
    pub(crate) fn add(&self, files: Vec<PathBuf>) {
        self.admitted.lock().extend(files);
    }

    /// The private paths of this machine, as they were a moment ago. While they stay the same, so does
    /// the `Arc`.
    pub(crate) fn on_host(&self) -> Result<Arc<HostPaths>> {
        if let Some(host) = self.host.read().as_ref().filter(|host| host.is_fresh()) {
            return Ok(host.value.clone());
        }
        self.look_again()
    }

    /// As [`Private::on_host`], but as they are now.
    pub(crate) fn look_again(&self) -> Result<Arc<HostPaths>> {
        block_in_place(|| {
            // This lock also makes those who look take turns, so that the latest answer is the one kept.
            let mut stored = self.stored.lock();
            if !stored.as_ref().is_some_and(Recent::is_fresh) {
                *stored = Some(Recent::find(|| {
                    Ok(self.store.specs_naming_files()?.iter().flat_map(secret_files_of).collect())
                })?);
            }
            self.admitted.lock().retain(|file| file.is_file());
            let mut files = Vec::from_iter(self.admitted.lock().iter().cloned());
            files.extend(stored.iter().flat_map(|stored| stored.value.clone()));
            // A directory that was named as a secret by mistake holds none.
            files.retain(|file| !file.is_dir());
            files.extend(read_list(&self.list));
            files.extend(self.named.iter().cloned());
            let mut found = Recent::find(|| Ok(Arc::new(HostPaths::find(&files))))?;
            let mut host = self.host.write();
            if let Some(before) = host.as_ref().filter(|before| before.value == found.value) {
                found.value = before.value.clone();
            }
            Ok(host.insert(found).value.clone())
        })
    }

    /// Hides `--blobs` in a mount of its bucket. A mount that lies within it is refused.
    pub(crate) fn hide_blobs(&self, location: &Location, rules: &mut Rules) -> Result<()> {
        let (Some(blobs), Some(mounted)) = (&self.blobs, location.bucket_path()) else {
            return Ok(());
        };
        if path::below(blobs, &mounted).is_some() {
            return Err(out_of_reach());
        }
        if let Some(key) = path::below(&mounted, blobs) {
            rules.add_private(key);
        }
        Ok(())
    }
}
