//! Reading a file, staged or at its source.

use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use mirage_backend::{ByteStream, Presign, not_selectable};
use mirage_loan::Ticket;
use mirage_types::{
    Consistency, Errno, Error, Follow, Kind, Needles, Range, Result, Seen, Selection, Stat, path,
};

use super::{
    Flow, Operation, Target, Workspace, content,
    facts::{self, Facts},
    knowledge,
    resolve::{self, Node},
};
use crate::store::{Content, Piece, Revision};

/// How often a read is planned, if its version keeps going away.
const PLANS: u32 = 4;

/// A file to read.
pub(crate) struct Wanted {
    pub(crate) target: Target,
    /// What the caller has just seen there.
    pub(crate) seen: Option<Seen>,
    /// Set if the caller can borrow a file of this machine.
    pub(crate) ticket: Option<Box<Ticket>>,
}

impl From<Target> for Wanted {
    fn from(target: Target) -> Self {
        Self { target, seen: None, ticket: None }
    }
}

/// A file whose first bytes have arrived.
pub(crate) struct Opened {
    pub(crate) stat: Stat,
    pub(crate) first: Bytes,
    pub(crate) rest: ByteStream,
    /// Its path and the epoch of its lookup, if it is a source's file of which nothing was known.
    pub(super) news: Option<(String, Revision)>,
}

/// Where a file's bytes are.
pub(super) enum Plan {
    /// With its pieces, if those have been fetched.
    Staged(Stat, Content, Option<Vec<Piece>>),
    Source {
        path: String,
        stat: Stat,
        /// The epoch of the lookup, if the version that is read is to be noted.
        noted_at: Option<Revision>,
    },
}

pub(super) fn plan(op: &Operation<'_>, target: &Target) -> Flow<Plan> {
    let place = resolve::locate(op, target)?;
    match place.node {
        Node::Staged(inode) if inode.kind == Kind::File => {
            Ok(Plan::Staged(inode.stat(), inode.content, None))
        }
        Node::Source(stat) if !stat.is_dir() => {
            let is_news = !knowledge::unknown_among(op, vec![place.path.clone()])?.is_empty();
            Ok(Plan::Source { path: place.path, stat, noted_at: is_news.then(|| op.tx.epoch()) })
        }
        Node::Missing => Err(place.not_found().into()),
        _ => Err(Errno::IsADirectory.into()),
    }
}

/// Opens a range of a file.
pub(crate) async fn read(workspace: &Workspace, wanted: &Wanted, range: Range) -> Result<Opened> {
    let opened = peek(workspace, wanted, range).await?;
    note_reads(workspace, [&opened])?;
    Ok(opened)
}

/// The same, without taking the file as read.
pub(crate) async fn peek(workspace: &Workspace, wanted: &Wanted, range: Range) -> Result<Opened> {
    let mut facts = Facts::default();
    guess(workspace, wanted, &mut facts);
    let first_plan = workspace.read_knowing(facts, |op| plan(op, &wanted.target)).await;
    open_or_retry(workspace, first_plan, wanted, range).await
}

/// Opens part of the rows of a database's table.
pub(crate) async fn select(
    workspace: &Workspace,
    wanted: &Wanted,
    selection: Selection,
) -> Result<Opened> {
    let Plan::Source { path, stat, .. } = workspace.read(|op| plan(op, &wanted.target)).await?
    else {
        return Err(not_selectable());
    };
    let mount = workspace.mounts().of(&path)?;
    let mut rest = workspace.sources.select(mount, mount.key(&path), selection).await?;
    let first = rest.try_next().await?.unwrap_or_default();
    Ok(Opened { stat, first, rest, news: None })
}

/// Opens only the lines of a file that may hold a needle, if its source can tell which those are.
pub(super) async fn search(
    workspace: &Workspace,
    plan: &Plan,
    needles: &[Bytes],
) -> Result<Option<Opened>> {
    let Plan::Source { path, stat, .. } = plan else { return Ok(None) };
    if needles.is_empty() || !Needles::may_name_rows(path.as_bytes()) {
        return Ok(None);
    }
    let mount = workspace.mounts().of(path)?;
    let Some(mut rest) = workspace.sources.search(mount, mount.key(path), needles).await? else {
        return Ok(None);
    };
    let first = rest.try_next().await?.unwrap_or_default();
    Ok(Some(Opened { stat: stat.clone(), first, rest, news: None }))
}

/// Spares a lookup where the read itself will show whether the guess was right.
pub(super) fn guess(workspace: &Workspace, wanted: &Wanted, facts: &mut Facts) {
    let Target::Path(given, _) = &wanted.target else { return };
    let path = path::normalize(given);
    let Some(mount) = workspace.mounts().find(&path).filter(|mount| mount.prefix != path) else {
        return;
    };
    if !mount.can.remote {
        facts.assume(path, Stat::of(Kind::File));
    } else if let Some(Seen::At(seen)) = &wanted.seen
        && seen.is_file()
        && matches!(mount.consistency, Consistency::Lazy | Consistency::Always)
    {
        facts.assume(path, seen.clone());
    }
}

fn is_guessed(workspace: &Workspace, target: &Target) -> bool {
    let Target::Path(path, _) = target else { return false };
    workspace
        .mounts()
        .find(&path::normalize(path))
        .is_some_and(|mount| !mount.can.remote && !mount.is_memory())
}

/// A plan may rest on a wrong guess, or on a version that has just gone: then it is made anew.
pub(super) async fn open_or_retry(
    workspace: &Workspace,
    mut planned: Result<Plan>,
    wanted: &Wanted,
    range: Range,
) -> Result<Opened> {
    let target = &wanted.target;
    let mut plans = 1;
    loop {
        let opened = match planned {
            Ok(plan) => open(workspace, plan, range, wanted.ticket.as_deref()).await,
            Err(error) => Err(error),
        };
        match opened.as_ref().map_err(Error::errno) {
            Err(Errno::Stale) if plans < PLANS => {}
            Err(Errno::NotFound | Errno::NotADirectory | Errno::Loop)
                if plans == 1 && is_guessed(workspace, target) => {}
            _ => return opened,
        }
        planned = workspace.read(|op| plan(op, target)).await;
        plans += 1;
    }
}

async fn open(
    workspace: &Workspace,
    plan: Plan,
    range: Range,
    ticket: Option<&Ticket>,
) -> Result<Opened> {
    let (stat, mut rest, news) = match plan {
        Plan::Staged(stat, content, Some(pieces)) => {
            (stat, content::read_pieces(workspace, content, pieces), None)
        }
        Plan::Staged(stat, content, None) => {
            (stat, content::read(workspace, content, range.within(content.size)), None)
        }
        Plan::Source { path, stat, noted_at } => {
            let mount = workspace.mounts().of(&path)?;
            let news = noted_at.map(|epoch| (path.clone(), epoch));
            let sources = &workspace.sources;
            // A directory is read as it is now, whatever was seen before.
            if let Some(&ticket) = ticket.filter(|_| !mount.can.remote) {
                let (fresh, bytes) =
                    sources.read_lending(mount, mount.key(&path), range, ticket).await?;
                (fresh, bytes, news)
            } else {
                let version = stat.version.as_deref().filter(|_| mount.can.remote);
                let file = mount.file(&path, version.unwrap_or_default());
                let (fresh, bytes) = sources.read(mount, &file, stat.size, range).await?;
                (fresh.unwrap_or(stat), bytes, news)
            }
        }
    };
    let first = rest.try_next().await?.unwrap_or_default();
    Ok(Opened { stat, first, rest, news })
}

/// Notes the versions of files that have been opened, which may become bases.
pub(super) fn note_reads<'a>(
    workspace: &Workspace,
    files: impl IntoIterator<Item = &'a Opened>,
) -> Result<()> {
    let reads: Vec<_> =
        files.into_iter().filter_map(|file| Some((file.news.as_ref()?, &file.stat))).collect();
    if reads.is_empty() {
        return Ok(());
    }
    workspace.write_now(|op| {
        for ((path, epoch), stat) in &reads {
            // A version that a sync has replaced since would make the next write a conflict.
            if facts::still_stands(op, path, *epoch)? {
                knowledge::note_read(op, path, stat)?;
            }
        }
        Ok(())
    })
}

/// Makes a URL that reads or writes a source's file with no other credentials.
pub(crate) async fn presign(
    workspace: &Workspace,
    path: &str,
    write: bool,
    lifetime: Duration,
) -> Result<String> {
    workspace.call.record.name([path]);
    let place = workspace.read(|op| resolve::resolve(op, path, Follow::Yes)).await?;
    if write && !workspace.read(|op| Ok(op.tx.extensions()?)).await?.checks.is_empty() {
        return Err(
            Errno::NotPermitted.because("a presigned write would pass by the workspace's checks")
        );
    }
    if place.entry.is_some() {
        return Err(Errno::Busy.because("it has staged changes: sync or reset them first"));
    }
    if place.is_dir() {
        return Err(Errno::IsADirectory.into());
    }
    let mount = match write {
        true => workspace.mounts().writable(&place.path)?,
        false => place.stat().and_then(|_| workspace.mounts().of(&place.path))?,
    };
    workspace.sources.presign(mount, &place.path, Presign { write, lifetime }).await
}
