//! One archive of a commit, in place of a request for each of its files.
//!
//! Its files are kept in a temporary file, under the hashes that git gives their bytes. So a file that
//! the archive lacks or has rewritten, as `.gitattributes` may ask, is not found and is fetched by itself.
//! And the archive still serves the files that later commits have not changed.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufReader, BufWriter, Read, Seek, Write},
    ops::Range,
    os::unix::fs::FileExt,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use async_stream::try_stream;
use data_encoding::HEXLOWER;
use flate2::read::GzDecoder;
use mirage_types::{Errno, Result};
use parking_lot::Mutex;
use sha1::{Digest, Sha1};
use tokio::{io::AsyncWriteExt, task::spawn_blocking, time::timeout};

use super::objects::{Head, Objects, TreeLookup};
use crate::{
    ByteStream,
    remote::{REPLY_TIMEOUT, root_cause},
};

/// Fewer files than this are fetched one by one.
const FEWEST_FILES: u64 = 32;

/// How much of an archive one request that it saves is worth, in KiB. So a small search of a large
/// repository does not fetch all of it.
const KIB_PER_FILE: u64 = 2 << 10;

/// The most bytes of an archive, and of its files.
const MAX_SIZE: u64 = 2 << 30;

const CHUNK: u64 = 256 << 10;

#[derive(Default)]
pub(super) struct Archives {
    latest: Mutex<Option<Arc<Archive>>>,
    /// Held while an archive is fetched, so that other searches wait for it.
    demand: tokio::sync::Mutex<Demand>,
}

/// What has been wanted of one commit.
#[derive(Default)]
struct Demand {
    commit: String,
    files: u64,
    is_tried: bool,
}

struct Archive {
    file: File,
    blobs: HashMap<String, Range<u64>>,
}

impl Archives {
    fn has(&self, sha: &str) -> bool {
        self.latest.lock().as_ref().is_some_and(|archive| archive.blobs.contains_key(sha))
    }

    /// A range of a blob, if the archive has the blob.
    pub(super) fn read(&self, sha: &str, range: Range<u64>) -> Option<ByteStream> {
        let archive = self.latest.lock().clone()?;
        let start = archive.blobs.get(sha)?.start;
        Some(Box::pin(try_stream! {
            for offset in range.clone().step_by(CHUNK as usize) {
                let archive = archive.clone();
                let mut chunk = vec![0; CHUNK.min(range.end - offset) as usize];
                let read = move || archive.file.read_exact_at(&mut chunk, start + offset).map(|()| chunk);
                yield spawn_blocking(read).await.map_err(|error| Errno::Io.because(error))??.into();
            }
        }))
    }
}

/// Fetches the archive of the commit that was last seen, once enough of its files have been wanted.
pub(super) async fn expect_reads(objects: &Objects, keys: &[String]) -> Result<()> {
    let Some(head) = objects.last_head() else { return Ok(()) };
    let mut demand = objects.archives.demand.lock().await;
    if demand.commit != head.commit {
        *demand = Demand { commit: head.commit.clone(), ..Demand::default() };
    }
    if demand.is_tried {
        return Ok(());
    }
    for key in keys {
        if let TreeLookup::At(node) = objects.find(&head, &objects.path(key)?).await? {
            demand.files += u64::from(!objects.archives.has(&node.sha));
        }
    }
    if demand.files < FEWEST_FILES || demand.files * KIB_PER_FILE < objects.size.load(Relaxed) {
        return Ok(());
    }
    let fetched = fetch(objects, &head).await;
    demand.is_tried = true;
    *objects.archives.latest.lock() = Some(Arc::new(fetched?));
    Ok(())
}

fn too_large() -> io::Error {
    io::Error::other("the archive has over 2 GiB")
}

async fn fetch(objects: &Objects, head: &Head) -> Result<Archive> {
    let call = objects.call("repos/download-tarball", &format!("tarball/{}", head.commit));
    let mut response = objects.api.download(call).await?;
    let mut packed = tokio::fs::File::from_std(tempfile::tempfile()?);
    let mut size = 0;
    loop {
        let chunk = timeout(REPLY_TIMEOUT, response.chunk()).await.map_err(|_| Errno::TimedOut)?;
        let Some(chunk) = chunk.map_err(|error| Errno::Io.because(root_cause(&error)))? else {
            break;
        };
        size += chunk.len() as u64;
        if size > MAX_SIZE {
            return Err(too_large().into());
        }
        packed.write_all(&chunk).await?;
    }
    packed.flush().await?;
    let packed = packed.into_std().await;
    Ok(spawn_blocking(|| unpack(packed)).await.map_err(|error| Errno::Io.because(error))??)
}

fn unpack(mut packed: File) -> io::Result<Archive> {
    packed.rewind()?;
    let mut entries = tar::Archive::new(GzDecoder::new(BufReader::new(packed)).take(MAX_SIZE));
    let mut unpacked = BufWriter::new(tempfile::tempfile()?);
    let mut blobs = HashMap::new();
    let mut end = 0;
    let mut buffer = vec![0; CHUNK as usize];
    for entry in entries.entries()? {
        let mut entry = entry?;
        if !entry.header().entry_type().is_file() {
            continue;
        }
        let start = end;
        let mut hash = Sha1::new_with_prefix(format!("blob {}\0", entry.size()));
        while let length @ 1.. = entry.read(&mut buffer)? {
            hash.update(&buffer[..length]);
            unpacked.write_all(&buffer[..length])?;
            end += length as u64;
        }
        blobs.insert(HEXLOWER.encode(&hash.finalize()), start..end);
    }
    Ok(Archive { file: unpacked.into_inner()?, blobs })
}
