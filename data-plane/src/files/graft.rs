//! Copying values from one state of the overlay to another, as undo and the merge of a script do.

use std::collections::BTreeMap;

use mirage_types::{Result, path};

use super::Operation;
use crate::store::{Key, Record};

/// Whether two records show the same.
pub(crate) fn is_same(a: &Record, b: &Record) -> bool {
    a == b || (a.is_clear() && b.is_clear())
}

/// Sets keys to values from another state. Returns a path at which they do not fit with the rest: a
/// name under what is now a file or deleted.
pub(crate) fn graft(
    op: &mut Operation<'_>,
    records: &BTreeMap<Key, Record>,
) -> Result<Option<String>> {
    for (key, record) in records {
        op.set(key, record.clone())?;
    }
    for (key, record) in records {
        let (Key::Path(path), Record::Entry(entry)) = (key, record) else { continue };
        if !entry.is_directory() && op.overlay.has_staged_below(path)? {
            return Ok(Some(path.clone()));
        }
        for above in path::ancestors(path).skip(1).filter(|_| entry.names.is_some()) {
            if op.overlay.entry_is_directory(above)? == Some(false) {
                return Ok(Some(above.to_owned()));
            }
        }
    }
    Ok(None)
}

/// The path to name in a message about a key that had this record.
pub(crate) fn path_of(op: &Operation<'_>, key: &Key, record: &Record) -> Result<String> {
    if let Key::Path(path) | Key::Merged(_, path) = key {
        return Ok(path.clone());
    }
    for record in [&op.overlay.get(key)?, record] {
        if let Record::Inode(inode) = record
            && let Some(path) = inode.paths.first()
        {
            return Ok(path.clone());
        }
    }
    Ok("an open file".to_owned())
}
