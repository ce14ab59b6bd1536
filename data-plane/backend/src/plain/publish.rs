//! Publishing a batch, with a look at each key before it is changed.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use mirage_types::{Errno, Error, Result, Stat, path};
use tokio::{sync::Mutex, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Plain, Upload,
    cleanup::{Cleanup, Turn},
    patience::{persist, setback, within},
    upload::{Failure, SameContent},
};
use crate::{
    Action, Backend, Content, Expect, Found, Outcome, Publication,
    backoff::{Backoff, Setback},
    metadata::Originals,
    meter,
    remote::identity,
    source::check_key,
};

/// Each may hold a block of an upload, and a thread or a connection of the source.
const IN_FLIGHT: usize = 8;

/// Where a source has no conditions, the writers of one file in this process at least take turns.
static TURNS: [Mutex<()>; 256] = [const { Mutex::const_new(()) }; 256];

pub(super) fn publish(
    source: Plain,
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
    source: Plain,
    originals: Arc<Originals>,
    batch: Vec<Publication>,
) -> BoxStream<'static, (usize, Outcome)> {
    // A name is freed before it is taken, since a file and a directory may trade places.
    let (mut deletes, mut directories, mut writes) = (Vec::new(), Vec::new(), Vec::new());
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
            outage.get().cloned().map_or(Ok(()), Err)?;
            settle(&source, &originals, &change).await.inspect_err(|error| {
                if matches!(error.errno(), Errno::Unreachable | Errno::TimedOut) {
                    outage.get_or_init(|| error.clone());
                }
            })
        };
        // A task of its own, so that its clock does not run while the caller is busy with an outcome.
        let task = AbortOnDropHandle::new(tokio::spawn(meter::carry(settled)));
        async move {
            let settled = task.await.unwrap_or_else(|error| Err(Errno::Io.because(error)));
            (index, settled.unwrap_or_else(Outcome::Failed))
        }
    };
    let run =
        |changes: Vec<_>, width| stream::iter(changes).map(start.clone()).buffer_unordered(width);
    run(deletes, IN_FLIGHT).chain(run(directories, 1)).chain(run(writes, IN_FLIGHT)).boxed()
}

async fn settle(source: &Plain, originals: &Originals, change: &Publication) -> Result<Outcome> {
    let (key, files) = (change.key.as_str(), &source.files);
    check_key(key)?;
    let can = source.abilities().await?;
    match change.action {
        _ if !can.writes => return Err(Errno::ReadOnly.because("the source takes no writes")),
        Action::MakeDirectory if !key.is_empty() => {
            persist(source.timeout, || files.make_directory(key)).await?;
        }
        Action::RemoveDirectory if !key.is_empty() => {
            persist(source.timeout, || files.remove_directory(key)).await?;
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
            return change_file(source, originals, change, turn).await;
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

/// The file or link that a change would replace or remove.
async fn look(source: &Plain, change: &Publication) -> Result<Option<Stat>> {
    let is_delete = matches!(change.action, Action::Delete);
    match source.lookup(&change.key).await? {
        Found::At(stat) if !stat.is_dir() => Ok(Some(stat)),
        Found::At(_) if !is_delete => Err(Errno::IsADirectory.into()),
        Found::Blocked { .. } if !is_delete => Err(Errno::NotADirectory.into()),
        _ => Ok(None),
    }
}

async fn change_file(
    source: &Plain,
    originals: &Originals,
    change: &Publication,
    turn: Turn,
) -> Result<Outcome> {
    let Publication { key, action, expect, repeated, .. } = change;
    let mut cleanup = Cleanup::new(source, change, turn);
    // An upload that is still waiting never took the file's place.
    let mut may_have_arrived =
        *repeated && !persist(source.timeout, || source.files.tidy(change)).await?;
    let mut backoff = Backoff::default();
    loop {
        let current = look(source, change).await?;
        let theirs = current.as_ref().map(|stat| stat.version.clone().unwrap_or_default());
        let content: Option<Arc<dyn Content>> = match (action, &current) {
            (Action::Put(content), _) => Some(content.clone()),
            (Action::SetAttributes, None) => return Ok(Outcome::Conflict(None)),
            (Action::SetAttributes, Some(stat)) => {
                let same =
                    SameContent { source: source.clone(), key: key.clone(), stat: stat.clone() };
                Some(Arc::new(same))
            }
            (_, None) => return Ok(Outcome::Done(None)),
            (_, Some(_)) => None,
        };
        let upload = content
            .map(|content| Upload::new(source, originals, change, current.as_ref(), content));
        if !expect.allows(theirs.as_deref()) {
            let is_ours = match (&upload, &current) {
                (Some(upload), Some(stat)) if may_have_arrived => {
                    source.files.has_written(upload, stat).await?
                }
                _ => false,
            };
            return Ok(if is_ours { Outcome::Done(theirs) } else { Outcome::Conflict(theirs) });
        }
        let sets_attributes = matches!(action, Action::SetAttributes);
        if sets_attributes && change.metadata.is_empty() {
            return Ok(Outcome::Done(theirs));
        }
        let start = Instant::now();
        cleanup.attempt_begins();
        let failure = match attempt(source, key, expect, upload.as_ref()).await {
            Ok(version) => {
                cleanup.attempt_succeeded();
                return Ok(Outcome::Done(version));
            }
            Err(failure) => failure,
        };
        let (Failure::Content(error) | Failure::Source(error)) = &failure;
        // After a failed condition, the next look will most likely tell why.
        let is_refused = error.errno() == Errno::Stale;
        let retry = setback(error, start).or(is_refused.then_some(Setback::Hiccup));
        let has_begun_commit = upload.as_ref().is_some_and(Upload::has_begun_commit);
        let was_cut_off = upload.is_some() && !has_begun_commit && !is_refused;
        let was_waiting = cleanup.attempt_failed(was_cut_off).await;
        may_have_arrived |= has_begun_commit && !is_refused && !was_waiting;
        let error = match failure {
            Failure::Content(error) if !sets_attributes => return Err(error),
            Failure::Content(error) | Failure::Source(error) => error,
        };
        match retry {
            Some(setback) if backoff.wait(setback).await => {}
            _ if is_refused => {
                return Err(Errno::Io.because("the source refuses a condition that holds"));
            }
            _ => return Err(error),
        }
    }
}

/// Sends an upload, or else a delete.
async fn attempt(
    source: &Plain,
    key: &str,
    expect: &Expect,
    upload: Option<&Upload<'_>>,
) -> Result<Option<String>, Failure> {
    match upload {
        Some(upload) => upload.send().await.map(Some),
        None => {
            let deleted = within(source.timeout, source.files.delete(key, expect)).await;
            deleted.map(|()| None).map_err(Failure::Source)
        }
    }
}

/// Implements [`Backend::ignored_conditions`], by sending conditions that cannot hold with no look
/// before them. A source that is meant to have conditions and ignores one is in error.
pub(super) async fn ignored_conditions(source: &Plain, key: &str) -> Result<Vec<&'static str>> {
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
    within(source.timeout, source.files.delete(key, &Expect::Anything)).await?;
    refuses("a write over a file that is gone", wrong(), true).await?;
    Ok(Vec::new())
}
