//! The data plane's streams as blocking sources and iterators.

use std::{collections::VecDeque, sync::Arc};

use futures::{FutureExt, StreamExt, TryStreamExt, stream::BoxStream};
use mirage_runtime::{Errno, Opened, ReadMany, Result, Slot, Source, Walk, WalkItem, adopt};
use mirage_sdk::{Chunks, Part, Stat, Workspace};
use mirage_types::Needles;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{knowledge::Knowledge, wait};

/// How much of a file that its reader has left is passed over. Beyond that, the files after it are
/// asked for anew, since it may be a table with no end in sight.
const MOST_SKIPPED: usize = 4 << 20;

/// Parts that have arrived are taken together, up to this many bytes: each wait has a cost of its own.
const GATHERED: usize = 64 << 10;

type Stream<T> = BoxStream<'static, mirage_types::Result<T>>;

pub(super) fn source(runtime: Handle, mut chunks: Chunks, slot: Option<Slot>) -> Box<dyn Source> {
    Box::new(move || {
        let _open = &slot;
        Ok(wait(&runtime, chunks.try_next())??.map(adopt))
    })
}

pub(super) fn walk(knowledge: Arc<Knowledge>, batches: Stream<Vec<WalkItem>>) -> Walk {
    let mut batches = Some(batches);
    let mut batch = Vec::new().into_iter();
    Box::new(std::iter::from_fn(move || {
        while batch.len() == 0 {
            let next = knowledge.read(batches.as_mut()?.try_next());
            match next.and_then(|items| Ok(items?)) {
                Ok(items) => batch = items?.into_iter(),
                Err(error) => {
                    batches = None;
                    return Some(Err(error));
                }
            }
        }
        batch.next().map(Ok)
    }))
}

/// The parts of many files, which their sources take turns at.
struct Parts {
    knowledge: Arc<Knowledge>,
    stream: Stream<Part>,
    arrived: VecDeque<mirage_types::Result<Part>>,
    /// The file whose end has not come yet.
    current: Option<usize>,
    /// Why the call failed. Every file that is left fails so.
    failure: Option<mirage_runtime::Error>,
}

impl Parts {
    async fn gather(stream: &mut Stream<Part>, arrived: &mut VecDeque<mirage_types::Result<Part>>) {
        let mut next = stream.next().await;
        let mut size = 0;
        while let Some(part) = next {
            size += size_of::<Part>() + if let Ok(Part::Data(it)) = &part { it.len() } else { 0 };
            arrived.push_back(part);
            next = (size < GATHERED).then(|| stream.next().now_or_never()).flatten().flatten();
        }
    }

    fn next(&mut self) -> Result<Part> {
        if let Some(error) = &self.failure {
            return Err(error.clone());
        }
        let mut waited = Ok(());
        if self.arrived.is_empty() {
            waited = self.knowledge.read(Self::gather(&mut self.stream, &mut self.arrived));
        }
        let part = waited.and_then(|()| Ok(self.arrived.pop_front().ok_or(Errno::Io)??));
        if matches!(part, Ok(Part::End(_))) {
            self.current = None;
        }
        part.inspect_err(|error| self.failure = Some(error.clone()))
    }
}

/// The files of `stream`, which is the reply to a request for `files`.
pub(super) fn many(
    knowledge: Arc<Knowledge>,
    stream: Stream<Part>,
    workspace: Workspace,
    files: Vec<(String, Option<Stat>)>,
    needles: Needles,
) -> ReadMany {
    let count = files.len();
    let runtime = knowledge.runtime.clone();
    let ask_from = move |first: usize| -> Result<Stream<Part>> {
        Ok(wait(&runtime, workspace.read_containing(files[first..].to_vec(), needles.clone()))??)
    };
    let shared = Arc::new(Mutex::new(Parts {
        knowledge,
        stream,
        arrived: VecDeque::new(),
        current: None,
        failure: None,
    }));
    Box::new((0..count).map(move |index| {
        let mut parts = shared.lock();
        let mut skipped = 0;
        while parts.current.is_some() {
            if skipped > MOST_SKIPPED {
                parts.stream = ask_from(index)?;
                parts.current = None;
                parts.arrived.clear();
            } else if let Part::Data(bytes) = parts.next()? {
                skipped += bytes.len();
            }
        }
        let stat = match parts.next()? {
            Part::Start(stat) => stat,
            Part::End(Err(error)) => return Err(error.into()),
            _ => return Err(Errno::Io.into()),
        };
        parts.current = Some(index);
        let shared = shared.clone();
        let source = move || {
            let mut parts = shared.lock();
            match (parts.current == Some(index)).then(|| parts.next()).transpose()? {
                Some(Part::Data(bytes)) => Ok(Some(adopt(bytes))),
                Some(Part::End(Err(error))) => Err(error.into()),
                _ => Ok(None),
            }
        };
        Ok(Opened { stat, source: Box::new(source) })
    }))
}
