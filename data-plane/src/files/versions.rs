//! Holding a write or a delete to the version that its caller has read.

use mirage_types::{Errno, Result};

use super::{Operation, resolve::Resolved, states};
use crate::store::{Cause, Key, Record};

/// The version that a file had while it was staged, if a sync has published that as `current`.
fn version_before_sync(op: &Operation<'_>, path: &str, current: &str) -> Result<Option<String>> {
    let Record::Published(left) = op.overlay.at_path(path)? else { return Ok(None) };
    if left.version() != Some(current) {
        return Ok(None);
    }
    let writes = op.overlay.writes_of(&[Key::Path(path.to_owned())])?;
    let Some((revision, Cause::Publication)) = writes.into_values().flatten().next() else {
        return Ok(None);
    };
    let staged = states::staged(op, &op.overlay.at(revision.previous()), path)?;
    Ok(staged.and_then(|staged| staged.inode).map(|inode| inode.version))
}

/// It is `ESTALE` unless the file has the bytes of `expected`. A sync gives them another version, which is no change.
pub(super) fn require(op: &Operation<'_>, place: &Resolved, expected: Option<&str>) -> Result<()> {
    let Some(expected) = expected else { return Ok(()) };
    if let Some(current) = place.stat().ok().and_then(|stat| stat.version)
        && (current == expected
            || version_before_sync(op, &place.path, &current)?.as_deref() == Some(expected))
    {
        return Ok(());
    }
    Err(Errno::Stale.because("the file has changed since it was read"))
}
