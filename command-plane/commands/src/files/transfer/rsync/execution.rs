//! Carries out the plan of `rsync`, and marks in it what has failed.

use std::collections::HashSet;

use mirage_format::quote_always;
use mirage_runtime::{
    Attributes, Context, CopyOptions, Error, Files, Follow, Kind, Mutation, OnFailure, Result,
};

use super::destination::Target;
use super::plan::{Action, Change, Deletion, Phase, Plan};
use super::settings::Settings;
use super::sources::parent_name;
use crate::files::batch::Batch;
use crate::files::names;

/// The bits that let a directory's owner fill it.
const OWNER_ACCESS: u32 = 0o700;

pub(super) struct Executor<'a> {
    pub settings: &'a Settings,
    pub target: Target<'a>,
}

impl Executor<'_> {
    pub fn run(&self, ctx: &mut Context<'_>, plan: &mut Plan<'_>) -> Result<()> {
        self.delete(ctx, &mut plan.deletions, Phase::BeforeCopies)?;
        self.copy(ctx, &mut plan.changes)?;
        self.delete(ctx, &mut plan.deletions, Phase::AfterCopies)?;
        self.finish_directories(ctx, plan)?;
        remove_sources(ctx, &plan.changes)
    }

    /// Makes the deletions of one phase, unless anything has failed so far.
    fn delete(&self, ctx: &mut Context<'_>, all: &mut Vec<Deletion>, phase: Phase) -> Result<()> {
        if all.iter().all(|deletion| deletion.phase != phase) {
            return Ok(());
        }
        if ctx.status() != 0 {
            all.retain(|deletion| deletion.phase != phase);
            return ctx.warn(SKIPPING_DELETION);
        }
        let mut batch = Batch::default();
        for (index, deletion) in all.iter().enumerate() {
            if deletion.phase == phase {
                let path = ctx.files.changeable(&self.target.path_of(&deletion.name))?;
                batch.add(ctx.files, removal(path), index)?;
            }
        }
        for (index, error) in batch.finish(ctx.files)? {
            all[index].failed = true;
            let path = quote_always(&self.target.path_of(&all[index].name));
            ctx.fail(error.about(format_args!("cannot delete {path}")))?;
        }
        Ok(())
    }

    fn copy(&self, ctx: &mut Context<'_>, changes: &mut [Change<'_>]) -> Result<()> {
        let mut batch = Batch::default();
        let mut failures = Vec::new();
        // Nothing goes below a directory that could not be made, since a link may still have its name.
        let mut unmade = HashSet::new();
        for (index, change) in changes.iter_mut().enumerate() {
            let item = change.item;
            if unmade.contains(parent_name(&item.name)) {
                change.failed = true;
                unmade.insert(&item.name[..]);
                continue;
            }
            match self.start(ctx.files, &mut batch, change, index) {
                Err(Error::File(error)) => {
                    failures.push((index, error));
                    unmade.insert(&item.name[..]);
                }
                other => other?,
            }
        }
        failures.extend(batch.finish(ctx.files)?);
        failures.sort_by_key(|(index, _)| *index);
        for (index, error) in failures {
            let change = &mut changes[index];
            let is_first_failure =
                !change.failed && !unmade.contains(parent_name(&change.item.name));
            change.failed = true;
            unmade.insert(&change.item.name[..]);
            if is_first_failure {
                let from = quote_always(&change.item.source);
                let to = quote_always(&self.target.path_of(&change.item.name));
                ctx.fail(error.about(format_args!("cannot copy {from} to {to}")))?;
            }
        }
        Ok(())
    }

    /// Adds a change to the batch, or makes it at once if it takes steps that depend on each other.
    fn start(
        &self,
        files: &Files,
        batch: &mut Batch<usize>,
        change: &Change<'_>,
        index: usize,
    ) -> Result<()> {
        let stat = &change.item.stat;
        let path = files.changeable(&self.target.path_of(&change.item.name))?;
        let has_other_names = change.existing.as_ref().is_some_and(|old| old.links > 1);
        match change.action {
            Action::Unsupported => Ok(()),
            // The destination itself has been made already.
            Action::Create if change.item.name.is_empty() => Ok(()),
            Action::Keep if stat.is_dir() => Ok(()),
            Action::Keep if change.time_differs || change.mode_differs => {
                let attributes = Attributes {
                    mode: change.mode_differs.then_some(stat.mode),
                    modified: stat.modified.filter(|_| change.time_differs),
                    size: None,
                };
                let follow = Follow::No;
                batch.add(files, Mutation::SetAttributes { path, follow, attributes }, index)
            }
            Action::Keep => Ok(()),
            Action::Replace => self.replace(files, change, path),
            Action::Update if stat.kind == Kind::Symlink || has_other_names => {
                self.replace(files, change, path)
            }
            Action::Create | Action::Update => {
                let size = if stat.is_file() { stat.size.unwrap_or(0) } else { 0 };
                for mutation in self.creation(files, change, path)? {
                    batch.add_copy(files, mutation, size, index)?;
                }
                Ok(())
            }
        }
    }

    /// The steps that make the item's copy at `path`.
    fn creation(&self, files: &Files, change: &Change<'_>, path: String) -> Result<Vec<Mutation>> {
        let stat = &change.item.stat;
        let modified = stat.modified.filter(|_| self.settings.keeps_times);
        if stat.is_dir() {
            let mode = self.new_mode(files, change) | OWNER_ACCESS;
            return Ok(vec![Mutation::Mkdir { path, mode, parents: false }]);
        }
        let Some(target) = stat.target.clone() else {
            let options = CopyOptions { mode: Some(self.new_mode(files, change)), modified };
            let from = files.changeable(&change.item.source)?;
            return Ok(vec![Mutation::Copy { from, to: path, options }]);
        };
        let mut steps = vec![Mutation::Symlink { target, path: path.clone() }];
        if modified.is_some() {
            let attributes = Attributes { modified, ..Attributes::default() };
            steps.push(Mutation::SetAttributes { path, follow: Follow::No, attributes });
        }
        Ok(steps)
    }

    fn new_mode(&self, files: &Files, change: &Change<'_>) -> u32 {
        match (&change.existing, change.action) {
            _ if self.settings.keeps_modes => change.item.stat.mode,
            (Some(old), Action::Update | Action::Keep) => old.mode,
            _ => change.item.stat.mode & 0o777 & !files.umask,
        }
    }

    /// Puts the copy in the place of something that must not be written through: a link, a file with
    /// other names, or a file of another kind. The old one stays until the copy is complete.
    fn replace(&self, files: &Files, change: &Change<'_>, path: String) -> Result<()> {
        let spare_name = format!(".rsync.{:016x}", fastrand::u64(..));
        let spare = names::join(names::parent(path.as_bytes()), spare_name.as_bytes());
        let spare_path = files.changeable(&spare)?;
        let mut steps = self.creation(files, change, spare_path.clone())?;
        // A rename cannot put a directory in the place of a file, nor a file in that of a directory.
        if change.item.stat.is_dir() || change.existing.as_ref().is_some_and(|old| old.is_dir()) {
            steps.push(removal(path.clone()));
        }
        steps.push(Mutation::Rename { from: spare_path, to: path, exclusive: false });
        let Some(failure) = files.apply(steps, OnFailure::Stop)?.pop() else { return Ok(()) };
        if failure.index > 0 {
            files.remove(&spare, false)?;
        }
        Err(failure.error.into())
    }

    /// Sets the modes and times of directories. It comes last, since filling one changes its time.
    fn finish_directories(&self, ctx: &mut Context<'_>, plan: &Plan<'_>) -> Result<()> {
        let mut altered: HashSet<_> =
            plan.deletions.iter().map(|deletion| parent_name(&deletion.name)).collect();
        for change in &plan.changes {
            if !matches!(change.action, Action::Keep | Action::Unsupported) {
                altered.insert(parent_name(&change.item.name));
            }
        }
        let mut batch = Batch::default();
        for change in plan.changes.iter().rev() {
            let item = change.item;
            if !item.stat.is_dir() || change.failed {
                continue;
            }
            let is_new = change.action != Action::Keep;
            let mut attributes = Attributes::default();
            let needs_time = is_new || change.time_differs || altered.contains(&item.name[..]);
            if needs_time && self.settings.keeps_directory_times {
                attributes.modified = item.stat.modified;
            }
            let mode = self.new_mode(ctx.files, change);
            let has_other_mode = item.name.is_empty() || mode & OWNER_ACCESS != OWNER_ACCESS;
            if change.mode_differs || (is_new && has_other_mode) {
                attributes.mode = Some(mode);
            }
            if attributes != Attributes::default() {
                let name = self.target.path_of(&item.name);
                let path = ctx.files.changeable(&name)?;
                let set = Mutation::SetAttributes { path, follow: Follow::Yes, attributes };
                batch.add(ctx.files, set, name)?;
            }
        }
        batch.report(ctx, |name| format!("failed to set attributes of {}", quote_always(&name)))
    }
}

/// What is said when `--delete` is not carried out.
pub(super) const SKIPPING_DELETION: &str = "IO error encountered -- skipping file deletion";

fn removal(path: String) -> Mutation {
    Mutation::Remove { path, recursive: false, version: None }
}

fn remove_sources(ctx: &mut Context<'_>, changes: &[Change<'_>]) -> Result<()> {
    let mut batch = Batch::default();
    for change in changes.iter().filter(|change| change.removes_source && !change.failed) {
        let item = change.item;
        let path = ctx.files.changeable(&item.source)?;
        // A file that has changed since it was listed may hold more than its copy does.
        let version = item.stat.version.clone();
        batch.add(ctx.files, Mutation::Remove { path, recursive: false, version }, &item.source)?;
    }
    batch.report(ctx, |source| format!("failed to remove {}", quote_always(source)))
}
