//! Writing or deleting one file: a look at its key, an attempt, and both again after a failure
//! that may pass.
//!
//! Some sources can tell our write from another's only by its bytes. So bytes are compared only if
//! an attempt may have arrived, and a failure says when none can have.

use std::sync::Arc;

use mirage_retry::{Backoff, Retry};
use mirage_types::{Errno, Error, Result, Stat};
use tokio::time::Instant;

use super::{
    Adapter, Upload,
    attempts::{retry_cause, with_retries, with_timeout},
    cleanup::{Cleanup, Turn},
    upload::{Failure, SameContent},
};
use crate::{Action, Backend, Content, Expect, Found, Outcome, Publication, metadata::Originals};

/// What is known of all the attempts at a change, those of earlier syncs included.
pub(super) struct Doubt {
    may_have_arrived: bool,
}

impl Doubt {
    pub(super) fn about(source: &Adapter, change: &Publication) -> Self {
        Self { may_have_arrived: change.repeated && source.refuted.get(&change.id).is_none() }
    }

    pub(super) fn outcome_of(&self, error: Error) -> Outcome {
        if self.may_have_arrived { Outcome::Failed(error) } else { Outcome::NotMade(error) }
    }
}

pub(super) struct FileChange<'a> {
    source: &'a Adapter,
    originals: &'a Originals,
    change: &'a Publication,
    doubt: &'a mut Doubt,
    cleanup: Cleanup<'a>,
    backoff: Backoff,
}

impl<'a> FileChange<'a> {
    pub(super) fn new(
        source: &'a Adapter,
        originals: &'a Originals,
        change: &'a Publication,
        turn: Turn,
        doubt: &'a mut Doubt,
    ) -> Self {
        let cleanup = Cleanup::new(source, change, turn);
        Self { source, originals, change, doubt, cleanup, backoff: Backoff::default() }
    }

    pub(super) async fn make(mut self) -> Result<Outcome> {
        let Self { source, originals, change, .. } = self;
        // An upload that is still waiting never took the file's place.
        if change.repeated && with_retries(source.timeout, || source.files.tidy(change)).await? {
            self.doubt.may_have_arrived = false;
            source.refuted.insert(change.id.clone(), ());
        }
        loop {
            let current = self.look().await?;
            let current = current.as_ref();
            let content = self.content(current);
            let upload = content.map(|it| Upload::new(source, originals, change, current, it));
            if let Some(outcome) = self.verdict(current, upload.as_ref()).await? {
                return Ok(outcome);
            }
            let start = Instant::now();
            source.refuted.remove(&change.id);
            self.cleanup.attempt_begins();
            match attempt(source, &change.key, &change.expect, upload.as_ref()).await {
                Ok(version) => {
                    self.cleanup.attempt_succeeded();
                    return Ok(Outcome::Done(version));
                }
                Err(failure) => {
                    self.clear_away(&failure, upload.as_ref()).await;
                    self.wait_to_retry(failure, start).await?;
                }
            }
        }
    }

    fn sets_attributes(&self) -> bool {
        matches!(self.change.action, Action::SetAttributes)
    }

    /// The file or link that the change would replace or remove.
    async fn look(&self) -> Result<Option<Stat>> {
        let is_delete = matches!(self.change.action, Action::Delete);
        match self.source.lookup(&self.change.key).await? {
            Found::At(stat) if !stat.is_dir() => Ok(Some(stat)),
            Found::At(_) if !is_delete => Err(Errno::IsADirectory.into()),
            Found::Blocked { .. } if !is_delete => Err(Errno::NotADirectory.into()),
            _ => Ok(None),
        }
    }

    /// The bytes to write, if there are any.
    fn content(&self, current: Option<&Stat>) -> Option<Arc<dyn Content>> {
        match &self.change.action {
            Action::Put(content) => Some(content.clone()),
            Action::SetAttributes => Some(Arc::new(SameContent {
                source: self.source.clone(),
                key: self.change.key.clone(),
                stat: current?.clone(),
            })),
            _ => None,
        }
    }

    /// The outcome, if what the source holds settles it without an attempt.
    async fn verdict(
        &self,
        current: Option<&Stat>,
        upload: Option<&Upload<'_>>,
    ) -> Result<Option<Outcome>> {
        match (&self.change.action, current) {
            (Action::Delete, None) => return Ok(Some(Outcome::Done(None))),
            (Action::SetAttributes, None) => return Ok(Some(Outcome::Conflict(None))),
            _ => {}
        }
        let theirs = current.map(|stat| stat.version.clone().unwrap_or_default());
        if self.change.expect.allows(theirs.as_deref()) {
            let changes_nothing = self.sets_attributes() && self.change.metadata.is_empty();
            return Ok(changes_nothing.then_some(Outcome::Done(theirs)));
        }
        if self.doubt.may_have_arrived
            && let (Some(upload), Some(stat)) = (upload, current)
            && self.source.files.has_written(upload, stat).await?
        {
            return Ok(Some(Outcome::Done(theirs)));
        }
        Ok(Some(Outcome::Conflict(theirs)))
    }

    /// Removes what a failed attempt has left, and notes whether it may have arrived all the same.
    async fn clear_away(&mut self, failure: &Failure, upload: Option<&Upload<'_>>) {
        let is_refused = is_refusal(failure);
        // A delete is nothing but its commit.
        let has_begun_commit = upload.is_none_or(Upload::has_begun_commit);
        let was_cut_off = !has_begun_commit && !is_refused;
        let was_waiting = self.cleanup.attempt_failed(was_cut_off).await;
        self.doubt.may_have_arrived |= has_begun_commit && !is_refused && !was_waiting;
    }

    /// Fails if the attempt that began at `start` is not worth another.
    async fn wait_to_retry(&mut self, failure: Failure, start: Instant) -> Result<()> {
        let is_refused = is_refusal(&failure);
        let error = match failure {
            Failure::Content(error) if !self.sets_attributes() => return Err(error),
            Failure::Content(error) | Failure::Source(error) => error,
        };
        // After a failed condition, the next look will most likely tell why.
        match retry_cause(&error, start).or(is_refused.then_some(Retry::Transient)) {
            Some(retry) if self.backoff.wait(retry).await => Ok(()),
            _ if is_refused => Err(Errno::Io.because("the source refuses a condition that holds")),
            _ => Err(error),
        }
    }
}

/// Whether a condition did not hold.
fn is_refusal(failure: &Failure) -> bool {
    let (Failure::Content(error) | Failure::Source(error)) = failure;
    error.errno() == Errno::Stale
}

/// Sends an upload, or else a delete.
pub(super) async fn attempt(
    source: &Adapter,
    key: &str,
    expect: &Expect,
    upload: Option<&Upload<'_>>,
) -> Result<Option<String>, Failure> {
    match upload {
        Some(upload) => upload.send().await.map(Some),
        None => {
            let deleted = with_timeout(source.timeout, source.files.delete(key, expect)).await;
            deleted.map(|()| None).map_err(Failure::Source)
        }
    }
}
