//! Staging the inverse of a publication.
//!
//! Each path gets back what it had, with what the publication left there as its base. So if the source has
//! anything else by now, the change is a conflict like any other.

use std::collections::{BTreeMap, BTreeSet};

use mirage_types::{
    Conflict, Errno, Error, Kind, Metadata, MetadataChanges, Printable, Result, Reverted, path,
};

use crate::{
    files::{
        Flow, Operation, Workspace,
        facts::{self, gather},
        placing::{self, Jobs, Move, Plan, Put, Removal},
        states,
        texts::{self, Text},
    },
    sources,
    store::{Base, FileState, LandedFile, Lock, MAX_ORIGINAL, OldBytes, StoredPublication},
};

/// How many conflicts an answer names.
const NAMED: usize = 1000;

type Files = BTreeMap<String, LandedFile>;

/// What a path of the publication holds now.
struct Present {
    file: Option<FileState>,
    /// Whether that is what the publication left.
    is_intact: bool,
}

fn irreversible(why: impl std::fmt::Display) -> Error {
    Errno::Stale.because(format_args!(
        "it cannot be reverted, since {why}: name the other paths to revert those"
    ))
}

/// Leaves the files at or below `paths`, and the other names of those that were moved.
fn narrow(files: &mut Files, paths: &[String]) -> Result<()> {
    let mut wanted = BTreeSet::new();
    for given in paths {
        path::check(given)?;
        let top = path::normalize(given);
        let mut below = files.keys().filter(|path| path::below(&top, path).is_some()).peekable();
        if below.peek().is_none() {
            return Err(Errno::NotFound
                .because("the publication did not change it")
                .about(Printable(given)));
        }
        wanted.extend(below.cloned());
    }
    loop {
        let count = wanted.len();
        for (to, landed) in files.iter() {
            if let Some(from) = &landed.record.moved_from
                && (wanted.contains(to) || wanted.contains(from))
            {
                wanted.extend([to.clone(), from.clone()]);
            }
        }
        if wanted.len() == count {
            files.retain(|path, _| paths.is_empty() || wanted.contains(path));
            return Ok(());
        }
    }
}

fn look(op: &Operation<'_>, landed: &LandedFile) -> Flow<Present> {
    let LandedFile { path, after, record, .. } = landed;
    if op.mounts.writable(path)?.file(path, "").scope != record.scope {
        return Err(Errno::Invalid.because("another source is mounted there now").into());
    }
    if let OldBytes::Lost(why) = &record.old_bytes {
        return Err(irreversible(why).into());
    }
    if states::staged(op, &op.overlay, path)?.is_some() {
        return Err(Errno::Busy.because("it has staged changes: sync or reset them first").into());
    }
    let file = states::current(op, &op.overlay, path)?;
    let version =
        |file: &FileState| file.source.as_ref().map(|it| it.version.clone()).unwrap_or_default();
    let mut is_intact =
        file.as_ref().map_or(Base::Absent, |file| Base::new(file.kind, version(file))) == *after;
    // An earlier revert may have put the same bytes back, under another version.
    if let (false, Some(published), Some(now)) =
        (is_intact, record.content, file.as_ref().and_then(Text::of))
    {
        is_intact = texts::are_same(op, &Text::Stored(published), &now)?;
    }
    Ok(Present { file, is_intact })
}

/// The changes that give a file its `old` attributes, if it now has those of the file at `path`.
fn attribute_changes(op: &Operation<'_>, old: &Metadata, path: &str) -> Flow<MetadataChanges> {
    let now = facts::metadata(op, path)?.unwrap_or_default();
    let mut changes =
        old.carried(|name| name != Metadata::LOCK && now.get(name) != old.get(name))?;
    for (name, _) in
        now.iter().filter(|(name, _)| old.get(name).is_none() && *name != Metadata::LOCK)
    {
        changes.remove(name)?;
    }
    Ok(changes)
}

/// The bytes that a path had, unless they are there once the moves are undone.
fn old_text(
    op: &Operation<'_>,
    landed: &LandedFile,
    before: &FileState,
    present: &Present,
) -> Flow<Option<Text>> {
    let size = before.size.unwrap_or(0);
    let longer = match (&landed.record.old_bytes, landed.record.content) {
        (OldBytes::Kept, _) => return Ok(Text::of(before)),
        (OldBytes::Prefix, Some(content)) => content,
        (OldBytes::Unchanged, _) if present.file.is_some() => return Ok(None),
        (OldBytes::Prefix | OldBytes::Moved(_), _) if !present.is_intact => {
            return Err(irreversible("the file that had its old bytes has changed").into());
        }
        (OldBytes::Prefix, None) => {
            let now =
                present.file.as_ref().and_then(|file| file.source.clone().zip(Some(file.size)));
            let (file, size) = now.ok_or(Errno::Stale)?;
            op.tx.new_content(facts::copy(op, file, size)?)?
        }
        (OldBytes::Moved(_), _) => return Ok(None),
        (OldBytes::Unchanged | OldBytes::Lost(_), _) => {
            return Err(irreversible("it has been deleted").into());
        }
    };
    Ok(Some(Text::Stored(op.tx.resize_content(longer, size)?)))
}

struct Inverse<'a> {
    files: &'a Files,
    present: &'a BTreeMap<&'a str, Present>,
    /// The new name of each file that can be moved back, by its old one.
    moves: BTreeMap<&'a str, &'a str>,
    moved_away: BTreeSet<&'a str>,
}

impl<'a> Inverse<'a> {
    fn new(files: &'a Files, present: &'a BTreeMap<&'a str, Present>) -> Self {
        let mut moves = BTreeMap::new();
        for (to, landed) in files {
            let is_there = present[&**to].file.as_ref().is_some_and(|file| !file.is_directory());
            let origin = landed.record.moved_from.as_ref().and_then(|from| files.get(from));
            if let Some(origin) = origin.filter(|origin| is_there && origin.record.before.is_some())
            {
                moves.insert(origin.path.as_str(), to.as_str());
            }
        }
        Self { files, present, moved_away: moves.values().copied().collect(), moves }
    }

    fn add(&self, op: &Operation<'_>, plan: &mut Plan, landed: &LandedFile) -> Flow<()> {
        let path = landed.path.as_str();
        let Some(before) = &landed.record.before else {
            // What someone else has put in the place of a directory is not the publication's.
            let is_its_kind =
                |file: &FileState| file.is_directory() == (landed.after == Base::Directory);
            let is_there = self.present[path].file.as_ref().is_some_and(is_its_kind);
            if is_there && landed.after != Base::Absent && !self.moved_away.contains(path) {
                plan.removals.push(Removal { path: path.to_owned(), jobs: Jobs::new() });
            }
            return Ok(());
        };
        let holder = self.moves.get(path).copied().unwrap_or(path);
        if let OldBytes::Moved(_) = landed.record.old_bytes
            && holder == path
        {
            return Err(irreversible("the file that had its old bytes is gone").into());
        }
        if holder != path {
            plan.moves.push(Move {
                from: holder.to_owned(),
                to: path.to_owned(),
                jobs: Jobs::new(),
            });
        }
        let bytes = old_text(op, landed, before, &self.present[holder])?;
        let mut file = FileState { target: before.target.clone(), ..FileState::of(before.kind) };
        if op.mounts.of(path)?.can.attributes {
            file.mode = before.mode.filter(|_| before.kind != Kind::Symlink);
            file.modified = before.modified;
            file.dated = before.kind == Kind::File && before.modified.is_some();
        }
        if let Some(old) = landed
            .record
            .attributes
            .as_ref()
            .filter(|_| op.mounts.of(path).is_ok_and(|it| it.can.metadata))
        {
            file.metadata = attribute_changes(op, old, holder)?;
        }
        let is_there =
            self.present[holder].file.as_ref().is_some_and(|now| now.kind == before.kind);
        if bytes.is_some() || !is_there || file != FileState::of(before.kind) {
            plan.puts.push(Put {
                path: path.to_owned(),
                file,
                bytes,
                origin: None,
                ownership: landed.record.ownership.clone(),
                jobs: Jobs::new(),
            });
        }
        Ok(())
    }

    fn plan(&self, op: &Operation<'_>) -> Flow<Plan> {
        let mut plan = Plan::default();
        let added = gather(self.files.values(), |landed| self.add(op, &mut plan, landed))?;
        for (path, result) in self.files.keys().zip(added) {
            result.map_err(|error| error.about(Printable(path)))?;
        }
        Ok(plan)
    }
}

/// Gives a staged path the base that the publication left, and says whether that makes it a conflict.
fn put_in_conflict(op: &mut Operation<'_>, landed: &LandedFile, present: &Present) -> Result<bool> {
    let Some(mut entry) = op.overlay.entry(&landed.path)? else { return Ok(false) };
    let theirs = present.file.as_ref().and_then(|file| Some(file.source.as_ref()?.version.clone()));
    let conflict = Conflict::new(landed.after.version().map(str::to_owned), theirs);
    if conflict.base == conflict.theirs {
        return Ok(false);
    }
    entry.rebase(if landed.after == Base::Directory { Base::Absent } else { landed.after.clone() });
    entry.original = landed.record.content.filter(|content| content.size < MAX_ORIGINAL);
    op.tx.note_conflict(&landed.path, &entry.base, &conflict)?;
    op.set_entry(&landed.path, entry)?;
    Ok(true)
}

fn stage(op: &mut Operation<'_>, files: &Files) -> Flow<Vec<String>> {
    let mut present = BTreeMap::new();
    for (path, found) in files.keys().zip(gather(files.values(), |landed| look(op, landed))?) {
        present.insert(path.as_str(), found.map_err(|error| error.about(Printable(path)))?);
    }
    let plan = Inverse::new(files, &present).plan(op)?;
    if let Some(path) = placing::apply(op, &plan)?.first() {
        return Err(irreversible("a file or a directory is in its way")
            .about(Printable(path))
            .into());
    }
    let mut conflicts = Vec::new();
    for (path, now) in present.iter().filter(|(_, now)| !now.is_intact) {
        if put_in_conflict(op, &files[*path], now)? {
            conflicts.push((*path).to_owned());
        }
    }
    Ok(conflicts)
}

/// Stages the inverse of a publication, at or below `paths` if there are any.
pub(crate) async fn revert(
    workspace: &Workspace,
    lock: &Lock,
    publication: &StoredPublication,
    paths: &[String],
    request: &str,
) -> Result<Reverted> {
    let landed = workspace.store().landed_files(publication.id, "", i64::MAX.cast_unsigned())?;
    let mut files: Files = landed.into_iter().map(|file| (file.path.clone(), file)).collect();
    narrow(&mut files, paths)?;
    // What `cached` and `ttl` have pinned may be older than the publication's last word.
    workspace.write_now(|op| {
        files.keys().for_each(|path| sources::unpin(op.tx, op.mounts, path));
        Ok(())
    })?;
    let revert = |op: &mut Operation<'_>| {
        op.tx.confirm(lock)?;
        let mut conflicts = stage(op, &files)?;
        conflicts.truncate(NAMED);
        if !op.tx.is_publication_kept(publication.id)? {
            return Err(Errno::Stale.because("the publication has just expired").into());
        }
        let count = op.changed.len() as u64;
        Ok(Reverted {
            workspace: workspace.id().to_string(),
            number: publication.number,
            count,
            conflicts,
        })
    };
    let reverted = workspace.write_idempotent(request, revert).await?;
    workspace.store().flush()?;
    Ok(reverted)
}
