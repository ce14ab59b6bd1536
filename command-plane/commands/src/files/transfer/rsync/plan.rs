//! Compares the sources with the destination, and decides what `rsync` is to do. It changes nothing.

use std::collections::HashSet;

use bstr::ByteSlice;
use mirage_format::quote_always;
use mirage_runtime::{Budget, Context, Error, Files, Follow, Kind, Result, Stat};

use super::destination::{Destination, is_protected};
use super::settings::{Comparison, Delete, Settings};
use super::sources::{Item, Sources, order_key, parent_name};
use crate::compare::same_bytes;
use crate::files::metadata::same_file;
use crate::files::names;
use crate::files::report::{Doing, refuse};

/// What happens to a file's content.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    /// Nothing has its name yet.
    Create,
    /// A file of another kind has its name.
    Replace,
    /// A file of the same kind has other content.
    Update,
    /// The content is up to date, although the mode or the time may not be.
    Keep,
    /// It is a link or a device, and the flags do not ask to copy those.
    Unsupported,
}

pub(super) struct Change<'a> {
    pub item: &'a Item,
    pub action: Action,
    /// What is at the destination now.
    pub existing: Option<Stat>,
    pub time_differs: bool,
    pub mode_differs: bool,
    /// Whether the source is removed once the destination has the file.
    pub removes_source: bool,
    pub failed: bool,
}

/// When a file is deleted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// It is in the way of a copy.
    BeforeCopies,
    AfterCopies,
}

pub(super) struct Deletion {
    pub name: Vec<u8>,
    pub is_directory: bool,
    pub phase: Phase,
    pub failed: bool,
}

#[derive(Default)]
pub(super) struct Plan<'a> {
    pub changes: Vec<Change<'a>>,
    /// What a directory holds comes before the directory.
    pub deletions: Vec<Deletion>,
    /// The directories that cannot be deleted, because of what they hold.
    pub kept_directories: Vec<Vec<u8>>,
}

/// Makes the plan. `may_delete` is false if the list of items is not to be trusted.
pub(super) fn make<'a>(
    ctx: &mut Context<'_>,
    settings: &Settings,
    sources: &'a Sources,
    destination: Destination<'_>,
    may_delete: bool,
) -> Result<Plan<'a>> {
    let items = &sources.items;
    let mut planner = Planner {
        budget: ctx.budget,
        settings,
        destination,
        deletes: may_delete && settings.delete != Delete::Nothing,
        names: HashSet::new(),
        lowercase_names: HashSet::new(),
        sources_inside: HashSet::new(),
        skipped: HashSet::new(),
        plan: Plan::default(),
    };
    if planner.deletes {
        planner.names = items.iter().map(|item| &item.name[..]).collect();
        planner.lowercase_names = items.iter().map(|item| item.name.to_lowercase()).collect();
        planner.sources_inside =
            planner.destination.sources_inside(ctx.files, &sources.operands)?;
    }
    for item in items {
        ctx.budget.check()?;
        match planner.consider(ctx, item) {
            Ok(Some(change)) => {
                planner.plan.changes.push(change);
                continue;
            }
            Ok(None) => {}
            Err(Error::File(error)) => ctx.fail(error)?,
            Err(other) => return Err(other),
        }
        planner.skipped.insert(&item.name);
    }
    Ok(planner.plan)
}

struct Planner<'a, 's> {
    budget: &'s Budget,
    settings: &'s Settings,
    destination: Destination<'s>,
    deletes: bool,
    /// The names of all items, if anything is to be deleted.
    names: HashSet<&'a [u8]>,
    lowercase_names: HashSet<Vec<u8>>,
    /// The sources that lie inside the destination. They may hold the only copy of a file.
    sources_inside: HashSet<Vec<u8>>,
    /// The items that are passed over. So is all that they hold.
    skipped: HashSet<&'a [u8]>,
    plan: Plan<'a>,
}

impl<'a> Planner<'a, '_> {
    fn consider(&mut self, ctx: &mut Context<'_>, item: &'a Item) -> Result<Option<Change<'a>>> {
        if self.skipped.contains(parent_name(&item.name)) {
            return Ok(None);
        }
        let path = self.destination.target.path_of(&item.name);
        let looking = || format!("cannot read {}", quote_always(&path));
        let existing = self.destination.find(ctx.files, &item.name).doing(looking)?;
        if self.passes_over(item, existing.as_ref()) {
            return Ok(None);
        }
        let is_supported = match item.stat.kind {
            Kind::File | Kind::Directory => true,
            Kind::Symlink => self.settings.keeps_links,
            Kind::Device | Kind::Pipe => false,
        };
        let action = match &existing {
            _ if !is_supported => Action::Unsupported,
            None => Action::Create,
            Some(old) if old.kind != item.stat.kind => Action::Replace,
            Some(old) if self.is_current(ctx.files, item, old, &path)? => Action::Keep,
            Some(_) => Action::Update,
        };
        if action == Action::Replace && existing.as_ref().is_some_and(Stat::is_dir) {
            self.make_way(ctx, &item.name, &path)?;
        }
        if item.stat.is_dir() && action != Action::Keep {
            self.destination.mark_new(&item.name);
        } else if item.has_contents {
            self.destination.load(ctx, self.settings, &item.name).doing(looking)?;
            if self.deletes {
                self.delete_extraneous(&item.name)?;
            }
        }
        let mut change = Change {
            item,
            action,
            existing: None,
            time_differs: false,
            mode_differs: false,
            removes_source: self.settings.removes_sources && is_supported && !item.stat.is_dir(),
            failed: false,
        };
        if let Some(old) = existing {
            change.time_differs = self.time_differs(&item.stat, &old);
            change.mode_differs = self.settings.keeps_modes
                && old.kind != Kind::Symlink
                && old.mode != item.stat.mode;
            if change.removes_source && is_own_destination(ctx.files, item, &old, &path)? {
                change.removes_source = false;
                let source = quote_always(&item.source);
                ctx.fail(format!("not removing {source}, which is its own destination"))?;
            }
            change.existing = Some(old);
        }
        Ok(Some(change))
    }

    /// Whether a flag such as `--update` says to leave the destination as it is.
    fn passes_over(&self, item: &Item, existing: Option<&Stat>) -> bool {
        let settings = self.settings;
        if item.stat.is_file() && item.stat.size.is_some_and(|size| !settings.sizes.contains(&size))
        {
            return true;
        }
        let Some(old) = existing else { return settings.skips_missing && !item.name.is_empty() };
        if settings.skips_existing && !(item.stat.is_dir() && old.is_dir()) {
            return true;
        }
        let is_newer = match (seconds(old), seconds(&item.stat)) {
            (Some(old), Some(new)) => old > new,
            _ => false,
        };
        settings.skips_newer && item.stat.is_file() && old.is_file() && is_newer
    }

    /// Whether `old`, which is of the item's kind, has its content already.
    fn is_current(&self, files: &Files, item: &Item, old: &Stat, path: &[u8]) -> Result<bool> {
        let new = &item.stat;
        if !new.is_file() {
            return Ok(new.target == old.target);
        }
        let are_sizes_known = new.size.is_some() && old.size.is_some();
        if are_sizes_known && new.size != old.size {
            return Ok(false);
        }
        match self.settings.comparison {
            _ if same_file(new, old) => Ok(true),
            Comparison::Never => Ok(false),
            Comparison::Size => Ok(are_sizes_known),
            Comparison::SizeAndTime => {
                Ok(are_sizes_known && new.modified.is_some() && seconds(new) == seconds(old))
            }
            Comparison::Content => {
                let compare = || same_bytes(&mut files.read(&item.source)?, &mut files.read(path)?);
                compare().doing(|| format!("cannot compare {}", quote_always(&item.source)))
            }
        }
    }

    fn time_differs(&self, new: &Stat, old: &Stat) -> bool {
        let settings = self.settings;
        let matters =
            if new.is_dir() { settings.keeps_directory_times } else { settings.keeps_times };
        matters && new.modified.is_some() && seconds(new) != seconds(old)
    }

    /// Empties the directory that has the name of a file, if `--delete` allows that.
    fn make_way(&mut self, ctx: &mut Context<'_>, name: &[u8], path: &[u8]) -> Result<()> {
        self.destination.load(ctx, self.settings, name)?;
        let planned = self.plan.deletions.len();
        let is_empty = if self.deletes {
            self.delete_contents(name, Phase::BeforeCopies)?
        } else {
            self.destination.listing(name).is_some_and(|listing| listing.is_empty())
        };
        if is_empty {
            return Ok(());
        }
        self.plan.deletions.truncate(planned);
        self.plan.kept_directories.push(name.to_vec());
        refuse(format!("could not make way for new file: {}", quote_always(path)))
    }

    /// Plans to delete the entries of a directory that no source has.
    fn delete_extraneous(&mut self, directory: &[u8]) -> Result<()> {
        for (name, is_directory) in self.entries(directory).unwrap_or_default() {
            if self.names.contains(&name[..]) {
                continue;
            }
            // Where case is ignored, deleting `a` after `A` was copied would delete the copy.
            let may_be_in_the_way = self.lowercase_names.contains(&name.to_lowercase());
            let phase = if may_be_in_the_way { Phase::BeforeCopies } else { Phase::AfterCopies };
            self.delete(name, is_directory, phase)?;
        }
        Ok(())
    }

    /// Plans to delete a file or a tree, and says whether all of it will go.
    fn delete(&mut self, name: Vec<u8>, is_directory: bool, phase: Phase) -> Result<bool> {
        if is_protected(self.settings, &name, is_directory)? || self.belongs_to_source(&name) {
            return Ok(false);
        }
        if is_directory && !self.delete_contents(&name, phase)? {
            self.plan.kept_directories.push(name);
            return Ok(false);
        }
        self.plan.deletions.push(Deletion { name, is_directory, phase, failed: false });
        Ok(true)
    }

    fn belongs_to_source(&self, name: &[u8]) -> bool {
        names::ancestors(name).chain([name]).any(|name| self.sources_inside.contains(name))
    }

    /// Plans to delete what a directory holds, and says whether it will then be empty.
    fn delete_contents(&mut self, directory: &[u8], phase: Phase) -> Result<bool> {
        let Some(entries) = self.entries(directory) else { return Ok(false) };
        let depth = directory.find_iter("/").count();
        let mut is_empty = true;
        for (name, is_directory) in entries {
            is_empty &= self.budget.nest(depth, || self.delete(name, is_directory, phase))?;
        }
        Ok(is_empty)
    }

    /// The names in a directory of the destination, each with whether it is a directory, in the order
    /// in which `rsync` deletes.
    fn entries(&self, directory: &[u8]) -> Option<Vec<(Vec<u8>, bool)>> {
        let listing = self.destination.listing(directory)?;
        let mut entries: Vec<_> =
            listing.iter().map(|(name, stat)| (name.clone(), stat.is_dir())).collect();
        entries.sort_by_cached_key(|(name, is_directory)| order_key(name, *is_directory));
        entries.reverse();
        Some(entries)
    }
}

/// Times are compared in whole seconds, since sources keep them with different precision.
fn seconds(stat: &Stat) -> Option<i64> {
    stat.modified.map(|time| time.as_second())
}

/// Whether the source and the destination are one file, so that removing the source would lose it.
fn is_own_destination(files: &Files, item: &Item, old: &Stat, path: &[u8]) -> Result<bool> {
    if item.stat.id != 0 && old.id != 0 {
        return Ok(same_file(&item.stat, old));
    }
    Ok(files.resolve(&item.source, Follow::No)?.path == files.resolve(path, Follow::No)?.path)
}
