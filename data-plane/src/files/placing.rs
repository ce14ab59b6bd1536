//! Making many paths hold what a merge or a revert has decided.
//!
//! Its caller has looked at what each path holds, so every change builds on that. No link is followed.

use std::collections::{BTreeSet, HashSet};

use mirage_backend::Ownership;
use mirage_types::{Errno, Kind, Result, Stat, path};

use super::{
    Flow, Halt, Operation, authors,
    facts::{self, gather},
    listing, names, rename,
    resolve::{self, Node, Resolved},
    staging::{self, Intent},
    texts::Text,
    write,
};
use crate::store::{Content, Entry, FileState, Inode, JobId};

/// The scripts that count as having made a change. With none, that is the operation's own call.
pub(crate) type Jobs = BTreeSet<JobId>;

pub(crate) struct Move {
    pub(crate) from: String,
    pub(crate) to: String,
    pub(crate) jobs: Jobs,
}

pub(crate) struct Removal {
    pub(crate) path: String,
    pub(crate) jobs: Jobs,
}

/// What a path is to hold. What this leaves out stays as it is.
pub(crate) struct Put {
    pub(crate) path: String,
    /// Its kind, its mode, its time if that is dated, its target, and changes to its attributes.
    pub(crate) file: FileState,
    pub(crate) bytes: Option<Text>,
    /// For a directory: the one whose owner and ACL it takes.
    pub(crate) origin: Option<String>,
    /// What it takes if it is made anew.
    pub(crate) ownership: Option<Ownership>,
    pub(crate) jobs: Jobs,
}

/// Moves come first, then removals, and then puts.
#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) moves: Vec<Move>,
    /// A directory that is not empty by then stays.
    pub(crate) removals: Vec<Removal>,
    pub(crate) puts: Vec<Put>,
}

/// What is at a path itself.
fn place(op: &Operation<'_>, path: &str) -> Flow<Resolved> {
    let found = resolve::at(op, path)?;
    op.absences.take();
    Ok(if found.path == path { found } else { Resolved::unstaged(path, Node::Missing) })
}

fn in_the_way() -> Halt {
    Errno::Exists.into()
}

/// Makes the directories above a path. It is `EEXIST` if something else is there.
fn make_parents(op: &mut Operation<'_>, path: &str) -> Flow<()> {
    let above: Vec<_> =
        path::ancestors(path).skip(1).take_while(|it| !op.mounts.holds_mount(it)).collect();
    let places = gather(above.into_iter().rev(), |directory| place(op, directory))?;
    for found in places {
        let found = found?;
        match found.kind() {
            Some(Kind::Directory) => {}
            Some(_) => return Err(in_the_way()),
            None => {
                let inode =
                    staging::new_inode(op, Kind::Directory, Stat::of(Kind::Directory).mode)?;
                names::make(op, &found, inode)?;
            }
        }
    }
    Ok(())
}

/// Removes what is at a path, and says whether that is gone.
fn remove(op: &mut Operation<'_>, path: &str, jobs: &Jobs) -> Flow<bool> {
    let found = place(op, path)?;
    if found.kind().is_none() {
        return Ok(true);
    }
    if op.mounts.holds_mount(path)
        || (found.is_dir() && !listing::members(op, path, Some(1))?.is_empty())
    {
        return Ok(false);
    }
    let entry = names::claim_to_remove(op, &found, Intent::BuildOn)?;
    staging::detach(op, path, found.entry.as_ref())?;
    staging::tombstone(op, path, entry)?;
    if let Some(entry) = op.overlay.entry(path)?.filter(|_| !jobs.is_empty()) {
        op.set_entry(path, Entry { deleters: jobs.clone(), ..entry })?;
    }
    Ok(true)
}

fn staged_inode(op: &Operation<'_>, path: &str) -> Result<Option<Inode>> {
    op.overlay
        .entry(path)?
        .and_then(|entry| entry.inode())
        .map(|id| op.overlay.inode(id))
        .transpose()
}

fn carry(op: &mut Operation<'_>, from: &str, to: &str, jobs: &Jobs) -> Flow<()> {
    make_parents(op, to)?;
    if !remove_directory_at(op, to)? {
        return Err(in_the_way());
    }
    let mut writers = staged_inode(op, from)?.map(|inode| inode.writers).unwrap_or_default();
    rename::rename(op, from, to, false)?;
    if let Some(inode) = staged_inode(op, to)?.filter(|_| !jobs.is_empty()) {
        writers.extend(jobs);
        staging::save(op, Inode { writers, ..inode })?;
    }
    Ok(())
}

/// Makes room for a file, and says whether there is some.
fn remove_directory_at(op: &mut Operation<'_>, path: &str) -> Flow<bool> {
    if place(op, path)?.is_dir() { remove(op, path, &Jobs::new()) } else { Ok(true) }
}

fn content_of(op: &Operation<'_>, text: &Text) -> Flow<Content> {
    let body = match text {
        Text::Stored(content) => return Ok(*content),
        Text::Source(file, size) => facts::copy(op, file.clone(), *size)?,
        Text::Merged(sides) => facts::merged(op, sides)?.map_err(|why| Errno::Io.because(why))?,
    };
    Ok(op.tx.new_content(body)?)
}

/// The inode that a put changes, with its name. The caller saves it.
fn inode_for(op: &mut Operation<'_>, found: &Resolved, put: &Put) -> Flow<Inode> {
    let is_replaced = put.bytes.is_some() || put.file.target.is_some();
    let mut inode = match &found.node {
        Node::Staged(inode) if is_replaced && inode.follows_source => {
            write::build_on_followed(op, found, inode)?;
            return Ok(Inode { follows_source: false, ..inode.clone() });
        }
        Node::Staged(inode) => return Ok(inode.clone()),
        Node::Missing => staging::new_inode(op, put.file.kind, Stat::of(put.file.kind).mode)?,
        _ if is_replaced => staging::adopt(op, found)?,
        _ => return write::for_attributes(op, found),
    };
    let entry = match put.bytes {
        Some(_) => staging::claim_to_replace(op, found, Intent::BuildOn)?,
        None => staging::claim(op, found, Intent::BuildOn)?,
    };
    staging::attach(op, &found.path, entry, &mut inode)?;
    Ok(inode)
}

fn put(op: &mut Operation<'_>, put: &Put) -> Flow<()> {
    let Put { path, file, .. } = put;
    let content = put.bytes.as_ref().map(|text| content_of(op, text)).transpose()?;
    make_parents(op, path)?;
    let is_of_another_kind = place(op, path)?.kind().is_some_and(|kind| kind != file.kind);
    if is_of_another_kind && !remove(op, path, &put.jobs)? {
        return Err(in_the_way());
    }
    let found = place(op, path)?;
    let mut inode = inode_for(op, &found, put)?;
    if content.is_some() || file.target.is_some() {
        staging::fill(op, &mut inode, content.unwrap_or_default())?;
        inode.target.clone_from(&file.target);
        inode.appended.clone_from(&file.appended);
        if put.jobs.is_empty() {
            authors::credit_write(op, &mut inode)?;
        }
    }
    inode.stamp = op.tx.next_id()?;
    inode.mode = file.mode.unwrap_or(inode.mode);
    if file.dated {
        inode.dated = true;
        inode.modified = file.modified;
    }
    inode.metadata.extend(file.metadata.clone());
    inode.writers.extend(&put.jobs);
    if found.kind().is_none() {
        inode.origin.clone_from(&put.origin);
        inode.ownership = put.ownership.clone().map(Box::new);
    }
    Ok(staging::save(op, inode)?)
}

/// Does `work` for each path. One for which something else is in the way is added to `blocked`.
fn each<'a, T: 'a>(
    op: &mut Operation<'_>,
    items: impl IntoIterator<Item = (&'a String, &'a T)>,
    blocked: &mut Vec<String>,
    mut work: impl FnMut(&mut Operation<'_>, &T) -> Flow<()>,
) -> Flow<()> {
    let items: Vec<_> = items.into_iter().collect();
    let results = gather(&items, |(_, item)| work(op, item))?;
    for ((path, _), result) in items.into_iter().zip(results) {
        match result {
            Err(error) if error.errno() == Errno::Exists => blocked.push(path.clone()),
            result => result.map_err(|error| error.about(path))?,
        }
    }
    Ok(())
}

/// Carries out a plan. It gives the paths that it could not fill, since a file is where they need a directory
/// or a full directory is where they need a file. The caller must not commit if there are any.
pub(crate) fn apply(op: &mut Operation<'_>, plan: &Plan) -> Flow<Vec<String>> {
    let mut blocked = Vec::new();
    let leaving =
        plan.moves.iter().map(|it| &it.from).chain(plan.removals.iter().map(|it| &it.path));
    let mut leaving: HashSet<&str> = leaving.map(String::as_str).collect();
    let directories = plan.puts.iter().filter(|it| it.file.is_directory());
    for found in gather(directories, |it| Ok((it.path.as_str(), place(op, &it.path)?)))? {
        let (path, found) = found?;
        leaving.extend((found.kind().is_some() && !found.is_dir()).then_some(path));
    }
    let emptied: HashSet<&str> = leaving.iter().flat_map(|it| path::ancestors(it)).collect();
    // A file whose new place has yet to be cleared waits under another name.
    let mut first = Vec::new();
    let mut last = Vec::new();
    for (index, Move { from, to, jobs }) in plan.moves.iter().enumerate() {
        let mut stop = to.clone();
        if emptied.contains(to.as_str()) || path::ancestors(to).any(|at| leaving.contains(at)) {
            let name = format!(".mirage-moving-{}-{index}", op.workspace.id());
            stop = path::join(&op.mounts.of(from)?.prefix, &name);
            last.push(Move { from: stop.clone(), to: to.clone(), jobs: jobs.clone() });
        }
        first.push(Move { from: from.clone(), to: stop, jobs: jobs.clone() });
    }
    let carry = |op: &mut Operation<'_>, it: &Move| carry(op, &it.from, &it.to, &it.jobs);
    each(op, first.iter().map(|it| (&it.to, it)), &mut blocked, carry)?;

    let mut removals: Vec<_> = plan.removals.iter().map(|it| (&it.path, it)).collect();
    removals.sort_by(|(a, _), (b, _)| b.cmp(a));
    each(op, removals, &mut blocked, |op, it| remove(op, &it.path, &it.jobs).map(drop))?;

    // A directory may take the place of a file that a move must pass.
    let mut puts: Vec<_> = plan.puts.iter().map(|it| (&it.path, it)).collect();
    puts.sort_by_key(|(path, _)| *path);
    let (directories, files): (Vec<_>, Vec<_>) =
        puts.into_iter().partition(|(_, it)| it.file.is_directory());
    each(op, directories, &mut blocked, put)?;
    each(op, last.iter().map(|it| (&it.to, it)), &mut blocked, carry)?;
    each(op, files, &mut blocked, put)?;
    for stop in last {
        op.changed.remove(&stop.from);
    }
    Ok(blocked)
}
