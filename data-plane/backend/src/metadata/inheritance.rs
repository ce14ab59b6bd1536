//! The rules by which a file keeps its attributes through an edit or a move.

use mirage_types::{Errno, Metadata, Result};

use super::content::{has_encoding, media_type, tail_has_encoding};
use crate::{Action, Publication};

/// The classes of S3 and Azure in which an object cannot be read until it is restored. GCS's
/// `ARCHIVE` can be.
const OFFLINE_CLASSES: [&str; 3] = ["GLACIER", "DEEP_ARCHIVE", "Archive"];

/// The other file that a change takes its attributes from, if there is one.
pub(crate) fn original(change: &Publication) -> Option<&str> {
    let key = match (&change.action, &change.inherits) {
        (Action::Put(_) | Action::Copy { .. }, Some(key)) => key,
        (Action::Copy { from, .. }, None) => from,
        _ => return None,
    };
    (*key != change.key).then_some(key)
}

/// The attributes to publish a change with, given those of its [`original`] and of the file that it
/// replaces. It fails if either has a protection that the new file cannot be given.
pub(crate) async fn attributes_for(
    change: &Publication,
    original: Option<Metadata>,
    replaced: Option<Metadata>,
) -> Result<Metadata> {
    for old in original.iter().chain(&replaced) {
        refuse_what_cannot_be_kept(old)?;
    }
    metadata_after(change, inherited_metadata(original, replaced)).await
}

/// What a file keeps of the one that it was moved from and of the one that it replaces. A new file
/// has neither.
pub fn inherited_metadata(
    original: Option<Metadata>,
    replaced: Option<Metadata>,
) -> Option<Metadata> {
    match (original, replaced) {
        (Some(original), Some(replaced)) => Some(moved_over(original, &replaced)),
        (original, replaced) => original.or(replaced),
    }
}

/// The attributes that a change leaves, given what it inherits.
pub async fn metadata_after(change: &Publication, inherited: Option<Metadata>) -> Result<Metadata> {
    let mut attributes = match inherited {
        Some(inherited) => inherited,
        None => for_new_file(change).await?,
    };
    let is_offline =
        attributes.get(Metadata::STORAGE_CLASS).is_some_and(|it| OFFLINE_CLASSES.contains(&it));
    if is_offline && matches!(change.action, Action::Put(_)) {
        attributes.remove(Metadata::STORAGE_CLASS);
    }
    if !change.metadata.is_empty() {
        attributes.apply(&change.metadata);
        attributes.check_limits()?;
    }
    if let Action::Put(content) = &change.action
        && let Some(encoding) = attributes.get(Metadata::CONTENT_ENCODING)
    {
        let mut is_encoded = has_encoding(&**content, encoding).await?;
        if let Some(offset) = change.known.appended_from {
            is_encoded &= tail_has_encoding(&**content, offset, encoding).await?;
        }
        if !is_encoded {
            attributes.remove(Metadata::CONTENT_ENCODING);
        }
    }
    Ok(attributes)
}

fn refuse_what_cannot_be_kept(old: &Metadata) -> Result<()> {
    if old.get(Metadata::ENCRYPTION) == Some(Metadata::CUSTOMER_KEY) {
        return Err(Errno::NotPermitted
            .because("the object is encrypted with a customer's key, which Mirage does not have"));
    }
    Ok(())
}

async fn for_new_file(change: &Publication) -> Result<Metadata> {
    let mut attributes = Metadata::default();
    if let Action::Put(content) = &change.action
        && let Some(media_type) = media_type(&change.key, &**content).await?
    {
        attributes.insert(Metadata::CONTENT_TYPE, media_type);
    }
    Ok(attributes)
}

/// A moved file's attributes, with those protections of the replaced file for which it has no setting.
/// Its ACL and its tags are none of them: both can give access, and a tag can set off an expiry.
fn moved_over(mut moved: Metadata, replaced: &Metadata) -> Metadata {
    if encryption_rank(&moved) < encryption_rank(replaced) {
        for name in [Metadata::ENCRYPTION, Metadata::KMS_KEY, Metadata::BUCKET_KEY] {
            if let Some(value) = replaced.get(name) {
                moved.insert(name, value);
            }
        }
    }
    if let (None, Some(lock)) = (moved.get(Metadata::LOCK), replaced.get(Metadata::LOCK)) {
        moved.insert(Metadata::LOCK, lock);
    }
    moved
}

/// S3 gives every object `AES256`, so that is no setting of its own beside a key.
fn encryption_rank(attributes: &Metadata) -> u8 {
    match (attributes.get(Metadata::ENCRYPTION), attributes.get(Metadata::KMS_KEY)) {
        (None, None) => 0,
        (Some("AES256"), None) => 1,
        _ => 2,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_takes_protection_but_no_access_from_the_file_that_it_replaces() {
        let moved = Metadata::from_iter([("encryption", "AES256"), ("tag.a", "moved")]);
        let replaced = Metadata::from_iter([
            ("acl", "public-read"),
            ("content-type", "text/html"),
            ("encryption", "aws:kms"),
            ("kms-key", "theirs"),
            ("tag.a", "replaced"),
            ("tag.b", "replaced"),
        ]);
        let expected = Metadata::from_iter([
            ("encryption", "aws:kms"),
            ("kms-key", "theirs"),
            ("tag.a", "moved"),
        ]);
        assert_eq!(moved_over(moved, &replaced), expected);

        let own = Metadata::from_iter([("encryption", "aws:kms"), ("kms-key", "own")]);
        assert_eq!(moved_over(own, &replaced).get("kms-key"), Some("own"));
    }
}
