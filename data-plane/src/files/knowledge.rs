//! What a workspace has known of its sources, which decides the base of a blind write.
//!
//! Of a path, it is the first version that was read, the version that was published, or that the
//! path was absent. A path of which nothing is known counts as absent if a listing lacked it, or if
//! a directory above it was absent.
//!
//! A sync can leave bytes that the workspace has never seen, as when it publishes an append to a file
//! that someone has edited. Then what was known before still counts, but only until the next read.

use mirage_types::{Result, Stat, path};

use super::{Operation, facts};
use crate::store::{Base, Knowledge, Listing, Revision, Version};

/// The notes of absent paths may take as many bytes as the quota, and at least this many. That is
/// about 150,000 paths.
const LEAST_FOR_ABSENCES: u64 = 16 << 20;

/// Comes before a version that the next read replaces. Nothing follows it if the path was absent.
const OUTDATED: &str = "outdated:";

/// Whether a change to this path could be published, by one who has seen what this call sees.
fn is_worth_knowing(op: &Operation<'_>, path: &str) -> bool {
    !op.workspace.call.is_unstaged
        && op.mounts.published(path).is_some()
        && path.len() <= op.tx.longest_key()
}

/// What is known of the path itself.
pub(crate) fn known(op: &Operation<'_>, path: &str) -> Result<Option<Base>> {
    if let Some(base) = outdated(op, path)? {
        return Ok(Some(base));
    }
    Ok(op.tx.known_version(path)?.map(|version| match version {
        Version::Absent => Base::Absent,
        Version::File(version) => Base::File(version),
    }))
}

/// What was known of a path before it came to have bytes that the workspace has not read.
pub(crate) fn outdated(op: &Operation<'_>, path: &str) -> Result<Option<Base>> {
    let Some(Version::File(version)) = op.tx.known_version(path)? else { return Ok(None) };
    Ok(match version.strip_prefix(OUTDATED) {
        Some("") => Some(Base::Absent),
        Some(version) => Some(Base::File(version.to_owned())),
        None => None,
    })
}

/// Notes that a path has bytes that the workspace has not read. Until it does, a blind write has the
/// base `known`, and so is a conflict.
pub(crate) fn note_unread(op: &Operation<'_>, path: &str, known: &Base) -> Result<()> {
    let version = [OUTDATED, known.version().unwrap_or_default()].concat();
    op.tx.set_known_version(path, Some(Version::File(version)))
}

/// Whether the next thing that is learnt of a path is to be kept.
fn is_open_to_news(op: &Operation<'_>, path: &str) -> Result<bool> {
    Ok(is_worth_knowing(op, path)
        && (op.tx.known_version(path)?.is_none() || outdated(op, path)?.is_some()))
}

/// Whether what is known of the directories above a path says that it was absent.
pub(super) fn seemed_absent(op: &Operation<'_>, path: &str) -> Result<bool> {
    for at in path::ancestors(path).filter(|at| op.mounts.published(at).is_some()) {
        if at != path {
            let is_new = op
                .overlay
                .entry(at)?
                .is_some_and(|it| it.is_directory() && it.base != Base::Directory);
            if is_new || known(op, at)? == Some(Base::Absent) {
                return Ok(true);
            }
        }
        if op.mounts.holds_mount(at) {
            break;
        }
        let (parent, name) = path::split(at);
        if op.tx.known_listing(parent)?.is_some_and(|listing| !listing.contains(name)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Those of `paths` whose absence would be news.
pub(super) fn unknown_among(op: &Operation<'_>, paths: Vec<String>) -> Result<Vec<String>> {
    let mut unknown = Vec::new();
    for path in paths {
        if is_open_to_news(op, &path)? {
            unknown.push(path);
        }
    }
    Ok(unknown)
}

/// Notes what a source has at a path, unless something earlier is known.
pub(super) fn learn(op: &Operation<'_>, path: &str, version: Version) -> Result<()> {
    let most = op.workspace.opened.quota.max(LEAST_FOR_ABSENCES);
    if version == Version::Absent && op.tx.absence_bytes() > most {
        tracing::debug!(workspace = %op.workspace.id(), "too many absent paths are known to note one more");
        return Ok(());
    }
    if is_open_to_news(op, path)? {
        op.tx.set_known_version(path, Some(version))?;
    }
    Ok(())
}

/// Notes that the workspace has read a version of a source's file.
pub(super) fn note_read(op: &Operation<'_>, path: &str, stat: &Stat) -> Result<()> {
    match &stat.version {
        Some(version) => learn(op, path, Version::of(Some(version))),
        None => Ok(()),
    }
}

/// Notes that the caller has been told of absent paths, by lookups that were made in `epoch`.
pub(super) fn note_absences(op: &Operation<'_>, paths: &[String], epoch: Revision) -> Result<()> {
    for path in paths {
        if facts::still_stands(op, path, epoch)? {
            learn(op, path, Version::Absent)?;
        }
    }
    Ok(())
}

/// Notes the names in a source's directory, unless earlier ones are known.
pub(super) fn learn_listing(op: &Operation<'_>, directory: &str, names: &str) -> Result<()> {
    if is_worth_knowing(op, directory) && op.tx.known_listing(directory)?.is_none() {
        op.tx.set_known_listing(directory, Some(Listing::new(names.to_owned())))?;
    }
    Ok(())
}

/// Notes what a sync has left at a path, in place of all that was known of it.
pub(crate) fn note_published(op: &Operation<'_>, path: &str, left: &Base) -> Result<()> {
    let version = (*left != Base::Directory).then(|| Version::of(left.version()));
    op.tx.set_known_version(path, version)
}

/// Forgets what is known of one path, and what the directories above it say of it.
pub(crate) fn forget_path(op: &Operation<'_>, path: &str) -> Result<()> {
    op.tx.set_known_version(path, None)?;
    for at in path::ancestors(path).filter(|at| op.mounts.published(at).is_some()) {
        if op.tx.known_version(at)? == Some(Version::Absent) {
            op.tx.set_known_version(at, None)?;
        }
        let (parent, name) = path::split(at);
        if let Some(listing) = op.tx.known_listing(parent)?
            && !listing.contains(name)
        {
            op.tx.set_known_listing(parent, Some(listing.with(name)))?;
        }
    }
    Ok(())
}

/// Forgets the listings at and below a path.
pub(crate) fn forget_listings(op: &Operation<'_>, top: &str) -> Result<()> {
    op.tx.forget_listings_below(top)?;
    op.tx.set_known_listing(top, None)
}

/// Forgets all that is known at and below a path.
pub(crate) fn forget_tree(op: &Operation<'_>, top: &str) -> Result<()> {
    op.tx.forget_versions_below(top)?;
    forget_listings(op, top)?;
    forget_path(op, top)
}

/// Takes over what an archive's workspace knew.
pub(crate) fn learn_all(op: &Operation<'_>, knowledge: &Knowledge) -> Result<()> {
    for (path, version) in &knowledge.versions {
        path::check(path)?;
        learn(op, path, Version::of(Some(version)))?;
    }
    for (directory, names) in &knowledge.listings {
        path::check(directory)?;
        learn_listing(op, directory, names)?;
    }
    Ok(())
}
