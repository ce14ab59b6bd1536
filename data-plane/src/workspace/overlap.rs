//! Mounts that overlap, such as a bucket and a part of it, so that two paths name one file.

use mirage_types::{Errno, Result, path};

use super::{Step, Table, resolve::Place};

impl Table {
    /// The other paths at which a source's file may be changed. Two mounts of one name may be on
    /// two servers, so these are only candidates.
    pub(crate) fn aliases(&self, path: &str) -> Vec<String> {
        let Some(own) = self.published(path) else { return Vec::new() };
        let key = own.key(path);
        let mut aliases = Vec::new();
        for other in &self.mounts {
            if other.prefix == own.prefix || self.published(&other.prefix).is_none() {
                continue;
            }
            let other_key = if let Some(above) = own.location.below(&other.location) {
                path::join(&above, key)
            } else if let Some(above) = other.location.below(&own.location)
                && let Some(rest) = path::below(&above, key)
            {
                rest.to_owned()
            } else {
                continue;
            };
            let alias = path::join(&other.prefix, &other_key);
            if self.mount(&alias).is_some_and(|mount| mount.prefix == other.prefix) {
                aliases.push(alias);
            }
        }
        aliases
    }
}

impl Step<'_> {
    /// Refuses a move between two paths of one source's file, which would delete its only copy.
    pub(super) fn refuse_move_onto_itself(&self, old: &Place, new: &Place) -> Result<()> {
        let (Ok(from), Ok(to)) = (old.stat(), new.stat()) else { return Ok(()) };
        let is_alike = from.id == to.id && from.kind == to.kind;
        if is_alike && self.table.aliases(&old.path).contains(&new.path) {
            return Err(Errno::Invalid
                .because(format_args!("{} and {} are the same file", old.path, new.path)));
        }
        Ok(())
    }
}
