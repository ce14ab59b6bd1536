//! `tail -f`. No source tells of its changes, so files are polled: often just after a change, and
//! ever less often while they rest.

use std::time::Duration;

use mirage_format::{quote_always, quote_if_needed};
use mirage_runtime::{Context, Error, Follow, Input, Range, Result};

use super::headers::Headers;
use crate::text::operands::BROKEN_PIPE_STATUS;

const SHORTEST_WAIT: Duration = Duration::from_millis(10);

/// A followed file.
pub(super) struct Watched<'a> {
    /// Its place among the operands.
    pub(super) index: usize,
    pub(super) name: &'a [u8],
    /// How much of it has been read, or `None` while it is not there.
    pub(super) offset: Option<u64>,
}

/// How files are followed.
pub(super) struct Following {
    /// Whether a file that goes away is reported and, without `retry`, given up.
    pub(super) by_name: bool,
    pub(super) retry: bool,
    pub(super) interval: Duration,
}

impl Watched<'_> {
    /// Prints what is new, and says whether there was anything.
    fn catch_up(&mut self, cx: &mut Context<'_>, headers: &mut Headers) -> Result<bool> {
        let size = cx.files.stat(self.name, Follow::Yes)?.size;
        let offset = match self.offset {
            Some(offset) if size == Some(offset) => return Ok(false),
            Some(offset) if size.is_none_or(|size| size > offset) => offset,
            Some(_) => {
                cx.warn(format_args!("{}: file truncated", quote_if_needed(self.name)))?;
                0
            }
            None => {
                let name = quote_always(self.name);
                cx.warn(format_args!("{name} has appeared;  following new file"))?;
                0
            }
        };
        self.offset = Some(offset);
        let mut position = offset;
        let mut input = Input::from(cx.files.reader(self.name, Range::From(offset))?);
        while let Some(chunk) = input.chunk()? {
            headers.announce(&mut cx.stdout, self.index, self.name)?;
            position += chunk.len() as u64;
            self.offset = Some(position);
            cx.stdout.send(chunk)?;
        }
        Ok(position > offset)
    }
}

impl Following {
    /// Follows until the budget stops it, or no file is left.
    pub(super) fn run(
        &self,
        cx: &mut Context<'_>,
        headers: &mut Headers,
        mut files: Vec<Watched<'_>>,
    ) -> Result<u8> {
        let mut wait = SHORTEST_WAIT;
        loop {
            files.retain(|file| self.retry || file.offset.is_some());
            if files.is_empty() {
                return Err(Error::fatal("no files remaining"));
            }
            cx.stdout.flush()?;
            if cx.stdout.is_abandoned() {
                return Ok(BROKEN_PIPE_STATUS);
            }
            cx.budget.sleep(wait)?;
            wait = (wait + wait / 4).min(self.interval).max(SHORTEST_WAIT);
            for file in &mut files {
                match file.catch_up(cx, headers) {
                    Ok(true) => wait = SHORTEST_WAIT,
                    Ok(false) => {}
                    Err(Error::File(error)) => {
                        let is_lost = self.by_name || !error.is_absent();
                        if is_lost && file.offset.is_some() {
                            file.offset = None;
                            let name = quote_always(file.name);
                            cx.warn(format_args!("{name} has become inaccessible: {error}"))?;
                        }
                    }
                    Err(other) => return Err(other),
                }
            }
        }
    }
}
