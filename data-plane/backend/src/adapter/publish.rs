//! Publishing a batch, with a look at each key before it is changed.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use mirage_types::{Errno, Error, Result, path};
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Adapter, Upload,
    attempts::{with_retries, with_timeout},
    change::{Doubt, FileChange, attempt},
    upload::Failure,
};
use crate::{
    Action, Expect, Outcome, Publication, metadata::Originals, meter, remote::identity,
    source::check_key,
};

/// Each may hold a block of an upload, and a thread or a connection of the source.
const IN_FLIGHT: usize = 8;

/// Where a source has no conditions, the writers of one file in this process at least take turns.
static TURNS: [Mutex<()>; 256] = [const { Mutex::const_new(()) }; 256];

pub(super) fn publish(
    source: Adapter,
    batch: Vec<Publication>,
) -> BoxStream<'static, (usize, Outcome)> {
    let started = async move {
        let read = |key: String| {
            let source = source.clone();
            async move { source.attributes(&key).await }
        };
        let originals = Originals::read(Originals::at_risk(&batch), read).await;
        publish_in_order(source, Arc::new(originals), batch)
    };
    stream::once(started).flatten().boxed()
}

fn publish_in_order(
    source: Adapter,
    originals: Arc<Originals>,
    batch: Vec<Publication>,
) -> BoxStream<'static, (usize, Outcome)> {
    // A name is freed before it is taken, since a file and a directory may trade places.
    let mut deletes = Vec::new();
    let mut directories = Vec::new();
    let mut writes = Vec::new();
    for (index, change) in batch.into_iter().enumerate() {
        match change.action {
            Action::Delete => deletes.push((index, change)),
            _ if change.action.is_for_directory() => directories.push((index, change)),
            _ => writes.push((index, change)),
        }
    }
    // Once the source is out of reach, waiting for each of the rest to find that out is no use.
    let outage = Arc::new(OnceLock::<Error>::new());
    let start = move |(index, change): (usize, Publication)| {
        let source = source.clone();
        let originals = originals.clone();
        let outage = outage.clone();
        let settled = async move {
            let mut doubt = Doubt::about(&source, &change);
            if let Some(error) = outage.get() {
                return doubt.outcome_of(error.clone());
            }
            match settle(&source, &originals, &change, &mut doubt).await {
                Ok(outcome) => outcome,
                Err(error) => {
                    if matches!(error.errno(), Errno::Unreachable | Errno::TimedOut) {
                        outage.get_or_init(|| error.clone());
                    }
                    doubt.outcome_of(error)
                }
            }
        };
        // A task of its own, so that its clock does not run while the caller is busy with an outcome.
        let task = AbortOnDropHandle::new(tokio::spawn(meter::carry(settled)));
        async move {
            (index, task.await.unwrap_or_else(|error| Outcome::Failed(Errno::Io.because(error))))
        }
    };
    let run =
        |changes: Vec<_>, width| stream::iter(changes).map(start.clone()).buffer_unordered(width);
    run(deletes, IN_FLIGHT).chain(run(directories, 1)).chain(run(writes, IN_FLIGHT)).boxed()
}

async fn settle(
    source: &Adapter,
    originals: &Originals,
    change: &Publication,
    doubt: &mut Doubt,
) -> Result<Outcome> {
    let key = change.key.as_str();
    let files = &source.files;
    check_key(key)?;
    let can = source.abilities().await?;
    match change.action {
        _ if !can.writes => return Err(Errno::ReadOnly.because("the source takes no writes")),
        Action::MakeDirectory if !key.is_empty() => {
            with_retries(source.timeout, || files.make_directory(key)).await?;
        }
        Action::RemoveDirectory if !key.is_empty() => {
            with_retries(source.timeout, || files.remove_directory(key)).await?;
        }
        Action::MakeDirectory | Action::RemoveDirectory => {}
        _ if key.is_empty() => return Err(Errno::IsADirectory.into()),
        _ if !change.metadata.is_empty() && !can.metadata => {
            return Err(Errno::Unsupported.because("the source keeps no attributes"));
        }
        Action::SetAttributes if !can.metadata => return Err(Errno::Unsupported.into()),
        Action::Put(_) | Action::Delete | Action::SetAttributes => {
            let turn =
                TURNS.get(identity("", &path::join(&source.url, key)) as usize % TURNS.len());
            let turn = match turn.filter(|_| !can.conditions) {
                Some(turn) => Some(turn.lock().await),
                None => None,
            };
            return FileChange::new(source, originals, change, turn, doubt).make().await;
        }
        Action::Symlink(_) => {
            return Err(
                Errno::Unsupported.because("a symbolic link cannot be published to this source")
            );
        }
        _ => return Err(Errno::Unsupported.into()),
    }
    Ok(Outcome::Done(None))
}

/// Implements [`crate::Backend::ignored_conditions`], by sending conditions that cannot hold with no look
/// before them. A source that is meant to have conditions and ignores one is in error.
pub(super) async fn ignored_conditions(source: &Adapter, key: &str) -> Result<Vec<&'static str>> {
    if !source.abilities().await?.conditions {
        return Ok(vec!["conditions, so a version is only compared just before each change"]);
    }
    let originals = Originals::default();
    let refuses = async |what: &str, expect: Expect, is_put: bool| {
        let empty = Arc::new(Bytes::new());
        let change = Publication::new(key, Action::Put(empty.clone()), expect);
        let upload = is_put.then(|| Upload::new(source, &originals, &change, None, empty));
        match attempt(source, key, &change.expect, upload.as_ref()).await {
            Err(Failure::Source(error)) if error.errno() == Errno::Stale => Ok(()),
            Err(Failure::Source(error) | Failure::Content(error)) => Err(error),
            Ok(_) => Err(Errno::Io.because(format!("the source ignores the condition on {what}"))),
        }
    };
    let wrong = || Expect::Version("1".repeat(18));
    refuses("a write of a new file", Expect::Absent, true).await?;
    refuses("a write over a version", wrong(), true).await?;
    refuses("a delete", wrong(), false).await?;
    with_timeout(source.timeout, source.files.delete(key, &Expect::Anything)).await?;
    refuses("a write over a file that is gone", wrong(), true).await?;
    Ok(Vec::new())
}
