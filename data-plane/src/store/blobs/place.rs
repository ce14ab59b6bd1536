//! Where blobs are kept: in a directory, or in a bucket.
//!
//! Under `--blobs` they lie below an id that the database holds. So collection never meets the blobs
//! of another store, and a replica that is pointed at the wrong place finds out as it starts.

use std::{
    fs::{self, DirBuilder, File},
    io,
    ops::Range,
    os::unix::fs::{DirBuilderExt, FileExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use async_stream::try_stream;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use mirage_backend::{
    Action, Backend, ByteStream, Expect, Found, ListOptions, Location, Outcome, Publication,
};
use mirage_proto::MAX_CHUNK;
use mirage_types::{Access, Errno, Result, path};
use tokio::task::block_in_place;

use crate::store::random_name;

/// An empty file that says that this place is the store's.
const MARKER: &str = "mirage-store";

pub(in crate::store) struct Place {
    /// Holds the blobs, or with a bucket those that are on their way there.
    pub(in crate::store) directory: PathBuf,
    bucket: Option<Arc<dyn Backend>>,
}

/// A file, and its size.
struct Written(Arc<File>, u64);

impl mirage_backend::Content for Written {
    fn size(&self) -> u64 {
        self.1
    }

    fn read(&self, range: Range<u64>) -> ByteStream {
        read_file(self.0.clone(), range)
    }
}

fn read_file(file: Arc<File>, range: Range<u64>) -> ByteStream {
    Box::pin(try_stream! {
        for start in range.clone().step_by(MAX_CHUNK) {
            let mut bytes = vec![0; MAX_CHUNK.min((range.end - start) as usize)];
            block_in_place(|| file.read_exact_at(&mut bytes, start))?;
            yield Bytes::from(bytes);
        }
    })
}

async fn publish(bucket: &dyn Backend, changes: Vec<(&str, Action)>) -> Result<()> {
    let publication = |(name, action): (&str, Action)| {
        let expect =
            if matches!(action, Action::Delete) { Expect::Anything } else { Expect::Absent };
        Publication { id: name.to_owned(), ..Publication::new(name, action, expect) }
    };
    let mut outcomes = bucket.publish(changes.into_iter().map(publication).collect());
    while let Some((_, outcome)) = outcomes.next().await {
        match outcome {
            Outcome::Done(_) => {}
            Outcome::Conflict(_) => return Err(Errno::Io.because("a blob's name is taken")),
            Outcome::Failed(error) | Outcome::NotMade(error) => {
                return Err(error.about("the store of blobs"));
            }
        }
    }
    Ok(())
}

impl Place {
    pub(in crate::store) fn in_directory(directory: PathBuf) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
        Ok(Self { directory, bucket: None })
    }

    /// The part of `--blobs` that belongs to the store with this id.
    pub(in crate::store) async fn at(place: &str, id: &str, state: &Path) -> Result<Self> {
        if place.starts_with('/') {
            return Self::in_directory(Path::new(place).join(id));
        }
        let whole: Location = place.parse()?;
        if !whole.is_bucket() {
            return Err(Errno::Invalid.because("expected s3://BUCKET/PREFIX or an absolute path"));
        }
        let location: Location = path::join(&whole.to_string(), id).parse()?;
        let bucket = mirage_backend::open(&location, &Access::default()).await?;
        Ok(Self { bucket: Some(bucket), ..Self::in_directory(state.join("spool"))? })
    }

    /// Whether a blob can be taken away under a reader that has opened it.
    pub(in crate::store) fn is_remote(&self) -> bool {
        self.bucket.is_some()
    }

    pub(in crate::store) async fn mark(&self) -> Result<()> {
        self.keep(MARKER, self.create(MARKER)?, 0).await
    }

    pub(in crate::store) async fn unmark(&self) -> Result<()> {
        self.remove(&[MARKER.to_owned()]).await
    }

    pub(in crate::store) async fn is_marked(&self) -> Result<bool> {
        match &self.bucket {
            Some(bucket) => match bucket.lookup(MARKER).await? {
                Found::Unseen(_) => Err(Errno::AccessDenied
                    .because("the bucket for blobs takes s3:ListBucket and s3:GetObject")),
                found => Ok(found != Found::Nothing),
            },
            None => Ok(self.directory.join(MARKER).try_exists()?),
        }
    }

    /// The file to write a new blob to. For a bucket it has no name, so a crash leaves nothing behind.
    pub(in crate::store) fn create(&self, name: &str) -> Result<File> {
        block_in_place(|| {
            if self.bucket.is_none() {
                return Ok(File::create_new(self.directory.join(name))?);
            }
            let path = self.directory.join(random_name());
            let file = File::create_new(&path)?;
            Ok(fs::remove_file(path).map(|()| file)?)
        })
    }

    /// Makes what was written durable, and readable by every replica.
    pub(in crate::store) async fn keep(&self, name: &str, file: File, size: u64) -> Result<()> {
        let Some(bucket) = &self.bucket else {
            let sync = || file.sync_data().and_then(|()| File::open(&self.directory)?.sync_all());
            return Ok(block_in_place(sync)?);
        };
        publish(&**bucket, vec![(name, Action::Put(Arc::new(Written(Arc::new(file), size))))]).await
    }

    /// A range of a blob, which `fetch` reads if it is in a bucket. One that is gone is `ESTALE`.
    pub(super) fn read(
        &self,
        name: &str,
        range: Range<u64>,
        fetch: impl FnOnce(&Arc<dyn Backend>, Range<u64>) -> ByteStream,
    ) -> Result<ByteStream> {
        let gone = |error: mirage_types::Error| match error.errno() {
            Errno::NotFound => Errno::Stale.because("its staged bytes are gone"),
            _ => error,
        };
        let Some(bucket) = &self.bucket else {
            let file = block_in_place(|| File::open(self.directory.join(name)));
            return Ok(read_file(Arc::new(file.map_err(|error| gone(error.into()))?), range));
        };
        Ok(fetch(bucket, range).map_err(gone).boxed())
    }

    /// The name of every blob.
    pub(in crate::store) async fn list(&self) -> Result<Vec<String>> {
        let mut names: Vec<String> = match &self.bucket {
            Some(bucket) => {
                let items = bucket.walk("", ListOptions::to_depth(Some(1)));
                items.map_ok(|item| item.path).try_collect().await?
            }
            None => block_in_place(|| {
                let name = |entry: io::Result<fs::DirEntry>| {
                    entry.map(|entry| entry.file_name().to_string_lossy().into_owned())
                };
                fs::read_dir(&self.directory)?.map(name).collect::<io::Result<_>>()
            })?,
        };
        names.retain(|name| name.bytes().all(|byte| byte.is_ascii_hexdigit()));
        Ok(names)
    }

    /// Removes blobs. One that is gone already is no error.
    pub(in crate::store) async fn remove(&self, names: &[String]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        if let Some(bucket) = &self.bucket {
            let deletes = names.iter().map(|name| (name.as_str(), Action::Delete));
            return publish(&**bucket, deletes.collect()).await;
        }
        names.iter().try_for_each(|name| {
            match block_in_place(|| fs::remove_file(self.directory.join(name))) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
                _ => Ok(()),
            }
        })
    }
}
