//! Publishing a batch to a directory.
//!
//! Changes run side by side, since each mostly waits for its `fsync`. They are reported a group at a
//! time, once the directories that the group touched are flushed, each of them once.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use async_stream::stream;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use mirage_types::{Result, path};
use tokio_util::sync::CancellationToken;

use super::{
    attributes::Inheritance,
    change::apply,
    root::{LIST, Root, os, unblock},
};
use crate::{Action, Outcome, Publication};

const IN_FLIGHT: usize = 16;

/// Large enough that flushing directories costs little, and small enough to show progress.
const GROUP: usize = 1024;

/// When a change runs. What is in the way of a new file or directory goes first.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Delete,
    ClearWay,
    Write,
    Directories,
}

pub(super) fn publish(root: Root, batch: Vec<Publication>) -> BoxStream<'static, (usize, Outcome)> {
    Box::pin(stream! {
        let cancel = CancellationToken::new();
        let _on_drop = cancel.clone().drop_guard();
        let phases = phases(&batch);
        let origins = batch.iter().filter_map(|change| change.known.origin.clone()).collect();
        let inheritance = Arc::new(Inheritance::read(origins).await);
        let steps = [
            (Phase::Delete, IN_FLIGHT),
            (Phase::ClearWay, 1),
            (Phase::Write, IN_FLIGHT),
            (Phase::Directories, 1),
        ];
        for (phase, width) in steps {
            let indices: Vec<_> = (0..batch.len()).filter(|&index| phases[index] == phase).collect();
            for group in indices.chunks(GROUP) {
                let group = group.iter().map(|&index| (index, batch[index].clone())).collect();
                for settled in run(&root, &inheritance, group, width, &cancel).await {
                    yield settled;
                }
            }
        }
    })
}

fn phases(batch: &[Publication]) -> Vec<Phase> {
    let written: HashSet<&str> = batch
        .iter()
        .filter(|change| matches!(change.action, Action::Put(_) | Action::Symlink(_)))
        .map(|change| change.key.as_str())
        .collect();
    let phase = |change: &Publication| match change.action {
        Action::Delete => Phase::Delete,
        Action::RemoveDirectory if ancestors(&change.key).any(|key| written.contains(key)) => {
            Phase::ClearWay
        }
        Action::RemoveDirectory | Action::MakeDirectory => Phase::Directories,
        _ => Phase::Write,
    };
    batch.iter().map(phase).collect()
}

/// The key, and each directory above it, down to the root.
fn ancestors(key: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(key), |key| {
        Some(key.rsplit_once('/').map_or("", |(above, _)| above)).filter(|_| !key.is_empty())
    })
}

/// The keys whose entries a change alters, as far as that must outlast a loss of power.
fn keys_of(change: &Publication) -> Vec<&str> {
    match &change.action {
        Action::Rename { from, .. } => vec![&change.key, from],
        Action::Forget => Vec::new(),
        _ => vec![&change.key],
    }
}

async fn run(
    root: &Root,
    inheritance: &Arc<Inheritance>,
    group: Vec<(usize, Publication)>,
    width: usize,
    cancel: &CancellationToken,
) -> Vec<(usize, Outcome)> {
    // Any directory above a change may be new, if only from an attempt that was cut off.
    let touched: BTreeSet<String> = group
        .iter()
        .flat_map(|(_, change)| keys_of(change))
        .flat_map(|key| ancestors(path::split(key).0))
        .map(str::to_owned)
        .collect();
    let mut settled: Vec<_> = stream::iter(group)
        .map(|(index, change)| {
            let root = root.clone();
            let inheritance = inheritance.clone();
            let cancel = cancel.clone();
            let outcome = unblock(move || apply(&root, &change, &inheritance, &cancel));
            async move { (index, outcome.await.unwrap_or_else(Outcome::Failed)) }
        })
        .buffer_unordered(width)
        .collect()
        .await;
    let root = root.clone();
    if let Err(error) = unblock(move || touched.iter().try_for_each(|key| flush(&root, key))).await
    {
        for (_, outcome) in &mut settled {
            if matches!(outcome, Outcome::Done(_)) {
                *outcome = Outcome::Failed(error.clone());
            }
        }
    }
    settled
}

fn flush(root: &Root, key: &str) -> Result<()> {
    // One that does not open is gone, or took no change: a change opens its directory the same way.
    let Ok(directory) = root.open(key, LIST) else { return Ok(()) };
    match rustix::fs::fsync(directory) {
        // Some filesystems cannot flush a directory.
        Ok(()) | Err(rustix::io::Errno::INVAL) => Ok(()),
        Err(errno) => Err(os(errno)),
    }
}
