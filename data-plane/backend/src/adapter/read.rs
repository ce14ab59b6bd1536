//! Reading a range, from a source that may have no ranges and may miscount its bytes.

use std::{ops, time::Duration};

use async_stream::try_stream;
use futures::TryStreamExt;
use mirage_types::{Errno, Range, Result, Stat};

use super::{
    Adapter, Span,
    attempts::{with_retries, with_timeout},
};
use crate::{
    Backend, ByteStream, Found,
    progress::nonempty,
    remote::last,
    source::{changed, check_key},
};

/// No file is this long, and the sum of two such numbers fits a signed one.
const FAR: u64 = (1 << 62) - 1;

/// Implements [`Backend::read`].
pub(super) async fn read(
    source: &Adapter,
    key: &str,
    range: Range,
    version: Option<&str>,
) -> Result<(Stat, ByteStream)> {
    check_key(key)?;
    if key.is_empty() {
        return Err(Errno::IsADirectory.into());
    }
    match (open(source, key, range).await, version) {
        (Ok((stat, _)), Some(_)) if stat.version.as_deref() != version => Err(changed()),
        (Err(error), Some(_)) if error.is_absent() => Err(changed()),
        (opened, _) => opened,
    }
}

async fn open(source: &Adapter, key: &str, range: Range) -> Result<(Stat, ByteStream)> {
    let asked = match range {
        _ if !source.abilities().await?.ranges => Span::ALL,
        Range::From(offset) => Span { offset: offset.min(FAR), length: None },
        Range::Span { offset, length } => {
            Span { offset: offset.min(FAR), length: Some(length.min(FAR)) }
        }
        Range::Last(length) => match source.lookup(key).await? {
            Found::At(Stat { size, .. }) => {
                Span { offset: size.unwrap_or(0).saturating_sub(length).min(FAR), length: None }
            }
            _ => return Err(Errno::NotFound.into()),
        },
    };
    let (stat, body) = with_retries(source.timeout, || source.files.read(key, asked)).await?;
    let sent = asked.within(stat.size);
    let is_exact = stat.size.is_some();
    let cut = |wanted| part(body, sent.clone(), is_exact, wanted, source.timeout);
    let body = match (range, stat.size) {
        (Range::Last(length), None) if sent.start == 0 => last(cut(sent.clone()), length),
        // It has shrunk since its size was looked up.
        (Range::Last(_), size) if range.within(size.unwrap_or(0)).start < sent.start => {
            return Err(changed());
        }
        (_, size) => cut(range.within(size.unwrap_or(u64::MAX))),
    };
    Ok((source.numbered(key, stat), body))
}

/// The `wanted` bytes of a body that should hold those at `sent`: all of them, if it `is_exact`.
fn part(
    body: ByteStream,
    sent: ops::Range<u64>,
    is_exact: bool,
    wanted: ops::Range<u64>,
    timeout: Duration,
) -> ByteStream {
    let mut body = nonempty(body);
    let promised = sent.end - sent.start;
    let miscount = move |how: &str| {
        Errno::Io
            .because(format_args!("the source sent {how} than the {promised} bytes that were due"))
    };
    Box::pin(try_stream! {
        let mut position = sent.start;
        // A body that is wanted to its end is read to its end, where an error may still come.
        while wanted.end >= sent.end || position < wanted.end && !wanted.is_empty() {
            let Some(chunk) = with_timeout(timeout, body.try_next()).await? else {
                if is_exact && position < sent.end {
                    Err(miscount("fewer"))?;
                }
                break;
            };
            let at = |offset: u64| offset.saturating_sub(position).min(chunk.len() as u64) as usize;
            let piece = chunk.slice(at(wanted.start)..at(wanted.end));
            position = position.saturating_add(chunk.len() as u64);
            // A reader that has all that it expects may ask no further, so the last bytes wait.
            if position > sent.end || position == sent.end && with_timeout(timeout, body.try_next()).await?.is_some() {
                Err(miscount("more"))?;
            }
            if !piece.is_empty() {
                yield piece;
            }
            if position == sent.end {
                break;
            }
        }
    })
}
