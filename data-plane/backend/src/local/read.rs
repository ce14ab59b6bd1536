//! Reading a file that others may be writing.
//!
//! The file's metadata is checked after each chunk, before the chunk is handed on. Any change is
//! `ESTALE`, except growth: a live log reads up to the size that it had when it was opened. Metadata
//! cannot tell an append from a longer rewrite, so after growth the chunk and both ends of the old
//! content are read again and compared, and so is what was [handed on](Handed) before.

use std::{collections::VecDeque, fs::File, ops, os::fd::OwnedFd, time::Duration};

use async_stream::try_stream;
use bytes::Bytes;
use mirage_loan::{Offer, Returned, Ticket};
use mirage_types::{Errno, Kind, Range, Result, Stat, path};
use rustix::fs::{AtFlags, fstat, statat};
use tokio::task::coop::consume_budget;

use super::{
    handed::Handed,
    root::{Root, SEARCH, describe, entry, open_file, os, stat_of, unblock},
    version::{is_still, stamp},
    writers::watch_mappings,
};
use crate::{
    ByteStream, Sieve,
    meter::{self, Cost},
    source::{changed, check_key},
};

/// Chunks double from the first size to the last: `head` reads little, and `cat` hops seldom.
const FIRST_CHUNK: u64 = 64 << 10;
const LAST_CHUNK: u64 = 1 << 20;

/// The most that is read with no hop, from the page cache. It fits in the processor's cache.
const CACHED_CHUNK: u64 = 256 << 10;

/// Fewer bytes are quicker to send than to lend.
const SMALLEST_LOAN: u64 = 256 << 10;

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
    ticket: Option<Ticket>,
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
        if let Some(ticket) = ticket
            && let Some(mut reader) = rest.take_if(|reader| reader.is_worth_lending())
        {
            yield chunk;
            reader.lend(&ticket).await?;
            if reader.left.is_empty() {
                return;
            }
            (chunk, rest) = unblock(move || reader.chunk()).await?;
        }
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
pub(super) fn small_files(
    root: &Root,
    keys: &[String],
    sieve: &Sieve,
) -> Vec<Option<(Stat, Bytes)>> {
    let mut open = None;
    let mut room = BATCH_BYTES;
    let mut read = |key: &String| {
        check_key(key).ok()?;
        let (parent, name) = path::split(key);
        let directory = match &mut open {
            Some((known, directory)) if known == parent => directory,
            other => &mut other.insert((parent.to_owned(), root.open(parent, SEARCH).ok()?)).1,
        };
        let (stat, bytes) =
            small_file(directory, name, &mut room, |stat| sieve.may_open(key, stat))?;
        // What is dropped here leaves its memory, still in the processor's cache, to the next file.
        Some((stat, if sieve.keeps(&bytes) { bytes.into() } else { Bytes::new() }))
    };
    keys.iter().map(&mut read).collect()
}

/// A whole file, unless it is anything but a small one that stays as it is.
fn small_file(
    directory: &OwnedFd,
    name: &str,
    room: &mut u64,
    may_open: impl Fn(&Stat) -> bool,
) -> Option<(Stat, Vec<u8>)> {
    let before = statat(directory, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
    let stat = Some(describe(&before)).filter(|stat| stat.is_file() && may_open(stat))?;
    let size = stat.size.filter(|&size| size <= CACHED_CHUNK)?;
    *room = room.checked_sub(size)?;
    let file = open_file(directory, name).ok()?;
    watch_mappings(&file, &stat);
    let bytes = read_at(&file, &(0..size)).ok()?;
    (stamp(&fstat(&file).ok()?) == stamp(&before)).then_some((stat, bytes))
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
    handed: Handed,
    /// The latest chunks, whose memory is used again once their readers have let go.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    lent: VecDeque<Bytes>,
}

impl Reader {
    fn open(root: &Root, key: &str, range: Range) -> Result<Self> {
        check_key(key)?;
        if key.is_empty() {
            return Err(Errno::IsADirectory.into());
        }
        let (parent, name) = path::split(key);
        let directory = &root.open(parent, SEARCH)?;
        // Merely opening a device or a FIFO has effects, so look first.
        require_file(&entry(directory, name)?.ok_or(Errno::NotFound)?)?;
        let file = open_file(directory, name)?;
        let seen = stat_of(&file)?;
        require_file(&seen)?;
        watch_mappings(&file, &seen);
        let size = seen.size.unwrap_or(0);
        let left = range.within(size);
        let mut samples = Vec::new();
        if left.end - left.start > FIRST_CHUNK {
            for end in [0..SAMPLE, size - SAMPLE..size] {
                samples.push((end.clone(), read_at(&file, &end)?));
            }
        }
        let handed = Handed::starting_at(left.start);
        Ok(Self {
            file,
            seen,
            left,
            chunk_size: FIRST_CHUNK,
            samples,
            handed,
            lent: VecDeque::new(),
        })
    }

    fn is_worth_lending(&self) -> bool {
        self.left.end - self.left.start >= SMALLEST_LOAN
    }

    /// Lets the holder of a ticket read what is left for itself, and passes over what it has read.
    async fn lend(&mut self, ticket: &Ticket) -> Result<()> {
        let offer = Offer::new(&self.file)?;
        if is_still(self.seen.version.as_deref(), stat_of(&self.file)?.version.as_deref()) {
            let Returned { taken, checksum, wants_rest } =
                offer.lend(ticket, self.left.clone()).await;
            self.handed.add_lent(taken, checksum);
            meter::add(Cost::Read(taken));
            let next =
                if wants_rest { self.left.start.saturating_add(taken) } else { self.left.end };
            self.left.start = next.min(self.left.end);
        }
        Ok(())
    }

    /// The next chunk, and the reader again unless it is the last.
    fn chunk(mut self) -> Result<(Bytes, Option<Self>)> {
        let span = self.left.start..self.left.end.min(self.left.start + self.chunk_size);
        let bytes = read_at(&self.file, &span)?;
        self.check(&span, &bytes)?;
        self.left.start = span.end;
        self.handed.add(&bytes);
        self.handed.compare_if_due(&self.file, self.left.is_empty())?;
        self.chunk_size = (self.chunk_size * 2).min(LAST_CHUNK);
        Ok((bytes.into(), (!self.left.is_empty()).then_some(self)))
    }

    /// The next chunk, if the page cache has it and the file is as it was. This does not block.
    #[cfg(target_os = "linux")]
    fn cached_chunk(&mut self) -> Option<Bytes> {
        use rustix::io::{IoSliceMut, ReadWriteFlags, preadv2};

        /// More chunks than a stream has on their way.
        const LENT: usize = 8;

        if self.handed.is_in_doubt() {
            return None;
        }
        let length = (self.left.end - self.left.start).min(self.chunk_size).min(CACHED_CHUNK);
        let oldest = self.lent.pop_front_if(|oldest| oldest.is_unique());
        let mut bytes = oldest.map(bytes::BytesMut::from).unwrap_or_default();
        bytes.resize(Some(length as usize).filter(|&length| length > 0)?, 0);
        let into = &mut [IoSliceMut::new(&mut bytes)];
        let read = preadv2(&self.file, into, self.left.start, ReadWriteFlags::NOWAIT).ok()?;
        let now = stat_of(&self.file).ok().filter(|_| read as u64 == length)?;
        is_still(self.seen.version.as_deref(), now.version.as_deref()).then(|| {
            self.left.start += length;
            self.chunk_size = (self.chunk_size * 2).min(LAST_CHUNK);
            let bytes = bytes.freeze();
            self.handed.add(&bytes);
            self.lent.drain(..self.lent.len().saturating_sub(LENT - 1));
            self.lent.push_back(bytes.clone());
            bytes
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
        self.handed.doubt();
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
