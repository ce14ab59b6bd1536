//! What an operation has learnt of its sources.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt, stream};
use mirage_backend::Found;
use mirage_types::{Consistency, Errno, Metadata, Result, Stat, WalkItem, path};

use super::{
    Flow, Halt, Operation, Workspace, content, following,
    texts::{self, Merge, Sides, Text},
};
use crate::{
    sources::{self, Mount},
    store::{Base, Body, Record, Revision, SourceFile},
};

/// How many facts are fetched at once.
const IN_FLIGHT: usize = 32;

/// How often an operation starts over because a file changed between its lookup and its copy.
const RESTARTS: u32 = 8;

/// Once an operation has copied this much, as a move of a tree between mounts may, only tiny files
/// wait for it in memory.
const MAX_HELD: u64 = 64 << 20;
const TINY: usize = 1024;

/// A longer path may be too long for its source, which only the source can say.
const MAX_UNASKED: usize = 512;

/// A question for a source.
#[derive(Clone, PartialEq, Eq, Hash)]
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
    /// The file at this path follows its source, which has changed: see `following`.
    Follow(String),
    /// Do these have the same bytes?
    Comparison(Text, Text),
    /// What do these give, merged by lines?
    Merge(Arc<Sides>),
}

impl Need {
    /// Whether fetching it can neither fail the operation nor change anything.
    pub(super) fn is_harmless(&self) -> bool {
        matches!(self, Self::Lookup(_) | Self::Original(_) | Self::Metadata(_))
    }
}

type Listed = Result<Vec<WalkItem>>;

enum Fact {
    Lookup(String, Result<Found>),
    Listing((String, Option<u32>), Listed),
    Copy(SourceFile, Result<Body>),
    Original(SourceFile, Option<Body>),
    Metadata(String, Result<Option<Metadata>>),
    Followed,
    Comparison((Text, Text), bool),
    Merge(Arc<Sides>, Merge<Body>),
}

/// Lookups and listings carry the epoch in which they were asked for.
#[derive(Default)]
pub(crate) struct Facts {
    lookups: HashMap<String, (Revision, Result<Found>)>,
    listings: HashMap<(String, Option<u32>), (Revision, Listed)>,
    metadata: HashMap<String, Result<Option<Metadata>>>,
    copies: HashMap<SourceFile, Result<Body>>,
    originals: HashMap<SourceFile, Option<Body>>,
    comparisons: HashMap<(Text, Text), bool>,
    merges: HashMap<Arc<Sides>, Merge<Body>>,
    /// The paths at which the caller has just found nothing.
    seen_absent: HashSet<String>,
    /// It is for a script's batch. That may also take a directory's names on trust, although they are
    /// cheap to ask for one at a time.
    pub(super) is_for_batch: bool,
    /// The bytes of `copies`.
    copied: u64,
    restarts: u32,
}

impl Facts {
    /// Takes it on trust that the source has this at a path.
    pub(super) fn assume(&mut self, path: String, stat: Stat) {
        self.lookups.insert(path, (Revision::LATEST, Ok(Found::At(stat))));
    }

    /// Takes the caller's word that there is nothing at a path, where its mount allows that. If that is
    /// wrong, a sync meets a conflict.
    pub(super) fn assume_absent(&mut self, path: &str) {
        self.seen_absent.insert(path.to_owned());
    }

    /// Adds a small file that has been read, with what the source said of it in `epoch`.
    pub(super) fn add_file(
        &mut self,
        mount: &Mount,
        path: &str,
        epoch: Revision,
        stat: Stat,
        body: Body,
    ) {
        if self.copied < MAX_HELD {
            self.copied += body.size();
            self.copies
                .insert(mount.file(path, stat.version.as_deref().unwrap_or_default()), Ok(body));
        }
        self.lookups.insert(path.to_owned(), (epoch, Ok(Found::At(stat))));
    }

    pub(super) async fn fetch(
        &mut self,
        workspace: &Workspace,
        needs: Vec<Need>,
        epoch: Revision,
    ) -> Result<()> {
        let mut asked = HashSet::new();
        let mut needs: Vec<_> =
            needs.into_iter().filter(|need| asked.insert(need.clone())).collect();
        self.refuse_copies_past(workspace.opened.quota, &mut needs);
        if needs.len() > 1 {
            self.look_up_in_directories(workspace, &mut needs, epoch).await;
        }
        let mut answers =
            stream::iter(needs).map(|need| answer(workspace, need)).buffer_unordered(IN_FLIGHT);
        while let Some(answer) = answers.next().await {
            let failure = match &answer {
                Err(error) | Ok(Fact::Copy(_, Err(error)) | Fact::Listing(_, Err(error))) => {
                    Some(error)
                }
                Ok(_) => None,
            };
            let has_changed = failure.is_some_and(|error| error.errno() == Errno::Stale);
            if has_changed && self.restarts < RESTARTS {
                self.restarts += 1;
                self.lookups.clear();
                self.listings.clear();
                break;
            }
            self.add(workspace, answer?, epoch).await?;
        }
        Ok(())
    }

    /// Makes the lookups in mounted directories together, which is far quicker than one by one.
    async fn look_up_in_directories(
        &mut self,
        workspace: &Workspace,
        needs: &mut Vec<Need>,
        epoch: Revision,
    ) {
        let mut answers = HashMap::new();
        for mount in workspace.mounts().iter().filter(|mount| !mount.can.remote) {
            let mut paths = Vec::new();
            for need in needs.iter() {
                if let Need::Lookup(path) = need
                    && workspace.mounts().is_in(mount, path)
                {
                    paths.push(path.as_str());
                }
            }
            if paths.len() > 1 {
                let found = workspace.sources.lookup_many(mount, &paths).await;
                for (path, found) in paths.into_iter().zip(found) {
                    answers.extend(found.map(|found| (path.to_owned(), (epoch, Ok(found)))));
                }
            }
        }
        needs.retain(|need| !matches!(need, Need::Lookup(path) if answers.contains_key(path)));
        self.lookups.extend(answers);
    }

    /// Fails the copies that would take one operation past the quota, without fetching them.
    fn refuse_copies_past(&mut self, quota: u64, needs: &mut Vec<Need>) {
        let mut left = quota.saturating_sub(self.copied);
        needs.retain(|need| {
            let Need::Copy(file, Some(size)) = need else { return true };
            if *size > left {
                self.copies.insert(file.clone(), Err(Errno::Quota.into()));
                return false;
            }
            left -= size;
            true
        });
    }

    async fn add(&mut self, workspace: &Workspace, fact: Fact, epoch: Revision) -> Result<()> {
        match fact {
            Fact::Lookup(path, found) => drop(self.lookups.insert(path, (epoch, found))),
            Fact::Listing(key, items) => drop(self.listings.insert(key, (epoch, items))),
            Fact::Original(file, body) => drop(self.originals.insert(file, body)),
            Fact::Metadata(path, found) => drop(self.metadata.insert(path, found)),
            Fact::Followed => self.lookups.clear(),
            Fact::Copy(file, Err(error)) => drop(self.copies.insert(file, Err(error))),
            Fact::Copy(file, Ok(body)) => {
                let body = self.hold(workspace, body).await?;
                self.copies.insert(file, Ok(body));
            }
            Fact::Comparison(texts, are_same) => drop(self.comparisons.insert(texts, are_same)),
            Fact::Merge(sides, Err(why)) => drop(self.merges.insert(sides, Err(why))),
            Fact::Merge(sides, Ok(body)) => {
                let body = self.hold(workspace, body).await?;
                self.merges.insert(sides, Ok(body));
            }
        }
        Ok(())
    }

    /// Counts bytes that wait for the operation, and takes them out of memory once those are many.
    async fn hold(&mut self, workspace: &Workspace, body: Body) -> Result<Body> {
        self.copied += body.size();
        match body {
            Body::Inline(bytes) if self.copied > MAX_HELD && bytes.len() > TINY => {
                workspace.store().blobs.spill(workspace.id(), bytes).await
            }
            body => Ok(body),
        }
    }
}

async fn answer(workspace: &Workspace, need: Need) -> Result<Fact> {
    let sources = &workspace.sources;
    Ok(match need {
        Need::Lookup(path) => {
            let found = sources.lookup(&path).await;
            Fact::Lookup(path, found)
        }
        Need::Listing(path, depth) => {
            let items =
                async { sources.walk(&path, depth, false).await?.try_collect().await }.await;
            Fact::Listing((path, depth), items)
        }
        Need::Copy(file, size) => {
            let body = content::copy_of(workspace, &file, size).await;
            Fact::Copy(file, body)
        }
        Need::Original(file) => {
            let body = match sources.mounts.lender(&file) {
                Ok(mount) if mount.can.remote => sources.cache.small_file(&file).map(Body::Inline),
                _ => content::copy_of(workspace, &file, None).await.ok(),
            };
            Fact::Original(file, body)
        }
        Need::Metadata(path) => {
            let found = sources.metadata(&path).await;
            Fact::Metadata(path, found)
        }
        Need::Follow(path) => {
            following::follow(workspace, &path).await?;
            Fact::Followed
        }
        Need::Comparison(one, other) => {
            let are_same = Box::pin(texts::compare(workspace, &one, &other)).await?;
            Fact::Comparison((one, other), are_same)
        }
        Need::Merge(sides) => {
            let merged = Box::pin(texts::make_merge(workspace, &sides)).await?;
            Fact::Merge(sides, merged)
        }
    })
}

/// Runs `work` on each item, and halts once for all that they need.
pub(crate) fn gather<I, T>(
    items: impl IntoIterator<Item = I>,
    mut work: impl FnMut(I) -> Flow<T>,
) -> Flow<Vec<Result<T>>> {
    let mut results = Vec::new();
    let mut needs = Vec::new();
    for item in items {
        match work(item) {
            Ok(done) => results.push(Ok(done)),
            Err(Halt::Fail(error)) => results.push(Err(error)),
            Err(Halt::Need(more)) => needs.extend(more),
        }
    }
    if needs.is_empty() { Ok(results) } else { Err(Halt::Need(needs)) }
}

/// Whether what a source said of a path in `epoch` stands, as far as this workspace's syncs go.
pub(super) fn still_stands(op: &Operation<'_>, path: &str, epoch: Revision) -> Result<bool> {
    Ok(op.tx.epoch() <= epoch || !op.overlay.has_published(path, epoch)?)
}

/// Whether a path's source may be taken to lack it without being asked.
fn may_go_unasked(op: &Operation<'_>, mount: &Mount, path: &str) -> bool {
    let is_worth_it = mount.can.remote || op.facts.is_for_batch;
    is_worth_it
        && mount.consistency != Consistency::Always
        && path.len() <= MAX_UNASKED
        && path != mount.prefix
}

/// Whether a path is a new name in a directory that this script has made. The source had nothing there
/// then, so a tree can be made without a request for each of its files.
pub(super) fn is_in_new_directory(op: &Operation<'_>, path: &str) -> Result<bool> {
    let (Some(script), Some(mount)) = (&op.script, op.mounts.find(path)) else { return Ok(false) };
    if !may_go_unasked(op, mount, path) {
        return Ok(false);
    }
    let Some(parent) = op.overlay.entry(path::split(path).0)? else { return Ok(false) };
    let is_scripts = parent.inode().is_some_and(|inode| inode.0 > script.call.0);
    Ok(is_scripts
        && parent.is_directory()
        && parent.base == Base::Absent
        && op.overlay.at_path(path)? == Record::Clear)
}

fn is_taken_for_absent(op: &Operation<'_>, mount: &Mount, path: &str) -> Result<bool> {
    if op.facts.seen_absent.contains(path) && may_go_unasked(op, mount, path) {
        // A sync may have put something there since the caller looked.
        return Ok(matches!(
            op.overlay.at_path(path)?,
            Record::Clear | Record::Published(Base::Absent)
        ));
    }
    Ok(op.facts.is_for_batch && is_in_new_directory(op, path)?)
}

/// What the source has at a path.
pub(super) fn lookup(op: &Operation<'_>, mount: &Mount, path: &str) -> Flow<Found> {
    if let Some((epoch, found)) = op.facts.lookups.get(path)
        && !mount.is_memory()
        && still_stands(op, path, *epoch)?
    {
        return Ok(found.clone()?);
    }
    if mount.is_memory() || is_taken_for_absent(op, mount, path)? {
        return Ok(Found::Nothing);
    }
    sources::pinned(op.tx, mount, path)?
        .ok_or_else(|| Halt::Need(vec![Need::Lookup(path.to_owned())]))
}

/// What the source has below a path.
pub(super) fn listing<'a>(
    op: &Operation<'a>,
    mount: &Mount,
    path: &str,
    depth: Option<u32>,
) -> Flow<&'a [WalkItem]> {
    if mount.is_memory() {
        return Ok(&[]);
    }
    match op.facts.listings.get(&(path.to_owned(), depth)) {
        Some((epoch, items))
            if op.tx.epoch() <= *epoch || !op.overlay.has_published_below(path, *epoch)? =>
        {
            Ok(items.as_ref().map_err(Clone::clone)?)
        }
        _ => Err(Halt::Need(vec![Need::Listing(path.to_owned(), depth)])),
    }
}

/// The attributes of a source's file, if it has one at the path.
pub(crate) fn metadata(op: &Operation<'_>, path: &str) -> Flow<Option<Metadata>> {
    match op.facts.metadata.get(path) {
        Some(found) => Ok(found.clone()?),
        None => Err(Halt::Need(vec![Need::Metadata(path.to_owned())])),
    }
}

/// The bytes of a source's file.
pub(crate) fn copy<'a>(op: &Operation<'a>, file: SourceFile, size: Option<u64>) -> Flow<&'a Body> {
    match op.facts.copies.get(&file) {
        Some(fetched) => Ok(fetched.as_ref().map_err(Clone::clone)?),
        None => Err(Halt::Need(vec![Need::Copy(file, size)])),
    }
}

/// The bytes of a source's file, if they are at hand.
pub(super) fn original<'a>(op: &Operation<'a>, file: SourceFile) -> Flow<Option<&'a Body>> {
    if let Some(Ok(body)) = op.facts.copies.get(&file) {
        return Ok(Some(body));
    }
    op.facts
        .originals
        .get(&file)
        .map(Option::as_ref)
        .ok_or_else(|| Halt::Need(vec![Need::Original(file)]))
}

pub(super) fn comparison(op: &Operation<'_>, one: &Text, other: &Text) -> Flow<bool> {
    let pair = (one.clone(), other.clone());
    match op.facts.comparisons.get(&pair) {
        Some(&are_same) => Ok(are_same),
        None => Err(Halt::Need(vec![Need::Comparison(pair.0, pair.1)])),
    }
}

/// What some texts give, merged by lines.
pub(crate) fn merged<'a>(op: &Operation<'a>, sides: &Arc<Sides>) -> Flow<Merge<&'a Body>> {
    match op.facts.merges.get(sides) {
        Some(merged) => Ok(merged.as_ref().map_err(|why| *why)),
        None => Err(Halt::Need(vec![Need::Merge(sides.clone())])),
    }
}
