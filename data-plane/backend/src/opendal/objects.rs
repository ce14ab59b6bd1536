//! Writing an object to GCS or Azure, with its attributes and the id of its change.

use std::sync::Arc;

use futures::TryStreamExt;
use mirage_types::{Errno, Metadata, Result};
use opendal::options::{DeleteOptions, WriteOptions};

use super::{failure::failure, gcs, protocol::Protocol, store::Store, transport::Purpose};
use crate::{
    Expect,
    adapter::{Description, Upload},
    metadata::attributes_for,
    source::changed,
};

/// A blob has at most 50,000 blocks, and each is held whole.
const BLOCK: u64 = 4 << 20;
const MAX_BLOCKS: u64 = 50_000;

fn change_id_name(store: &Store) -> &'static str {
    if store.protocol == Protocol::Azure { Metadata::AZURE_CHANGE_ID } else { Metadata::CHANGE_ID }
}

/// An expected version as GCS takes it, and as Azure does.
fn conditions(store: &Store, expect: &Expect) -> (Option<String>, Option<String>) {
    match (expect, store.protocol) {
        (Expect::Version(version), Protocol::Gcs) => (Some(version.clone()), None),
        (Expect::Version(version), Protocol::Azure) => (None, Some(format!("\"{version}\""))),
        _ => (None, None),
    }
}

pub(super) async fn describe(store: &Store, key: &str) -> Result<Option<Description>> {
    let seen = Arc::default();
    let operator = store.operator_for(Purpose::Describe(Arc::clone(&seen), store.loss));
    let stat = match operator.stat(&store.file(key)?).await.map_err(failure) {
        Err(error) if error.is_absent() => return Ok(None),
        found => store.to_stat(&found?),
    };
    let mut metadata = std::mem::take(&mut *seen.lock());
    let change_id = metadata.remove(change_id_name(store));
    Ok(Some(Description { version: stat.version, metadata, change_id }))
}

/// An object shows only once its upload is committed, which is when the condition is checked.
pub(super) async fn put(store: &Store, upload: &Upload<'_>) -> Result<String> {
    let change = upload.change;
    let current = upload.current.and_then(|stat| stat.version.clone());
    // With a condition OpenDAL makes a resumable upload to GCS, which expires if it is abandoned.
    let expect = match &change.expect {
        Expect::Anything => current.clone().map_or(Expect::Absent, Expect::Version),
        expect => expect.clone(),
    };
    let replaced = match current {
        Some(_) => Some(describe(store, &change.key).await?.ok_or_else(changed)?.metadata),
        None => None,
    };
    let mut attributes = attributes_for(change, upload.original().await?, replaced).await?;
    gcs::refuse_hidden_acl(&attributes)?;
    attributes.insert(change_id_name(store), &change.id);
    let user_metadata = attributes.with_prefix(Metadata::USER);
    let (if_version_match, if_match) = conditions(store, &expect);
    let options = WriteOptions {
        if_not_exists: expect == Expect::Absent,
        if_version_match,
        if_match,
        content_type: attributes.get(Metadata::CONTENT_TYPE).map(str::to_owned),
        cache_control: attributes.get(Metadata::CACHE_CONTROL).map(str::to_owned),
        user_metadata: Some(user_metadata.map(|(name, it)| (name.into(), it.into())).collect()),
        chunk: Some(BLOCK.max(upload.size().div_ceil(MAX_BLOCKS)) as usize),
        ..WriteOptions::default()
    };
    let operator = store.operator_for(Purpose::Write(attributes));
    let written = match send(&operator, &store.file(&change.key)?, options, upload).await {
        Err(error) if error.is_absent() && expect != Expect::Absent => return Err(changed()),
        written => written?,
    };
    let version = if store.protocol == Protocol::Gcs { written.version() } else { written.etag() };
    let version = version.map(|version| version.trim_matches('"').to_owned());
    version.ok_or_else(|| Errno::Io.because("the store gave the new file no version"))
}

async fn send(
    operator: &opendal::Operator,
    path: &str,
    options: WriteOptions,
    upload: &Upload<'_>,
) -> Result<opendal::Metadata> {
    let writer = operator.writer_options(path, options).await.map_err(failure)?;
    let mut guard = AbortOnDrop(Some(writer));
    let writer = guard.0.as_mut().ok_or(Errno::Io)?;
    let mut chunks = upload.chunks();
    while let Some(chunk) = chunks.try_next().await? {
        writer.write(chunk).await.map_err(failure)?;
    }
    upload.begin_commit();
    let written = writer.close().await.map_err(failure)?;
    guard.0 = None;
    Ok(written)
}

/// Ends an upload that has failed or been cancelled.
struct AbortOnDrop(Option<opendal::Writer>);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        if let Some(mut writer) = self.0.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let aborting = async move { writer.abort().await };
            runtime.spawn(tokio::time::timeout(crate::remote::REPLY_TIMEOUT, aborting));
        }
    }
}

pub(super) async fn delete(store: &Store, key: &str, expect: &Expect) -> Result<()> {
    let (if_version_match, if_match) = conditions(store, expect);
    let options = DeleteOptions { if_version_match, if_match, ..DeleteOptions::default() };
    store.operator.delete_options(&store.file(key)?, options).await.map_err(failure)
}
