//! A file's attributes in an object store, such as its type, its tags and its encryption.
//!
//! Only changes to them are staged. The rest is read from the source when it is shown or published, so
//! what someone else changes meanwhile is kept.

use bytes::Bytes;
use futures::TryStreamExt;
use mirage_backend::{
    Action, Expect, Publication, check_encoding, inherited_metadata, metadata_after,
};
use mirage_types::{Errno, Follow, Kind, Metadata, MetadataChanges, Range, Result};

use super::{
    Flow, Mount, Step, Target, Wanted, Workspace,
    resolve::{Node, Place},
    step::Halt,
};

/// Enough of a file to tell its encoding.
const SAMPLE: u64 = 512;

/// What a store says of an object that was given no type.
const NO_TYPE: [&str; 2] = ["application/octet-stream", "binary/octet-stream"];

impl Step<'_> {
    /// The mount of a file that can have attributes.
    fn store_of(&self, place: &Place) -> Option<&Mount> {
        let mount = self.table.mount(&place.path)?;
        (mount.can.metadata && place.kind() == Some(Kind::File)).then_some(mount)
    }

    /// What the file at a place keeps from its source. A new one keeps nothing.
    fn inherited(&self, mount: &Mount, place: &Place) -> Flow<Option<Metadata>> {
        let Node::Staged(inode) = &place.node else { return self.source_metadata(&place.path) };
        let has_base = place.entry.as_ref().is_some_and(|entry| entry.base.version().is_some());
        let replaced = if has_base { self.source_metadata(&place.path)? } else { None };
        let original = match self.origin_within(mount, inode)? {
            Some(origin) => self.source_metadata(&origin)?,
            None => None,
        };
        Ok(inherited_metadata(original, replaced))
    }

    /// The attributes of the file at a place, but for those that only its bytes or its name give it.
    fn present_metadata(&self, mount: &Mount, place: &Place) -> Flow<Metadata> {
        let mut metadata = self.inherited(mount, place)?.unwrap_or_default();
        if let Node::Staged(inode) = &place.node {
            metadata.apply(&inode.metadata);
        }
        Ok(metadata)
    }

    /// What a file takes along when it is moved to `path`, in another mount.
    pub(super) fn metadata_for_move(&self, from: &Place, path: &str) -> Flow<MetadataChanges> {
        let destination = self.table.writable(path)?;
        let Some(mount) = self.store_of(from).filter(|_| destination.can.metadata) else {
            // What is staged on it stays, since it may come back from `/tmp`.
            let Node::Staged(inode) = &from.node else { return Ok(MetadataChanges::default()) };
            return Ok(inode.metadata.clone());
        };
        let is_alike = mount.scheme() == destination.scheme();
        let metadata = self.present_metadata(mount, from)?;
        let has_key = metadata.get(Metadata::KMS_KEY).is_some();
        Ok(metadata.carried(|name| match name {
            // Every object in S3 has some encryption, which is no setting of its own.
            Metadata::ENCRYPTION => has_key,
            Metadata::KMS_KEY => true,
            _ => is_alike || Metadata::is_portable(name),
        })?)
    }

    /// What a copy gets from its original: what describes the content, and if it is a new file in the
    /// same mount, also the key and the tags. So a new copy takes the mode of its original too.
    pub(super) fn metadata_for_copy(&self, from: &Place, to: &Place) -> Flow<MetadataChanges> {
        let destination = self.table.writable(&to.path)?;
        let Some(mount) = self.store_of(from).filter(|_| destination.can.metadata) else {
            return Ok(MetadataChanges::default());
        };
        let mut metadata = match self.present_metadata(mount, from) {
            // Who may read an object may copy its bytes, though not perhaps see its tags.
            Err(Halt::Fail(error)) if error.errno() == Errno::AccessDenied => Metadata::default(),
            metadata => metadata?,
        };
        if metadata.get(Metadata::CONTENT_TYPE).is_some_and(|it| NO_TYPE.contains(&it)) {
            metadata.remove(Metadata::CONTENT_TYPE);
        }
        let is_sibling = to.kind().is_none() && mount.prefix == destination.prefix;
        let has_key = metadata.get(Metadata::KMS_KEY).is_some();
        Ok(metadata.carried(|name| match name {
            Metadata::ENCRYPTION | Metadata::KMS_KEY | Metadata::BUCKET_KEY => {
                is_sibling && has_key
            }
            _ => Metadata::is_portable(name) || (is_sibling && name.starts_with(Metadata::TAG)),
        })?)
    }

    fn stage_metadata(&mut self, path: &str, changes: &MetadataChanges) -> Flow<()> {
        let place = self.existing(path, Follow::Yes)?;
        self.table.writable(&place.path)?;
        if place.is_dir() {
            return Err(Errno::IsADirectory.into());
        }
        let Some(mount) = self.store_of(&place) else {
            let why = "only files in S3, R2, GCS and Azure have such attributes";
            return Err(Errno::Unsupported.because(why).into());
        };
        let mut result = self.present_metadata(mount, &place)?;
        result.apply(changes);
        result.check_limits()?;
        let mut inode = self.for_attributes(&place)?;
        inode.metadata.extend(changes.clone());
        inode.stamp = self.sql.next_id()?;
        Ok(self.tidy(inode)?)
    }
}

impl Workspace {
    /// The attributes of a file. Those of a staged one are what a sync would now give it.
    pub(crate) async fn metadata(&self, path: &str) -> Result<Metadata> {
        let (place, inherited) = self
            .inspect(|step| {
                let place = step.existing(path, Follow::Yes)?;
                let inherited = match step.store_of(&place) {
                    Some(mount) => Some(step.inherited(mount, &place)?),
                    None => None,
                };
                Ok((place, inherited))
            })
            .await?;
        let Some(inherited) = inherited else { return Ok(Metadata::default()) };
        let Node::Staged(inode) = place.node else { return Ok(inherited.unwrap_or_default()) };
        let action = match inode.content.borrowed {
            true => Action::SetAttributes,
            false => Action::Put(self.readable(inode.content)),
        };
        let mut publication = Publication::new(&place.path, action, Expect::Anything);
        publication.metadata = inode.metadata;
        metadata_after(&publication, inherited).await
    }

    pub(crate) async fn set_metadata(
        &self,
        path: &str,
        changes: &MetadataChanges,
        request: &str,
    ) -> Result<()> {
        if changes.is_empty() {
            return Err(Errno::Invalid.because("no attribute is set or removed"));
        }
        for (name, value) in changes.iter() {
            if let (Metadata::CONTENT_ENCODING, Some(encoding)) = (name, value) {
                check_encoding(&self.first_bytes(path).await?, encoding).await?;
            }
        }
        self.mutate(request, |step| step.stage_metadata(path, changes)).await
    }

    async fn first_bytes(&self, path: &str) -> Result<Bytes> {
        let wanted = Wanted { target: Target::Path(path.to_owned(), Follow::Yes), seen: None };
        let opened = self.read(&wanted, Range::Span { offset: 0, length: SAMPLE }).await?;
        let rest: Vec<Bytes> = opened.rest.try_collect().await?;
        Ok([opened.first.to_vec(), rest.concat()].concat().into())
    }
}
