//! Reading many whole files, in order.
//!
//! Paths are resolved a group at a time, one group ahead. A source that can read a group's small
//! files in one go does, and the others are opened side by side.

use std::collections::VecDeque;

use async_stream::stream;
use futures::{
    FutureExt, StreamExt,
    future::{self, BoxFuture},
    stream::{self, BoxStream},
};
use mirage_backend::{Sieve, meter};
use mirage_proto::MAX_CHUNK;
use mirage_types::{Errno, Range, Result};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Opened, Step, Wanted, Workspace,
    facts::{Facts, gather},
    read::Plan,
};
use crate::store::Transaction;

/// How many paths are resolved in one transaction.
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
        let (Self::Read(Opened { stat, .. })
        | Self::Planned(Ok(Plan::Staged(stat, ..) | Plan::Source(_, stat, _)), _)) = self
        else {
            return 0;
        };
        stat.size.unwrap_or(u64::MAX).min(MAX_CHUNK as u64)
    }
}

impl Workspace {
    /// Opens whole files, several at a time, and gives them in order. One that the sieve does not keep
    /// may have no bytes.
    pub(crate) fn read_many(
        &self,
        files: Vec<Wanted>,
        sieve: Sieve,
    ) -> BoxStream<'static, Result<Opened>> {
        let workspace = self.clone();
        Box::pin(stream! {
            let groups = stream::iter(files).chunks(GROUP).map(|group| workspace.plan_group(group, &sieve)).buffered(2);
            let mut planned = std::pin::pin!(groups.flat_map(stream::iter).fuse());
            let (mut opening, mut held) = (VecDeque::new(), 0);
            loop {
                while opening.len() < AHEAD && held < AHEAD_BYTES && let Some(next) = planned.next().await {
                    held += next.weight();
                    opening.push_back((next.weight(), workspace.start_opening(next)));
                }
                let Some((weight, first)) = opening.pop_front() else { break };
                let mut batch = vec![first.await];
                held -= weight;
                while let Some((weight, next)) = opening.front_mut() && let Some(opened) = next.now_or_never() {
                    held -= *weight;
                    batch.push(opened);
                    opening.pop_front();
                }
                let noted = workspace.note_reads(batch.iter().flatten());
                for opened in batch {
                    yield noted.clone().and(opened);
                }
            }
        })
    }

    fn start_opening(&self, next: Next) -> BoxFuture<'static, Result<Opened>> {
        let (workspace, plan, wanted) = match next {
            Next::Read(opened) => return future::ok(opened).boxed(),
            Next::Planned(plan, wanted) => (self.clone(), plan, wanted),
        };
        let open = async move { workspace.open_or_retry(plan, &wanted.target, Range::ALL).await };
        let task = AbortOnDropHandle::new(tokio::spawn(meter::carry(Box::pin(open))));
        task.map(|joined| joined.map_err(|error| Errno::Io.because(error))?).boxed()
    }

    async fn plan_group(&self, group: Vec<Wanted>, sieve: &Sieve) -> Vec<Next> {
        let mut facts = Facts::brief();
        group.iter().for_each(|wanted| self.guess(wanted, &mut facts));
        let plan_all =
            |step: &mut Step<'_>| gather(&group, |wanted| step.plan(&wanted.target, Range::ALL));
        let plans = match self.run(Transaction::Read, facts, plan_all).await {
            Ok(plans) => plans,
            Err(error) => group.iter().map(|_| Err(error.clone())).collect(),
        };
        let mut group: Vec<_> = plans
            .into_iter()
            .zip(group)
            .map(|(plan, wanted)| Next::Planned(plan, wanted))
            .collect();
        let mount_of = |next: &Next| self.table.mount(source_path(next)?).map(|it| &it.prefix);
        for run in group.chunk_by_mut(|a, b| mount_of(a) == mount_of(b)) {
            self.read_at_once(run, sieve).await;
        }
        group
    }

    /// Reads those of one mount's files that its source gives in one go.
    async fn read_at_once(&self, run: &mut [Next], sieve: &Sieve) {
        let mount = run.first().and_then(|first| self.table.mount(source_path(first)?));
        let Some(mount) = mount.filter(|mount| !mount.can.remote) else { return };
        let keys = run.iter().filter_map(source_path).map(|path| mount.key(path).to_owned());
        let files = mount.backend.read_small(keys.collect(), sieve.clone()).await;
        for (next, file) in run.iter_mut().zip(files) {
            if let (Next::Planned(Ok(Plan::Source(path, _, epoch)), _), Some((stat, first))) =
                (&mut *next, file)
            {
                let noted_as = self.table.published(path).map(|_| (std::mem::take(path), *epoch));
                *next = Next::Read(Opened { stat, first, rest: stream::empty().boxed(), noted_as });
            }
        }
    }
}

fn source_path(next: &Next) -> Option<&str> {
    if let Next::Planned(Ok(Plan::Source(path, ..)), _) = next { Some(path) } else { None }
}
