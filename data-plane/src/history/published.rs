//! What has happened since an earlier state that going back cannot take back: syncs, and changes of mounts.

use std::collections::{BTreeMap, BTreeSet};

use mirage_types::{Errno, Result, path};

use crate::{
    files::Operation,
    store::{Base, Entry, Key, Record, Revision},
};

/// What the last sync since a revision of its own has left at each of some keys, if one published it.
pub(super) fn left_since(
    op: &Operation<'_>,
    keys: &[(Key, Revision)],
) -> Result<BTreeMap<Key, Base>> {
    let mut left = BTreeMap::new();
    for (key, record) in op.overlay.last_publications(keys)? {
        if let Record::Published(base) | Record::Entry(Entry { base, .. }) = record {
            left.insert(key, base);
        }
    }
    Ok(left)
}

/// Those of some moved files whose bytes went with a source's file that a sync has since replaced or
/// deleted.
pub(super) fn without_bytes<'a>(
    op: &Operation<'_>,
    records: &'a BTreeMap<Key, Record>,
) -> Result<BTreeSet<&'a Key>> {
    op.tx.load_lenders(records.values().filter_map(Record::content))?;
    let mut borrowers = Vec::new();
    let mut lenders = Vec::new();
    for (key, record) in records {
        if let Record::Inode(inode) = record
            && let Some(lender) = op.tx.lender(&inode.content)?
        {
            let path = path::join(&op.mounts.lender(&lender)?.prefix, &lender.key);
            lenders.push((Key::Path(path), inode.content.log.unwrap_or_default().into()));
            borrowers.push((key, lender.version));
        }
    }
    let left = left_since(op, &lenders)?;
    let mut lost = BTreeSet::new();
    for ((key, version), (lender, _)) in borrowers.into_iter().zip(&lenders) {
        if left.get(lender).is_some_and(|base| base.version() != Some(&version)) {
            lost.insert(key);
        }
    }
    Ok(lost)
}

/// Refuses to stage again what was staged before its mount was added or removed. It was meant for another source.
pub(super) fn require_same_mounts(
    op: &Operation<'_>,
    records: &BTreeMap<Key, Record>,
    since: Revision,
) -> Result<()> {
    for prefix in op.tx.remounted_since(since)? {
        for (key, record) in records {
            if let (Key::Path(path), Record::Entry(_)) = (key, record)
                && path::below(&prefix, path).is_some()
            {
                return Err(
                    Errno::Busy.because(format_args!("the mount of {path} has changed since then"))
                );
            }
        }
    }
    Ok(())
}
