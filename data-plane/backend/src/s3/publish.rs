//! Publishing a batch to a bucket, many changes at a time.

use std::{mem::discriminant, sync::Arc};

use async_stream::stream;
use aws_sdk_s3::Client;
use futures::{FutureExt, stream::BoxStream};
use mirage_types::{Errno, Metadata, Result};
use tokio::task::JoinSet;

use super::{
    attributes::{self, Headers},
    bucket::Bucket,
    write::Write,
};
use crate::{
    Action, Outcome, Publication, metadata::Originals, remote::REPLY_TIMEOUT, source::check_key,
};

/// A small object costs a round trip and little else, so speed comes from overlapping them.
const IN_FLIGHT: usize = 64;

pub(super) fn publish(
    bucket: Arc<Bucket>,
    batch: Vec<Publication>,
) -> BoxStream<'static, (usize, Outcome)> {
    let at_risk = Originals::at_risk(&batch);
    let (directories, files): (Vec<_>, Vec<_>) =
        batch.into_iter().enumerate().partition(|(_, change)| change.action.is_for_directory());
    // Markers do not depend on each other, so only making and removing must keep their order.
    let runs = directories.chunk_by(|a, b| discriminant(&a.1.action) == discriminant(&b.1.action));
    let phases: Vec<_> = [files].into_iter().chain(runs.map(<[_]>::to_vec)).collect();
    Box::pin(stream! {
        let read = |key: String| {
            let bucket = bucket.clone();
            async move { attributes::find(&bucket, &key).await }
        };
        let originals = Arc::new(Originals::read(at_risk, read).await);
        // Once the store is out of reach, waiting for each of the rest to find that out is no use.
        let mut outage = None;
        for phase in phases {
            let mut waiting = phase.into_iter();
            let mut running = JoinSet::new();
            loop {
                while running.len() < IN_FLIGHT && let Some((index, change)) = waiting.next() {
                    if let Some(error) = outage.clone() {
                        yield (index, Outcome::Failed(error));
                        continue;
                    }
                    let settled = settle(bucket.clone(), originals.clone(), change);
                    let settled = std::panic::AssertUnwindSafe(crate::meter::carry(settled));
                    running.spawn(settled.catch_unwind().map(move |outcome| {
                        (index, outcome.unwrap_or(Err(Errno::Io.into())))
                    }));
                }
                // A task fails to join only as the runtime shuts down.
                let Some(Ok((index, outcome))) = running.join_next().await else { break };
                if let Err(error) = &outcome
                    && matches!(error.errno(), Errno::Unreachable | Errno::TimedOut)
                {
                    outage = Some(error.clone());
                }
                yield (index, outcome.unwrap_or_else(Outcome::Failed));
            }
        }
    })
}

async fn settle(
    bucket: Arc<Bucket>,
    originals: Arc<Originals>,
    change: Publication,
) -> Result<Outcome> {
    check_key(&change.key)?;
    let name = &bucket.name;
    let marker = bucket.below(&change.key);
    match change.action {
        _ if change.key.is_empty() && change.action.is_for_directory() => {}
        _ if change.key.is_empty() => return Err(Errno::IsADirectory.into()),
        Action::MakeDirectory => {
            let headers = Headers::new(bucket.options.encrypted(&Metadata::default()))?;
            let request = |s3: Client| {
                let put = s3.put_object().bucket(name).key(&marker);
                let put = put.set_content_md5(bucket.digest(b"", false));
                put.customize().map_request(headers.adder()).send()
            };
            bucket.persist(REPLY_TIMEOUT, request).await?;
        }
        Action::RemoveDirectory => {
            let request = |s3: Client| s3.delete_object().bucket(name).key(&marker).send();
            bucket.persist(REPLY_TIMEOUT, request).await?;
        }
        _ => return Write::new(&bucket, &originals, &change).settle().await,
    }
    Ok(Outcome::Done(None))
}
