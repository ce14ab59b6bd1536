//! Decides whether `cp` or `mv` may put a file where another already is.

use std::collections::HashMap;

use mirage_format::quote_always;
use mirage_runtime::{Context, Files, Follow, Kind, Result, Stat};

use super::backup::Backup;
use crate::files::metadata::same_file;
use crate::files::report::{confirm, refuse};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Overwrite {
    Always,
    Ask,
    Never,
}

/// A file's name and metadata.
pub(super) type Named<'a> = (&'a [u8], &'a Stat);

/// The metadata by which a source is compared with the file that it would replace. A link to that
/// very file counts as the file, since putting the link in its place would lose the content.
pub(super) fn stat_to_compare(files: &Files, from: &[u8], source: &Stat, existing: &Stat) -> Stat {
    if source.kind == Kind::Symlink
        && let Ok(pointee) = files.stat(from, Follow::Yes)
        && same_file(&pointee, existing)
    {
        return pointee;
    }
    source.clone()
}

pub(super) struct Replacement {
    pub overwrite: Overwrite,
    /// Replace only what is older.
    pub update: bool,
    pub backup: Option<Backup>,
    /// The sources of the files that this command has made from its operands, by destination.
    made: HashMap<Vec<u8>, Vec<u8>>,
}

impl Replacement {
    pub fn new(overwrite: Overwrite, update: bool, backup: Option<Backup>) -> Result<Self> {
        if overwrite == Overwrite::Never && backup.is_some() {
            return refuse("options --backup and --no-clobber are mutually exclusive");
        }
        Ok(Self { overwrite, update, backup, made: HashMap::new() })
    }

    /// Whether the answer depends on what is at the destination.
    pub fn is_conditional(&self) -> bool {
        self.overwrite != Overwrite::Always || self.update || self.backup.is_some()
    }

    /// Whether an earlier operand has gone to `to`.
    pub fn has_made(&self, to: &[u8]) -> bool {
        self.made.contains_key(to)
    }

    /// Notes that the operand `from` has gone to `to`.
    pub fn record(&mut self, from: &[u8], to: &[u8]) {
        self.made.insert(to.to_vec(), from.to_vec());
    }

    /// Notes that an operand has not gone to `to` after all.
    pub fn forget(&mut self, to: &[u8]) {
        self.made.remove(to);
    }

    /// Whether `source` is to replace `existing`. `false` is a quiet skip.
    pub fn allows(
        &self,
        ctx: &mut Context<'_>,
        (from, source): Named<'_>,
        (to, existing): Named<'_>,
    ) -> Result<bool> {
        if self.overwrite == Overwrite::Never {
            return Ok(false);
        }
        let shown_from = quote_always(from);
        let shown_to = quote_always(to);
        if same_file(source, existing) {
            return refuse(format!("{shown_from} and {shown_to} are the same file"));
        }
        let is_current = match (source.modified, existing.modified) {
            (Some(new), Some(old)) => new <= old,
            _ => false,
        };
        if self.update && !source.is_dir() && is_current {
            return Ok(false);
        }
        if self.overwrite == Overwrite::Ask && !confirm(ctx, format!("overwrite {shown_to}"))? {
            return Ok(false);
        }
        match (&self.backup, self.made.get(to)) {
            (Some(backup), _) => {
                let kept = ctx.files.find(&backup.name(ctx.files, to)?, Follow::No)?;
                if kept.is_some_and(|kept| same_file(&kept, source)) {
                    return refuse(format!("backing up {shown_to} might destroy {shown_from}"));
                }
                Ok(true)
            }
            (None, Some(earlier)) if earlier == from => {
                ctx.warn(format!("warning: source file {shown_from} specified more than once"))?;
                Ok(false)
            }
            (None, Some(_)) if !existing.is_dir() => {
                refuse(format!("will not overwrite just-created {shown_to} with {shown_from}"))
            }
            _ if source.is_dir() && !existing.is_dir() => refuse(format!(
                "cannot overwrite non-directory {shown_to} with directory {shown_from}"
            )),
            _ if existing.is_dir() && !source.is_dir() => {
                refuse(format!("cannot overwrite directory {shown_to} with non-directory"))
            }
            _ => Ok(true),
        }
    }

    /// Backs `name` up, if backups were asked for, and returns the backup's name.
    pub fn set_aside(&self, ctx: &Context<'_>, name: &[u8]) -> Result<Option<Vec<u8>>> {
        let Some(backup) = &self.backup else { return Ok(None) };
        Ok(Some(backup.make(ctx.files, name)?))
    }
}
