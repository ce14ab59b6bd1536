//! Files that make sense only together: the refs and the index of a git repository, and a SQLite database with
//! its log. If someone else has changed a part of such a unit, none of it is published.
//!
//! That part need not be staged. A new branch hides one of its name that has been packed meanwhile, and an old log
//! undoes what the database has gained. So a unit has *witnesses*, which must be as the workspace knew them.

use std::collections::{BTreeMap, HashSet};

use futures::{StreamExt, TryStreamExt, stream};
use mirage_types::{Conflict, Errno, Printable, Resolution, Result, path};

use super::{repositories, run::Run};
use crate::{
    files::{Operation, knowledge},
    store::{Base, Staged},
};

/// How many files are looked up at once.
const LOOKUPS: usize = 32;

/// While one of these is in a repository, git is at work there.
const GIT_LOCKS: [&str; 3] = ["index.lock", "HEAD.lock", "packed-refs.lock"];

/// What SQLite adds to the name of a database for the files beside it.
const LOGS: [&str; 2] = ["-wal", "-journal"];
const LOG_INDEX: &str = "-shm";

const DATABASE_SUFFIXES: [&str; 3] = [".db", ".sqlite", ".sqlite3"];

#[derive(Default)]
struct Unit<'a> {
    /// The changes whose bases are checked before any is published.
    members: Vec<&'a Staged>,
    /// The deletes of git's objects, which only wait for the rest.
    pruned: Vec<&'a Staged>,
    /// The workspace has read these, if they were there.
    witnesses: Vec<String>,
    /// These count only if the workspace knows something of them.
    optional_witnesses: Vec<String>,
    /// A directory in which every file is a witness.
    witness_directory: Option<String>,
    locks: Vec<String>,
}

fn repositories<'a>(changes: &[&'a Staged]) -> BTreeMap<&'a str, Unit<'a>> {
    let mut units = BTreeMap::<&str, Unit<'_>>::new();
    for &change in changes {
        let Some((top, key)) = repositories::within(&change.path) else { continue };
        if repositories::is_pointer(key) {
            units.entry(top).or_default().members.push(change);
        } else if key.starts_with("objects/") && change.inode.is_none() {
            units.entry(top).or_default().pruned.push(change);
        }
    }
    for (top, unit) in &mut units {
        let at = |name: &str| path::join(top, name);
        let refs = at("refs");
        let is_new_ref =
            |it: &&Staged| it.entry.base == Base::Absent && path::below(&refs, &it.path).is_some();
        if unit.members.iter().any(is_new_ref) || !unit.pruned.is_empty() {
            unit.witnesses.push(at("packed-refs"));
        }
        if !unit.pruned.is_empty() {
            unit.optional_witnesses = vec![at("HEAD"), at("index")];
            unit.witness_directory = Some(refs);
        }
        unit.locks = GIT_LOCKS.map(at).into();
    }
    units
}

/// The database that a file belongs to, if it lies beside one.
fn database_beside(path: &str) -> Option<&str> {
    let database = LOGS.iter().chain([&LOG_INDEX]).find_map(|suffix| path.strip_suffix(suffix));
    database.filter(|it| !it.ends_with('/'))
}

fn databases<'a>(changes: &[&'a Staged]) -> BTreeMap<&'a str, Unit<'a>> {
    let mut units = BTreeMap::<&str, Unit<'_>>::new();
    for &change in changes {
        if let Some(database) = database_beside(&change.path) {
            units.entry(database).or_default().members.push(change);
        }
    }
    for &change in changes {
        let is_named = DATABASE_SUFFIXES.iter().any(|suffix| change.path.ends_with(suffix));
        if is_named || units.contains_key(&*change.path) {
            units.entry(&change.path).or_default().members.push(change);
        }
    }
    for (database, unit) in &mut units {
        unit.witnesses = LOGS.map(|suffix| format!("{database}{suffix}")).into();
        unit.optional_witnesses.push((*database).to_owned());
    }
    units
}

impl Run<'_> {
    /// Keeps back each unit among `changes` of which someone else has changed a part.
    pub(super) async fn check_units(&mut self, changes: &[Staged]) -> Result<()> {
        // There each file is published as it is closed.
        if self.is_write_through {
            return Ok(());
        }
        let files: Vec<_> = changes.iter().filter(|it| it.is_file() && !it.keeps_bytes()).collect();
        let staged: HashSet<&str> = files.iter().map(|change| &*change.path).collect();
        for (name, mut unit) in repositories(&files).into_iter().chain(databases(&files)) {
            if let Err(error) = self.check_unit(&mut unit, &staged).await {
                let error = error.about(Printable(name));
                let all = unit.members.iter().chain(&unit.pruned);
                all.for_each(|change| self.fail(&change.path, error.clone()));
            }
        }
        Ok(())
    }

    async fn check_unit(&mut self, unit: &mut Unit<'_>, staged: &HashSet<&str>) -> Result<()> {
        if let Some(directory) = &unit.witness_directory {
            unit.witnesses.extend(self.files_below(directory).await?);
        }
        for paths in [&mut unit.witnesses, &mut unit.optional_witnesses, &mut unit.locks] {
            paths.retain(|path| !staged.contains(&**path));
        }
        let members = unit.members.iter().map(|change| &change.path);
        let all = members.chain(&unit.witnesses).chain(&unit.optional_witnesses).chain(&unit.locks);
        let present = self.present_versions(all.cloned().collect()).await?;

        let find = |op: &mut Operation<'_>| Ok(changed_witnesses(op, unit, &present)?);
        let witnesses = self.workspace.read(find).await?;
        if self.resolution == Resolution::Ours {
            return self.accept(&witnesses, &present);
        }
        if let Some(lock) = unit.locks.iter().find(|lock| present.contains_key(*lock)) {
            let name = path::split(lock).1;
            return Err(Errno::Busy.because(format_args!("git is at work there, and has {name}")));
        }
        let has_changed = |change: &&&Staged| {
            present.get(&change.path).map(String::as_str) != change.entry.base.version()
                && !self.repeated.contains(&change.path)
        };
        let member = unit.members.iter().find(has_changed).map(|change| &change.path);
        // A file on its own has its usual conflict.
        let member = member.filter(|_| unit.members.len() + unit.pruned.len() > 1);
        match witnesses.first().or(member) {
            Some(changed) => self.put_in_conflict(unit, changed, &present),
            None => Ok(()),
        }
    }

    async fn files_below(&self, directory: &str) -> Result<Vec<String>> {
        let mut files = Vec::new();
        if self.workspace.sources.stat_live(directory).await?.is_some_and(|it| it.is_dir()) {
            let mut items = self.workspace.sources.walk(directory, None, false).await?;
            while let Some(item) = items.try_next().await? {
                files.extend(item.stat?.is_file().then(|| path::join(directory, &item.path)));
            }
        }
        Ok(files)
    }

    /// The versions of those files that the sources have now.
    async fn present_versions(&self, paths: Vec<String>) -> Result<BTreeMap<String, String>> {
        let sources = &self.workspace.sources;
        let look_up = |path: String| async move {
            let stat = sources.stat_live(&path).await?.filter(|stat| !stat.is_dir());
            Result::<_>::Ok(stat.and_then(|stat| stat.version).map(|version| (path, version)))
        };
        let found: Vec<_> =
            stream::iter(paths).map(look_up).buffered(LOOKUPS).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    /// Takes witnesses as they are now for known, so that they are overruled only once.
    fn accept(&self, witnesses: &[String], present: &BTreeMap<String, String>) -> Result<()> {
        self.record(|op| {
            witnesses.iter().try_for_each(|path| match present.get(path) {
                Some(version) if repositories::within(path).is_some() => {
                    knowledge::note_published(op, path, &Base::File(version.clone()))
                }
                _ => Ok(()),
            })
        })
    }

    fn put_in_conflict(
        &mut self,
        unit: &Unit<'_>,
        changed: &str,
        present: &BTreeMap<String, String>,
    ) -> Result<()> {
        let base = |change: &Staged| change.entry.base.version().map(str::to_owned);
        let mut conflicts = Vec::new();
        for &change in &unit.members {
            let theirs = present.get(&change.path).cloned();
            conflicts.push((change, Conflict::new(base(change), theirs)));
        }
        for &change in &unit.pruned {
            conflicts.push((change, Conflict::new(base(change), base(change))));
        }
        self.unmergeable.extend(conflicts.iter().map(|(change, _)| change.path.clone()));
        let why = format!("someone else has changed {}, and these go together", Printable(changed));
        self.hold_in_conflict(conflicts, Some(why))
    }
}

fn changed_witnesses(
    op: &Operation<'_>,
    unit: &Unit<'_>,
    present: &BTreeMap<String, String>,
) -> Result<Vec<String>> {
    let mut changed = Vec::new();
    let required = unit.witnesses.iter().map(|path| (path, true));
    let optional = unit.optional_witnesses.iter().map(|path| (path, false));
    for (path, is_required) in required.chain(optional) {
        let now = present.get(path).map(String::as_str);
        let has_changed = match knowledge::known(op, path)? {
            // One that is gone can be neither hidden nor undone.
            _ if is_required && now.is_none() => false,
            Some(known) => known.version() != now,
            None => is_required,
        };
        changed.extend(has_changed.then(|| path.clone()));
    }
    Ok(changed)
}
