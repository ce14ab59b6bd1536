//! Reading a file that others may be writing.
//!
//! The file's metadata is checked after each chunk, before the chunk is handed on. Any change is
//! `ESTALE`, except growth: a live log reads up to the size that it had when it was opened. Metadata
//! cannot tell an append from a longer rewrite, so after growth the chunk and both ends of the old
//! content are read again and compared.

use std::{fs::File, ops, os::fd::OwnedFd, time::Duration};

use async_stream::try_stream;
use bytes::Bytes;
use mirage_types::{Errno, Kind, Range, Result, Stat, path};
use tokio::task::coop::consume_budget;

use super::root::{Root, SEARCH, entry, is_still, open_file, os, stat_of, unblock};
use crate::{
    ByteStream,
    source::{changed, check_key},
};

/// Chunks double from the first size to the last: `head` reads little, and `cat` hops seldom.
const FIRST_CHUNK: u64 = 64 << 10;
const LAST_CHUNK: u64 = 1 << 20;

/// The most that is read with no hop, from the page cache. It fits in the processor's cache.
const CACHED_CHUNK: u64 = 256 << 10;

/// How much [`small_files`] reads in all.
const BATCH_BYTES: u64 = 4 << 20;

/// How much of each end is compared after growth.
const SAMPLE: u64 = 4096;

/// An append sets the time before the size, so a new time alone is looked at again after these.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(1), Duration::from_millis(10), Duration::from_millis(50)];

pub(super) async fn read(
    root: Root,
    key: String,
    range: Range,
    version: Option<String>,
) -> Result<(Stat, ByteStream)> {
    let (stat, (mut chunk, mut rest)) = unblock(move || {
        let reader = match (Reader::open(&root, &key, range), &version) {
            (Ok(reader), Some(_))
                if !is_still(version.as_deref(), reader.seen.version.as_deref()) =>
            {
                Err(changed())
            }
            (Err(error), Some(_)) if error.is_absent() || is_wrong_kind(error.errno()) => {
                Err(changed())
            }
            (reader, _) => reader,
        }?;
        Ok((reader.seen.clone(), reader.chunk()?))
    })
    .await?;
    let body = try_stream! {
        while !chunk.is_empty() {
            let Some(mut reader) = rest else {
                yield chunk;
                break;
            };
            while let Some(next) = reader.cached_chunk() {
                yield std::mem::replace(&mut chunk, next);
                consume_budget().await;
            }
            let next = (!reader.left.is_empty()).then(|| unblock(move || reader.chunk()));
            yield chunk;
            let Some(next) = next else { break };
            (chunk, rest) = next.await?;
        }
    };
    Ok((stat, Box::pin(body)))
}

/// Implements [`Backend::read_small`](crate::Backend::read_small).
pub(super) fn small_files(root: &Root, keys: &[String]) -> Vec<Option<(Stat, Bytes)>> {
    let (mut open, mut room) = (None, BATCH_BYTES);
    let mut read = |key: &String| {
        check_key(key).ok()?;
        let (parent, name) = path::split(key);
        let directory = match &mut open {
            Some((known, directory)) if known == parent => directory,
            other => &mut other.insert((parent.to_owned(), root.open(parent, SEARCH).ok()?)).1,
        };
        let reader = Reader::within(directory, name, Range::ALL).ok()?;
        room = room.checked_sub(Some(reader.left.end).filter(|&size| size <= CACHED_CHUNK)?)?;
        let stat = reader.seen.clone();
        Some((stat, Reader { chunk_size: CACHED_CHUNK, ..reader }.chunk().ok()?.0))
    };
    keys.iter().map(&mut read).collect()
}

fn is_wrong_kind(errno: Errno) -> bool {
    matches!(errno, Errno::IsADirectory | Errno::Loop | Errno::Unsupported)
}

fn require_file(stat: &Stat) -> Result<()> {
    match stat.kind {
        Kind::File => Ok(()),
        Kind::Directory => Err(Errno::IsADirectory.into()),
        Kind::Symlink => Err(Errno::Loop.into()),
        Kind::Device | Kind::Pipe => {
            Err(Errno::Unsupported.because("a special file of the host cannot be read"))
        }
    }
}

struct Reader {
    file: File,
    /// The metadata at the last check.
    seen: Stat,
    left: ops::Range<u64>,
    chunk_size: u64,
    samples: Vec<(ops::Range<u64>, Vec<u8>)>,
}

impl Reader {
    fn open(root: &Root, key: &str, range: Range) -> Result<Self> {
        check_key(key)?;
        if key.is_empty() {
            return Err(Errno::IsADirectory.into());
        }
        let (parent, name) = path::split(key);
        Self::within(&root.open(parent, SEARCH)?, name, range)
    }

    fn within(directory: &OwnedFd, name: &str, range: Range) -> Result<Self> {
        // Merely opening a device or a FIFO has effects, so look first.
        require_file(&entry(directory, name)?.ok_or(Errno::NotFound)?)?;
        let file = open_file(directory, name)?;
        let seen = stat_of(&file)?;
        require_file(&seen)?;
        let size = seen.size.unwrap_or(0);
        let left = range.within(size);
        let mut samples = Vec::new();
        if left.end - left.start > FIRST_CHUNK {
            for end in [0..SAMPLE, size - SAMPLE..size] {
                samples.push((end.clone(), read_at(&file, &end)?));
            }
        }
        Ok(Self { file, seen, left, chunk_size: FIRST_CHUNK, samples })
    }

    /// The next chunk, and the reader again unless it is the last.
    fn chunk(mut self) -> Result<(Bytes, Option<Self>)> {
        let span = self.left.start..self.left.end.min(self.left.start + self.chunk_size);
        let bytes = read_at(&self.file, &span)?;
        self.check(&span, &bytes)?;
        self.left.start = span.end;
        self.chunk_size = (self.chunk_size * 2).min(LAST_CHUNK);
        Ok((bytes.into(), (!self.left.is_empty()).then_some(self)))
    }

    /// The next chunk, if the page cache has it and the file is as it was. This does not block.
    #[cfg(target_os = "linux")]
    fn cached_chunk(&mut self) -> Option<Bytes> {
        use rustix::io::{IoSliceMut, ReadWriteFlags, preadv2};

        let length = (self.left.end - self.left.start).min(self.chunk_size).min(CACHED_CHUNK);
        let mut bytes = Some(length).filter(|&it| it > 0).map(|it| vec![0; it as usize])?;
        let into = &mut [IoSliceMut::new(&mut bytes)];
        let read = preadv2(&self.file, into, self.left.start, ReadWriteFlags::NOWAIT).ok()?;
        let now = stat_of(&self.file).ok().filter(|_| read as u64 == length)?;
        is_still(self.seen.version.as_deref(), now.version.as_deref()).then(|| {
            self.left.start += length;
            self.chunk_size = (self.chunk_size * 2).min(LAST_CHUNK);
            bytes.into()
        })
    }

    #[cfg(not(target_os = "linux"))]
    fn cached_chunk(&mut self) -> Option<Bytes> {
        None
    }

    fn check(&mut self, span: &ops::Range<u64>, bytes: &[u8]) -> Result<()> {
        let mut now = stat_of(&self.file)?;
        if is_still(self.seen.version.as_deref(), now.version.as_deref()) {
            return Ok(());
        }
        for pause in PAUSES {
            if now.size == self.seen.size {
                std::thread::sleep(pause);
                now = stat_of(&self.file)?;
            }
        }
        if now.size <= self.seen.size || read_at(&self.file, span)? != bytes {
            return Err(changed());
        }
        for (end, sample) in &self.samples {
            if read_at(&self.file, end)? != *sample {
                return Err(changed());
            }
        }
        self.seen = now;
        Ok(())
    }
}

/// Reads exactly `span`, into memory that is not cleared first.
pub(super) fn read_at(file: &File, span: &ops::Range<u64>) -> Result<Vec<u8>> {
    let length = (span.end - span.start) as usize;
    let mut bytes = Vec::with_capacity(length);
    while bytes.len() < length {
        let offset = span.start + bytes.len() as u64;
        match rustix::io::pread(file, rustix::buffer::spare_capacity(&mut bytes), offset) {
            Ok(0) => return Err(changed()),
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(errno) => return Err(os(errno)),
        }
    }
    bytes.truncate(length);
    Ok(bytes)
}
