//! Reading many whole files, in order.
//!
//! Paths are resolved a group at a time, one group ahead. A group's staged files take one query. A source
//! that can read a group's small files in one go does, and the others are opened side by side.

use std::collections::VecDeque;

use async_stream::stream;
use futures::{
    FutureExt, StreamExt,
    future::{self, BoxFuture},
    stream::{self, BoxStream},
};
use mirage_backend::Sieve;
use mirage_proto::MAX_CHUNK;
use mirage_types::{Errno, Range, Result};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{
    Operation, Workspace,
    facts::{Facts, gather},
    read::{self, Opened, Plan, Wanted},
};
use crate::store::Piece;

/// How many paths are resolved in one operation.
const GROUP: usize = 64;

/// How many files are opened ahead, and how many of their first bytes may wait.
const AHEAD: usize = 64;
const AHEAD_BYTES: u64 = 16 << 20;

enum Next {
    Read(Opened),
    Planned(Result<Plan>, Wanted),
}

impl Next {
    /// The most that it holds once it is open.
    fn weight(&self) -> u64 {
        match self {
            Self::Read(Opened { stat, .. })
            | Self::Planned(Ok(Plan::Staged(stat, ..) | Plan::Source { stat, .. }), _) => {
                stat.size.unwrap_or(u64::MAX).min(MAX_CHUNK as u64)
            }
            Self::Planned(Err(_), _) => 0,
        }
    }

    fn source_path(&self) -> Option<&str> {
        if let Self::Planned(Ok(Plan::Source { path, .. }), _) = self { Some(path) } else { None }
    }
}

/// Opens whole files, several at a time, and gives them in order. One that the sieve does not keep may
/// have no bytes.
pub(crate) fn read_many(
    workspace: Workspace,
    files: Vec<Wanted>,
    sieve: Sieve,
) -> BoxStream<'static, Result<Opened>> {
    Box::pin(stream! {
        let groups = stream::iter(files).chunks(GROUP).map(|group| plan_group(&workspace, group, &sieve));
        let mut planned = std::pin::pin!(groups.buffered(2).flat_map(stream::iter).fuse());
        let mut opening = VecDeque::new();
        let mut held = 0;
        loop {
            while opening.len() < AHEAD && held < AHEAD_BYTES && let Some(next) = planned.next().await {
                held += next.weight();
                opening.push_back((next.weight(), start_opening(&workspace, next, &sieve)));
            }
            let Some((weight, first)) = opening.pop_front() else { break };
            let mut batch = vec![first.await];
            held -= weight;
            while let Some((weight, next)) = opening.front_mut() && let Some(opened) = next.now_or_never() {
                held -= *weight;
                batch.push(opened);
                opening.pop_front();
            }
            let noted = read::note_reads(&workspace, batch.iter().flatten());
            for opened in batch {
                yield noted.clone().and(opened);
            }
        }
    })
}

fn start_opening(
    workspace: &Workspace,
    next: Next,
    sieve: &Sieve,
) -> BoxFuture<'static, Result<Opened>> {
    let (plan, wanted) = match next {
        Next::Read(opened) => return future::ok(opened).boxed(),
        Next::Planned(plan, wanted) => (plan, wanted),
    };
    let workspace = workspace.clone();
    let sieve = sieve.clone();
    let open = async move {
        if let Ok(plan) = &plan
            && let Some(narrowed) = read::search(&workspace, plan, sieve.row_needles()).await?
        {
            return Ok(narrowed);
        }
        read::open_or_retry(&workspace, plan, &wanted, Range::ALL).await
    };
    let task = AbortOnDropHandle::new(tokio::spawn(Box::pin(open).in_current_span()));
    task.map(|joined| joined.map_err(|error| Errno::Io.because(error))?).boxed()
}

async fn plan_group(workspace: &Workspace, files: Vec<Wanted>, sieve: &Sieve) -> Vec<Next> {
    let mut facts = Facts::default();
    for wanted in &files {
        read::guess(workspace, wanted, &mut facts);
    }
    let plan_all = |op: &mut Operation<'_>| gather(&files, |wanted| read::plan(op, &wanted.target));
    let plans = match workspace.read_knowing(facts, plan_all).await {
        Ok(plans) => plans,
        Err(error) => files.iter().map(|_| Err(error.clone())).collect(),
    };
    let mut group: Vec<_> =
        plans.into_iter().zip(files).map(|(plan, wanted)| Next::Planned(plan, wanted)).collect();
    fetch_staged(workspace, &mut group);
    let prefix_of =
        |next: &Next| workspace.mounts().find(next.source_path()?).map(|mount| &mount.prefix);
    for run in group.chunk_by_mut(|a, b| prefix_of(a) == prefix_of(b)) {
        read_at_once(workspace, run, sieve).await;
    }
    group
}

/// Fetches the pieces of a group's staged files. One for which that fails is left to be read on its own.
fn fetch_staged(workspace: &Workspace, group: &mut [Next]) {
    let mut staged: Vec<_> = group
        .iter_mut()
        .filter(|it| matches!(it, Next::Planned(Ok(Plan::Staged(..)), _)))
        .collect();
    let mut wanted = Vec::new();
    for next in &staged {
        if let Next::Planned(Ok(Plan::Staged(_, content, _)), _) = next {
            wanted.push((*content, 0..content.size));
        }
    }
    if wanted.is_empty() {
        return;
    }
    for (next, pieces) in
        staged.iter_mut().zip(workspace.store().pieces(&wanted).unwrap_or_default())
    {
        let (Next::Planned(Ok(Plan::Staged(stat, _, slot)), _), Ok(pieces)) = (&mut **next, pieces)
        else {
            continue;
        };
        let at_hand = if let [only] = &pieces[..] { Piece::bytes(only) } else { None };
        match at_hand {
            Some(first) => {
                **next = Next::Read(Opened {
                    stat: stat.clone(),
                    first,
                    rest: stream::empty().boxed(),
                    news: None,
                })
            }
            None => *slot = Some(pieces),
        }
    }
}

/// Reads those of one mount's files that its source gives in one go. A remote one is only told of them.
async fn read_at_once(workspace: &Workspace, run: &mut [Next], sieve: &Sieve) {
    let mount = run.first().and_then(|first| workspace.mounts().find(first.source_path()?));
    let Some(mount) = mount else { return };
    let keys = run.iter().filter_map(Next::source_path).map(|path| mount.key(path).to_owned());
    if mount.can.remote {
        return workspace.sources.expect_reads(mount, keys.collect()).await;
    }
    let files = workspace.sources.read_small(mount, keys.collect(), sieve.clone()).await;
    for (next, file) in run.iter_mut().zip(files) {
        if let (Next::Planned(Ok(Plan::Source { path, noted_at, .. }), _), Some((stat, first))) =
            (&mut *next, file)
        {
            let news = noted_at.map(|epoch| (std::mem::take(path), epoch));
            *next = Next::Read(Opened { stat, first, rest: stream::empty().boxed(), news });
        }
    }
}
