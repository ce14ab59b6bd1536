//! Reading files, staged or at their source.

use std::{ops, time::Duration};

use async_stream::try_stream;
use bytes::{Bytes, BytesMut};
use futures::{StreamExt, TryStreamExt, stream};
use mirage_backend::{ByteStream, Presign};
use mirage_proto::MAX_CHUNK;
use mirage_types::{Consistency, Errno, Follow, Kind, Range, Result, Stat, path};

use super::{Flow, Step, Target, Workspace, facts::Facts, resolve::Node};
use crate::store::{
    Content, INLINE, Transaction,
    content::{self, Piece, Place as Kept},
};

/// Content of more writes than this takes long to piece together.
const FEW_WRITES: i64 = 64;

/// A file to read.
pub(crate) struct Wanted {
    pub(crate) target: Target,
    /// What the caller has just seen there.
    pub(crate) seen: Option<Stat>,
}

/// A file whose first bytes have arrived.
pub(crate) struct Opened {
    pub(crate) stat: Stat,
    pub(crate) first: Bytes,
    pub(crate) rest: ByteStream,
    /// Its path and the epoch of its lookup, if it is a source's file whose version may become a base.
    pub(super) noted_as: Option<(String, i64)>,
}

pub(super) enum Plan {
    Staged(Stat, Content, Vec<Piece>),
    Source(String, Stat, i64),
}

impl Step<'_> {
    pub(super) fn plan(&self, target: &Target, range: Range) -> Flow<Plan> {
        let place = self.locate(target)?;
        match place.node {
            Node::Staged(inode) if inode.kind == Kind::File => {
                if inode.content.count > FEW_WRITES {
                    self.take_time()?;
                }
                let pieces =
                    content::pieces(self.sql, &inode.content, range.within(inode.content.size))?;
                Ok(Plan::Staged(inode.stat(), inode.content, pieces))
            }
            Node::Source(stat) if !stat.is_dir() => Ok(Plan::Source(place.path, stat, self.epoch)),
            Node::Missing => Err(Errno::NotFound.into()),
            _ => Err(Errno::IsADirectory.into()),
        }
    }
}

impl Workspace {
    /// Opens a range of a file.
    pub(crate) async fn read(&self, wanted: &Wanted, range: Range) -> Result<Opened> {
        let mut facts = Facts::brief();
        self.guess(wanted, &mut facts);
        let plan =
            self.run(Transaction::Read, facts, |step| step.plan(&wanted.target, range)).await;
        let opened = self.open_or_retry(plan, &wanted.target, range).await?;
        self.note_reads([&opened])?;
        Ok(opened)
    }

    /// Spares a lookup where the read itself will show whether the guess was right.
    pub(super) fn guess(&self, wanted: &Wanted, facts: &mut Facts) {
        let Target::Path(given, _) = &wanted.target else { return };
        let path = path::normalize(given);
        let Some(mount) = self.table.mount(&path).filter(|mount| mount.prefix != path) else {
            return;
        };
        if !mount.can.remote {
            facts.assume(path, Stat::of(Kind::File));
        } else if let (Some(seen), Consistency::Lazy | Consistency::Always) =
            (&wanted.seen, mount.consistency)
            && seen.is_file()
        {
            facts.assume(path, seen.clone());
        }
    }

    /// A plan may rest on a wrong guess, or on a version that has just gone: then it is made anew.
    pub(super) async fn open_or_retry(
        &self,
        plan: Result<Plan>,
        target: &Target,
        range: Range,
    ) -> Result<Opened> {
        let (mut plan, mut tries) = (plan, 0);
        loop {
            let opened = match plan {
                Ok(plan) => self.open_plan(plan, range).await,
                Err(error) => Err(error),
            };
            tries += 1;
            match opened.as_ref().map_err(mirage_types::Error::errno) {
                Err(Errno::Stale) if tries < 4 => {}
                Err(Errno::NotFound | Errno::NotADirectory | Errno::Loop)
                    if tries == 1 && self.is_guessed(target) => {}
                _ => return opened,
            }
            plan = self.inspect(|step| step.plan(target, range)).await;
        }
    }

    fn is_guessed(&self, target: &Target) -> bool {
        let Target::Path(path, _) = target else { return false };
        self.table.mount(&path::normalize(path)).is_some_and(|mount| !mount.can.remote)
    }

    async fn open_plan(&self, plan: Plan, range: Range) -> Result<Opened> {
        let (stat, mut rest, noted_as) = match plan {
            Plan::Staged(stat, content, pieces) => (stat, self.read_pieces(content, pieces), None),
            Plan::Source(path, stat, epoch) => {
                let mount = self.table.mount(&path).ok_or(Errno::NotFound)?;
                // A directory is read as it is now, whatever was seen before.
                let version =
                    stat.version.as_deref().filter(|_| mount.can.remote).unwrap_or_default();
                let (fresh, bytes) =
                    self.source_read(mount, &mount.file(&path, version), stat.size, range).await?;
                (fresh.unwrap_or(stat), bytes, self.table.published(&path).map(|_| (path, epoch)))
            }
        };
        let first = rest.try_next().await?.unwrap_or_default();
        Ok(Opened { stat, first, rest, noted_as })
    }

    pub(super) fn note_reads<'a>(&self, files: impl IntoIterator<Item = &'a Opened>) -> Result<()> {
        let reads: Vec<_> = files
            .into_iter()
            .filter_map(|file| Some((file.noted_as.as_ref()?, &file.stat)))
            .collect();
        if reads.is_empty() {
            return Ok(());
        }
        self.plane.store.transact_briefly(Transaction::Write, &self.table.id, |sql| {
            self.within(sql, |step| {
                for ((path, epoch), stat) in &reads {
                    // A version that a sync has replaced since would make the next write a conflict.
                    if step.still_stands(path, *epoch)? {
                        step.note_read(path, stat)?;
                    }
                }
                Ok(())
            })
        })
    }

    /// A range of staged content.
    pub(crate) fn read_content(&self, content: Content, range: ops::Range<u64>) -> ByteStream {
        let workspace = self.clone();
        let start = async move {
            let pieces =
                workspace.plane.store.read(|sql| content::pieces(sql, &content, range.clone()));
            pieces.map(|pieces| workspace.read_pieces(content, pieces))
        };
        stream::once(start).try_flatten().boxed()
    }

    fn read_pieces(&self, content: Content, pieces: Vec<Piece>) -> ByteStream {
        let workspace = self.clone();
        Box::pin(try_stream! {
            let store = &workspace.plane.store;
            // Anything shorter is read, or opened, before the caller can hold it up.
            let is_one_open = pieces.len() == 1 && (store.keeps_open_blobs() || !pieces.iter().any(|piece| matches!(piece.place, Kept::Blob(..))));
            let is_long = !is_one_open && pieces.iter().map(Piece::length).sum::<u64>() > MAX_CHUNK as u64;
            let _lease = if is_long { Some(store.lease(&workspace.table.id, content.log)?) } else { None };
            let mut pieces = pieces.into_iter().peekable();
            while let Some(piece) = pieces.next() {
                let mut chunks: ByteStream = match &piece.place {
                    Kept::Blob(id, size) => store.read_blob(&workspace.plane.cache, id, *size, piece.range)?,
                    Kept::Zeros => zeros(piece.length()),
                    Kept::Source(file, size) => {
                        let range = Range::Span { offset: piece.range.start, length: piece.length() };
                        let mount = workspace.table.lender(file)?;
                        let (_, chunks) = workspace.source_read(mount, file, Some(*size), range).await?;
                        chunks
                    }
                    Kept::Row(..) => {
                        let (mut length, mut run) = (piece.length(), vec![piece]);
                        while length <= (MAX_CHUNK - INLINE) as u64
                            && let Some(next) = pieces.next_if(|next| matches!(next.place, Kept::Row(..)))
                        {
                            length += next.length();
                            run.push(next);
                        }
                        let join = |sql: &dyn crate::store::Sql| join_rows(sql, &run);
                        let is_brief = run.len() <= FEW_WRITES as usize;
                        stream::iter([if is_brief { store.read_briefly(join) } else { store.read(join) }]).boxed()
                    }
                };
                while let Some(chunk) = chunks.try_next().await? {
                    yield chunk;
                }
            }
        })
    }

    pub(crate) async fn presign(
        &self,
        path: &str,
        write: bool,
        lifetime: Duration,
    ) -> Result<String> {
        let place = self.inspect(|step| step.resolve(path, Follow::Yes)).await?;
        match &place.node {
            _ if place.entry.is_some() => {
                return Err(Errno::Busy.because("it has staged changes: sync or reset them first"));
            }
            _ if place.is_dir() => return Err(Errno::IsADirectory.into()),
            Node::Missing if !write => return Err(Errno::NotFound.into()),
            _ => {}
        }
        let mount = if write {
            self.table.writable(&place.path)?
        } else {
            self.table.mount(&place.path).ok_or(Errno::NotFound)?
        };
        mount.backend.presign(mount.key(&place.path), Presign { write, lifetime }).await
    }
}

fn zeros(length: u64) -> ByteStream {
    static ZEROS: [u8; 64 << 10] = [0; 64 << 10];
    let chunk = move |start: u64| {
        Ok(Bytes::from_static(&ZEROS).slice(..(length - start).min(ZEROS.len() as u64) as usize))
    };
    stream::iter((0..length).step_by(ZEROS.len()).map(chunk)).boxed()
}

fn join_rows(sql: &dyn crate::store::Sql, run: &[Piece]) -> Result<Bytes> {
    let mut joined = BytesMut::new();
    for piece in run {
        if let Kept::Row(log, position) = piece.place {
            let bytes = content::row_bytes(sql, log, position)?;
            joined.extend_from_slice(
                bytes.get(piece.range.start as usize..piece.range.end as usize).ok_or(Errno::Io)?,
            );
        }
    }
    Ok(joined.freeze())
}
