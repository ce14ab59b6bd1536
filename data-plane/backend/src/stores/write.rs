//! Making a file appear whole, and removing one.

use std::time::Duration;

use futures::TryStreamExt;
use mirage_types::{Errno, Result, path};
use opendal::{
    Buffer, Metadata, Operator,
    options::{DeleteOptions, WriteOptions},
};

use super::{failure::failure, store::Store, transport::Transport};
use crate::{
    Expect, Publication,
    address::Scheme,
    plain::{Files, Upload},
    remote::identity,
};

/// How the name of a file begins while it is written. Listings leave it out.
pub(super) const TEMPORARY: &str = ".mirage-upload-";

/// A blob has at most 50,000 blocks, and each is held whole.
const BLOCK: u64 = 4 << 20;
const MAX_BLOCKS: u64 = 50_000;

/// How often a file is written again for a later time than that of the one it replaces.
const REWRITES: usize = 4;
const PAUSE: Duration = Duration::from_millis(400);

async fn send(
    operator: &Operator,
    path: &str,
    options: WriteOptions,
    upload: &Upload<'_>,
) -> Result<Metadata> {
    let mut writer = operator.writer_options(path, options).await.map_err(failure)?;
    let sent = async {
        let mut chunks = upload.chunks();
        while let Some(chunk) = chunks.try_next().await? {
            writer.write(chunk).await.map_err(failure)?;
        }
        writer.close().await.map_err(failure)
    };
    let sent = sent.await;
    if sent.is_err() {
        let _ = writer.abort().await;
    }
    sent
}

impl Store {
    /// An expected version as GCS takes it, and as Azure does.
    fn conditions(&self, expect: &Expect) -> (Option<String>, Option<String>) {
        match (expect, self.scheme) {
            (Expect::Version(version), Scheme::Gcs) => (Some(version.clone()), None),
            (Expect::Version(version), Scheme::Azure) => (None, Some(format!("\"{version}\""))),
            _ => (None, None),
        }
    }

    /// An object shows only once its upload is committed, which is when the condition is checked.
    pub(super) async fn put_object(&self, upload: &Upload<'_>) -> Result<String> {
        let path = self.file(&upload.change.key)?;
        let current = upload.current.and_then(|stat| stat.version.clone());
        // With a condition OpenDAL makes a resumable upload to GCS, which expires if it is abandoned.
        let expect = match &upload.change.expect {
            Expect::Anything => current.clone().map_or(Expect::Absent, Expect::Version),
            expect => expect.clone(),
        };
        let old = match current {
            Some(_) => self.operator.stat(&path).await.ok(),
            None => None,
        };
        let (if_version_match, if_match) = self.conditions(&expect);
        let options = WriteOptions {
            if_not_exists: expect == Expect::Absent,
            if_version_match,
            if_match,
            content_type: old.as_ref().and_then(Metadata::content_type).map(str::to_owned),
            chunk: Some(BLOCK.max(upload.size().div_ceil(MAX_BLOCKS)) as usize),
            ..WriteOptions::default()
        };
        let written = match send(&self.operator, &path, options, upload).await {
            Err(error) if error.is_absent() && expect != Expect::Absent => Err(Errno::Stale.into()),
            written => written,
        }?;
        let version = if self.scheme == Scheme::Gcs { written.version() } else { written.etag() };
        let version = version.map(|version| version.trim_matches('"').to_owned());
        version.ok_or_else(|| Errno::Io.because("the store gave the new file no version"))
    }

    /// Where a change's bytes wait. Every attempt at it has the same place, so none is left behind.
    pub(super) fn temporary(&self, change: &Publication) -> Result<String> {
        let name = format!("{TEMPORARY}{:016x}", identity(&change.id, &change.key));
        self.file(&path::join(path::split(&change.key).0, &name))
    }

    pub(super) async fn put_by_rename(&self, upload: &Upload<'_>) -> Result<String> {
        let (path, temporary) = (self.file(&upload.change.key)?, self.temporary(upload.change)?);
        let renamed = self.write_and_rename(upload, &temporary, &path).await;
        if renamed.is_err() {
            self.tidy(upload.change).await;
        }
        renamed
    }

    async fn write_and_rename(
        &self,
        upload: &Upload<'_>,
        temporary: &str,
        path: &str,
    ) -> Result<String> {
        let gone =
            || Errno::Io.because("the file that was just written is not there, or not whole");
        let mut rewrites = 0;
        let (operator, written) = loop {
            let operator = self.write_plainly(upload, temporary).await?;
            let written = self.stat(temporary).await?.filter(|it| it.size == Some(upload.size()));
            let written = written.ok_or_else(gone)?;
            // Two contents of one size that are written in one second would have the same version.
            let is_ambiguous = written.version.as_ref().is_some_and(|it| self.is_coarse(it))
                && upload.current.is_some_and(|old| old.modified == written.modified);
            if !is_ambiguous || rewrites == REWRITES {
                break (operator, written);
            }
            rewrites += 1;
            tokio::time::sleep(PAUSE).await;
        };
        upload.confirm().await?;
        operator.rename(temporary, path).await.map_err(failure)?;
        // A rename may change an ETag. If someone else's file is there already, its version must not
        // become the base of the next change.
        let now = self.stat(path).await?.ok_or_else(gone)?;
        let is_ours = now.version == written.version || upload.is_at_source(&now).await?;
        if is_ours { now.version } else { written.version }.ok_or_else(gone)
    }

    /// Writes the bytes, and gives the operator that is to rename them.
    async fn write_plainly(&self, upload: &Upload<'_>, path: &str) -> Result<Operator> {
        if self.scheme != Scheme::WebDav {
            send(&self.operator, path, WriteOptions::default(), upload).await?;
            return Ok(self.operator.clone());
        }
        // OpenDAL would hold the whole file for its one `PUT`.
        let may_overwrite = upload.change.expect != Expect::Absent;
        let transport = Transport::for_upload(upload.chunks(), upload.size(), may_overwrite);
        let operator = transport.carry(self.operator.clone());
        operator.write(path, Buffer::new()).await.map_err(failure)?;
        Ok(operator)
    }

    pub(super) async fn delete_file(&self, key: &str, expect: &Expect) -> Result<()> {
        let (if_version_match, if_match) = self.conditions(expect);
        let options = DeleteOptions { if_version_match, if_match, ..DeleteOptions::default() };
        self.operator.delete_options(&self.file(key)?, options).await.map_err(failure)
    }
}
