//! One watcher's stream.

use std::{fmt, time::Duration};

use async_stream::try_stream;
use futures::Stream;
use mirage_types::{Errno, Error, Result, WatchEvent, Watched};
use tokio::time::Instant;

use super::polling::poll_if_due;
use crate::{
    files::{Flow, Operation, Workspace, changes::Scope, facts::gather, states},
    store::{Revision, WATCH_MEMORY, micros, now},
};

/// How often it looks at the workspace's head.
const PAUSE: Duration = Duration::from_millis(100);

/// With no change for this long, it still sends a fresh cursor.
const HEARTBEAT: Duration = Duration::from_secs(60);

const EVENTS_IN_MESSAGE: usize = 500;

#[derive(Clone, Copy)]
struct Cursor {
    head: Revision,
    time: i64,
}

impl Cursor {
    fn parse(text: &str) -> Result<Self> {
        let parts = text
            .split_once('-')
            .and_then(|(head, time)| Some((head.parse().ok()?, time.parse().ok()?)));
        let (head, time) =
            parts.ok_or_else(|| Errno::Invalid.because("that is no cursor of a watch"))?;
        Ok(Self { head: Revision(head), time })
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.head.0, self.time)
    }
}

/// What has happened in a scope since a head, and the head that this is good for.
fn news(op: &Operation<'_>, scope: &Scope, since: Revision) -> Flow<(Watched, Revision)> {
    let head = op.tx.seen();
    let mut news = Watched::default();
    if since > head {
        return Err(Errno::Invalid.because("that cursor is not of this workspace").into());
    }
    if since == head {
        return Ok((news, head));
    }
    for top in scope.tops() {
        news.events.extend(op.tx.source_changes_after(top, since)?);
    }
    let mut paths = states::paths_of(&op.overlay, op.overlay.keys_staged_after(since)?)?;
    paths.retain(|path| scope.covers(path));
    let files = gather(&paths, |path| states::current(op, &op.overlay, path))?;
    for (path, file) in paths.into_iter().zip(files) {
        news.events.push(WatchEvent { path, deleted: matches!(file, Ok(None)), in_source: false });
    }
    news.missed = op.overlay.has_vanished_after(since)?;
    Ok((news, head))
}

/// A source that fails for a while is polled again. Its changes then come late, but they come.
async fn poll_patiently(workspace: &Workspace, top: &str) -> Result<()> {
    match poll_if_due(workspace, top).await {
        Err(error)
            if matches!(
                error.errno(),
                Errno::Unreachable | Errno::TimedOut | Errno::Again | Errno::Io
            ) =>
        {
            tracing::warn!(workspace = %workspace.id(), %error, "a watched source was not polled");
            Ok(())
        }
        polled => polled.map(drop),
    }
}

/// If the mounts have changed, the caller must come again with its cursor, as after a lost connection.
fn ask_to_come_again(error: Error) -> Error {
    if error.errno() == Errno::Again { Errno::Unreachable.because(error) } else { error }
}

/// The changes at or below a path, for as long as the caller's credential works.
pub(crate) async fn watch(
    workspace: Workspace,
    path: String,
    cursor: Option<String>,
) -> Result<impl Stream<Item = Result<Watched>>> {
    let given = cursor.as_deref().map(Cursor::parse).transpose()?;
    let scope = workspace.read(|op| Scope::of(op, std::slice::from_ref(&path))).await?;
    let top = scope.tops()[0].clone();
    let is_first_poll = poll_if_due(&workspace, &top).await?;
    let mut has_missed = given
        .is_some_and(|it| is_first_poll || now().saturating_sub(it.time) > micros(WATCH_MEMORY));
    let mut cursor = match given {
        Some(cursor) => cursor,
        None => Cursor { head: workspace.read(|op| Ok(op.tx.seen())).await?, time: now() },
    };
    Ok(try_stream! {
        let mut last_word = None::<Instant>;
        loop {
            workspace.store().require_credential(&workspace.call.caller)?;
            let found = workspace.read(|op| news(op, &scope, cursor.head)).await;
            let (Watched { mut events, missed, .. }, head) = found.map_err(ask_to_come_again)?;
            while events.len() > EVENTS_IN_MESSAGE {
                let events = events.drain(..EVENTS_IN_MESSAGE).collect();
                yield Watched { events, cursor: cursor.to_string(), missed: false };
            }
            cursor = Cursor { head, time: now() };
            let missed = missed || std::mem::take(&mut has_missed);
            if missed || !events.is_empty() || last_word.is_none_or(|time| time.elapsed() > HEARTBEAT) {
                yield Watched { events, cursor: cursor.to_string(), missed };
                last_word = Some(Instant::now());
            }
            tokio::time::sleep(PAUSE).await;
            poll_patiently(&workspace, &top).await?;
        }
    })
}
