//! What an operation has learnt of its sources.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use mirage_backend::Found;
use mirage_types::{Consistency, Errno, Metadata, Range, Result, Stat, WalkItem, path};

use super::{
    Flow, Mount, Step, Table, Workspace,
    resolve::{Node, Place},
    step::Halt,
};
use crate::store::{Base, Body, Entry, PUBLICATION, Record, SourceFile, params, subtree};

/// How many facts are fetched at once.
const IN_FLIGHT: usize = 32;

/// How often an operation starts over because a file changed between its lookup and its copy.
const RESTARTS: u32 = 8;

/// Once an operation has copied this much, as a move of a tree between mounts may, only tiny files
/// wait for it in memory.
const MAX_HELD: u64 = 64 << 20;
const TINY: u64 = 1024;

/// A longer path may be too long for its source, which only the source can say.
const MAX_UNASKED: usize = 512;

/// A question for a source.
pub(crate) enum Need {
    /// What is at this path?
    Lookup(String),
    /// What is below this path, down to this depth?
    Listing(String, Option<u32>),
    /// The bytes of this file, of this size.
    Copy(SourceFile, Option<u64>),
    /// The bytes of this file, if they cost no request.
    Original(SourceFile),
    /// The attributes of the file at this path.
    Metadata(String),
    /// The file at this path follows its source, which now has this: see `following`.
    Follow(String, Stat),
    /// Time for more than a few statements.
    Time,
}

enum Fact {
    Time,
    Followed,
    Lookup(String, Result<Found>),
    Listing((String, Option<u32>), Vec<WalkItem>),
    Metadata(String, Result<Option<Metadata>>),
    Copy(SourceFile, Body),
    Original(SourceFile, Option<Body>),
}

/// Lookups and listings carry the epoch in which they were asked for.
#[derive(Default)]
pub(super) struct Facts {
    lookups: HashMap<String, (i64, Result<Found>)>,
    listings: HashMap<(String, Option<u32>), (i64, Vec<WalkItem>)>,
    metadata: HashMap<String, Result<Option<Metadata>>>,
    copies: HashMap<SourceFile, Body>,
    originals: HashMap<SourceFile, Option<Body>>,
    /// The bytes of `copies`.
    copied: u64,
    restarts: u32,
    /// Whether the operation runs in a brief transaction.
    pub(super) is_brief: bool,
}

impl Facts {
    /// For an operation that takes a few statements, or else calls [`Step::take_time`].
    pub(super) fn brief() -> Self {
        Self { is_brief: true, ..Self::default() }
    }

    /// Takes it on trust that the source has this at a path.
    pub(super) fn assume(&mut self, path: String, stat: Stat) {
        self.lookups.insert(path, (i64::MAX, Ok(Found::At(stat))));
    }

    pub(super) async fn fetch(
        &mut self,
        workspace: &Workspace,
        needs: Vec<Need>,
        epoch: i64,
    ) -> Result<()> {
        let mut answers =
            stream::iter(needs).map(|need| workspace.answer(need)).buffer_unordered(IN_FLIGHT);
        while let Some(answer) = answers.next().await {
            match answer {
                Ok(Fact::Time) => self.is_brief = false,
                Ok(Fact::Followed) => {}
                Ok(Fact::Lookup(path, found)) => drop(self.lookups.insert(path, (epoch, found))),
                Ok(Fact::Listing(key, items)) => drop(self.listings.insert(key, (epoch, items))),
                Ok(Fact::Metadata(path, found)) => drop(self.metadata.insert(path, found)),
                Ok(Fact::Copy(file, mut body)) => {
                    self.copied += body.size();
                    if self.copied > MAX_HELD && body.size() > TINY {
                        body = workspace.plane.store.spill(&workspace.table.id, body).await?;
                    }
                    self.copies.insert(file, body);
                }
                Ok(Fact::Original(file, body)) => drop(self.originals.insert(file, body)),
                Err(error) if error.errno() == Errno::Stale && self.restarts < RESTARTS => {
                    self.restarts += 1;
                    self.lookups.clear();
                    self.listings.clear();
                    break;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// Whether a path's source may be taken to lack it. If it does not, the sync meets a conflict.
fn may_go_unasked(table: &Table, path: &str) -> bool {
    let trusts = |mount: &Mount| mount.can.remote && mount.consistency != Consistency::Always;
    path.len() <= MAX_UNASKED && table.mount(path).is_some_and(trusts)
}

impl Workspace {
    /// With `seen`, takes the caller's word that a remote source has nothing at `path`.
    pub(crate) fn seen_absent(self, seen: bool, path: &str) -> Self {
        let counts = seen && may_go_unasked(&self.table, path);
        Self { absent: counts.then(|| path.to_owned()), ..self }
    }

    async fn answer(&self, need: Need) -> Result<Fact> {
        let mount = |path: &str| self.table.mount(path).ok_or(Errno::NotFound);
        Ok(match need {
            Need::Time => Fact::Time,
            Need::Follow(path, stat) => {
                self.follow(&path, &stat)?;
                Fact::Followed
            }
            Need::Lookup(path) => {
                let found = self.source_lookup(mount(&path)?, &path).await;
                Fact::Lookup(path, found)
            }
            Need::Listing(path, depth) => {
                let items =
                    self.source_walk(mount(&path)?, &path, depth).await?.try_collect().await?;
                Fact::Listing((path, depth), items)
            }
            Need::Metadata(path) => {
                let mount = mount(&path)?;
                let found = match mount.backend.metadata(mount.key(&path), None).await {
                    Err(error) if error.is_absent() => Ok(None),
                    found => found.map(Some),
                };
                Fact::Metadata(path, found)
            }
            Need::Copy(file, size) => {
                let body = self.copy_of(&file, size).await?;
                Fact::Copy(file, body)
            }
            Need::Original(file) => {
                let body = if self.table.lender(&file)?.can.remote {
                    self.plane.cache.small_file(&file).map(Body::Inline)
                } else {
                    self.copy_of(&file, None).await.ok()
                };
                Fact::Original(file, body)
            }
        })
    }

    /// Copies a source's file into the store.
    pub(crate) async fn copy_of(&self, file: &SourceFile, size: Option<u64>) -> Result<Body> {
        if size.is_some_and(|size| size > self.table.quota) {
            return Err(Errno::Quota.into());
        }
        let (_, bytes) = self.source_read(self.table.lender(file)?, file, size, Range::ALL).await?;
        self.plane.store.receive(&self.table.id, bytes, self.table.quota).await
    }
}

/// Runs `work` on each item, and halts once for all that they need.
pub(super) fn gather<I, T>(
    items: impl IntoIterator<Item = I>,
    mut work: impl FnMut(I) -> Flow<T>,
) -> Flow<Vec<Result<T>>> {
    let (mut results, mut needs) = (Vec::new(), Vec::new());
    for item in items {
        match work(item) {
            Ok(done) => results.push(Ok(done)),
            Err(Halt::Fail(error)) => results.push(Err(error)),
            Err(Halt::Need(more)) => needs.extend(more),
        }
    }
    if needs.is_empty() { Ok(results) } else { Err(Halt::Need(needs)) }
}

impl<'a> Step<'a> {
    /// Comes before work that may be long. A brief operation starts over, as one that may block.
    pub(super) fn take_time(&self) -> Flow<()> {
        if self.facts.is_brief { Err(Halt::Need(vec![Need::Time])) } else { Ok(()) }
    }

    /// Whether a sync has published a key between these two, both left out, since `epoch`.
    fn has_published(&self, epoch: i64, (after, before): (String, String)) -> Result<bool> {
        let statement = "SELECT 1 FROM overlay WHERE branch = ?1 AND key > ?2 AND key < ?3
                         AND revision > ?4 AND call = ?5 LIMIT 1";
        Ok(self.epoch > epoch
            && (self
                .sql
                .any(statement, params![self.branch.id, after, before, epoch, PUBLICATION])?
                || self.branch.has_forgotten_since(epoch)?))
    }

    /// Whether what the source said of a path in `epoch` stands, as far as this workspace's syncs go.
    pub(super) fn still_stands(&self, path: &str, epoch: i64) -> Result<bool> {
        Ok(self.epoch <= epoch
            || !(self.branch.calls_after(path, epoch)?.contains(&PUBLICATION)
                || self.branch.has_forgotten_since(epoch)?))
    }

    /// The place of a new name in a directory that this script has made. The source had nothing there
    /// then, so a tree can be made without a request for each of its files.
    pub(super) fn in_new_directory(&self, path: &str) -> Result<Option<Place>> {
        let Some(script) = self.exec.and(self.call).filter(|_| may_go_unasked(self.table, path))
        else {
            return Ok(None);
        };
        let is_new = |entry: Entry| {
            entry.is_directory() && entry.base == Base::Absent && entry.inode() > Some(script)
        };
        let is_vacant = self.branch.entry(path::split(path).0)?.is_some_and(is_new)
            && path::check(path).is_ok()
            && path::normalize(path) == path
            && !self.table.hides(path)
            && self.branch.get(path)? == Record::Clear;
        Ok(is_vacant.then(|| Place { path: path.to_owned(), entry: None, node: Node::Missing }))
    }

    /// What the source has at a path.
    pub(super) fn lookup(&self, mount: &Mount, path: &str) -> Flow<Found> {
        if mount.is_memory() {
            return Ok(Found::Nothing);
        }
        // A sync may have put something there since the caller looked.
        if self.absent == Some(path)
            && path != mount.prefix
            && matches!(self.branch.get(path)?, Record::Clear | Record::Published(Base::Absent))
        {
            return Ok(Found::Nothing);
        }
        match self.facts.lookups.get(path) {
            Some((epoch, found)) if self.still_stands(path, *epoch)? => Ok(found.clone()?),
            _ if let Some(found) = self.pinned(mount, path)? => Ok(found),
            _ => Err(Halt::Need(vec![Need::Lookup(path.to_owned())])),
        }
    }

    /// What the source has below a path.
    pub(super) fn listing(
        &self,
        mount: &Mount,
        path: &str,
        depth: Option<u32>,
    ) -> Flow<&'a [WalkItem]> {
        if mount.is_memory() {
            return Ok(&[]);
        }
        match self.facts.listings.get(&(path.to_owned(), depth)) {
            Some((epoch, items)) if !self.has_published(*epoch, subtree(path))? => Ok(items),
            _ => Err(Halt::Need(vec![Need::Listing(path.to_owned(), depth)])),
        }
    }

    /// The attributes of a source's file, if it has one at the path.
    pub(super) fn source_metadata(&self, path: &str) -> Flow<Option<Metadata>> {
        match self.facts.metadata.get(path) {
            Some(found) => Ok(found.clone()?),
            None => Err(Halt::Need(vec![Need::Metadata(path.to_owned())])),
        }
    }

    /// The bytes of a source's file.
    pub(super) fn copy(&self, file: SourceFile, size: Option<u64>) -> Flow<&'a Body> {
        self.facts.copies.get(&file).ok_or_else(|| Halt::Need(vec![Need::Copy(file, size)]))
    }

    /// The bytes of a source's file, if they are at hand.
    pub(super) fn original(&self, file: SourceFile) -> Flow<Option<&'a Body>> {
        self.facts
            .originals
            .get(&file)
            .map(Option::as_ref)
            .ok_or_else(|| Halt::Need(vec![Need::Original(file)]))
    }
}
