//! How many readers a database has, and how their rows are passed on.

use std::{task::Poll, time::Duration};

use async_stream::try_stream;
use bytes::Bytes;
use futures::{Stream, StreamExt, poll, stream::BoxStream};
use mirage_types::{Access, Errno, Result};

const USUAL_READERS: usize = 8;
const MOST_READERS: usize = 1000;

/// How long a reader waits for another to end.
pub(crate) const TURN_TIMEOUT: Duration = Duration::from_secs(30);

/// The most values in the conditions of a selection. PostgreSQL and MySQL take 65,535.
pub(crate) const MAX_VALUES: usize = 10_000;

/// Rows that have arrived together are passed on together, up to this size.
const CHUNK: usize = 64 << 10;

/// How many reads may run at once, by the option `readers`.
pub(crate) fn readers_of(access: &Access) -> Result<usize> {
    let Some(text) = access.options.get("readers") else { return Ok(USUAL_READERS) };
    match text.parse() {
        Ok(count) if (1..=MOST_READERS).contains(&count) => Ok(count),
        _ => Err(Errno::Invalid.because(format_args!("readers: expected 1 to {MOST_READERS}"))),
    }
}

/// Writes rows into chunks, and never waits for more while it holds some.
pub(crate) fn gathered<'a, T: Send + 'a>(
    rows: impl Stream<Item = Result<T>> + Send + 'a,
    write: impl Fn(T, &mut Vec<u8>) -> Result<()> + Send + 'a,
) -> BoxStream<'a, Result<Bytes>> {
    let mut rows = Box::pin(rows.fuse());
    Box::pin(try_stream! {
        while let Some(first) = rows.next().await {
            let mut chunk = Vec::with_capacity(CHUNK);
            let mut next = Some(first);
            while let Some(row) = next.take() {
                write(row?, &mut chunk)?;
                if chunk.len() < CHUNK - CHUNK / 8 && let Poll::Ready(ready) = poll!(rows.next()) {
                    next = ready;
                }
            }
            yield chunk.into();
        }
    })
}

/// For [`gathered`]: writes a row that is a line already.
pub(crate) fn copy_line(line: Bytes, chunk: &mut Vec<u8>) -> Result<()> {
    chunk.extend_from_slice(&line);
    Ok(())
}

/// A line of CSV as PostgreSQL writes it: a null is empty, and an empty text is in quotes.
#[cfg(any(feature = "mongodb", feature = "mysql"))]
pub(crate) fn csv_line(fields: impl Iterator<Item = Option<impl AsRef<str>>>) -> String {
    let mut spelled = Vec::new();
    for field in fields {
        spelled.push(match field.as_ref().map(AsRef::as_ref) {
            Some(text) if text.is_empty() || text.contains([',', '"', '\n', '\r']) => {
                format!("\"{}\"", text.replace('"', "\"\""))
            }
            Some(text) => text.to_owned(),
            None => String::new(),
        });
    }
    spelled.join(",") + "\n"
}
