//! The lines of several files as one stream, which can tell its last line.

use bstr::ByteSlice;
use bytes::{Buf, Bytes};
use mirage_runtime::{Budget, Context, Errno, Error, Input, Result};

/// The pattern space or the hold space.
pub(super) struct Space {
    pub(super) bytes: Vec<u8>,
    /// Whether it is printed with a line end. Only a file's last line may lack one.
    pub(super) ended: bool,
}

impl Default for Space {
    fn default() -> Self {
        Self { bytes: Vec::new(), ended: true }
    }
}

impl Space {
    #[inline]
    pub(super) fn copy_from(&mut self, other: &Self, budget: &Budget) -> Result<()> {
        self.bytes.clear();
        self.append(other, budget)
    }

    /// Adds `other` after the line end `end`.
    #[inline]
    pub(super) fn append_line(&mut self, other: &Self, end: u8, budget: &Budget) -> Result<()> {
        self.bytes.push(end);
        self.append(other, budget)
    }

    #[inline]
    fn append(&mut self, other: &Self, budget: &Budget) -> Result<()> {
        budget.reserve(other.bytes.len())?;
        self.bytes.extend_from_slice(&other.bytes);
        self.ended = other.ended;
        Ok(())
    }
}

/// Reports an operand that did not open. Only a directory ends the command.
pub(super) fn report(cx: &mut Context<'_>, name: &[u8], error: Error) -> Result<()> {
    match error {
        _ if error.errno() == Some(Errno::IsADirectory) => Err(unreadable(name, error)),
        Error::File(error) => cx.fail(format_args!("can't read {}: {error}", name.as_bstr())),
        other => Err(other),
    }
}

fn unreadable(name: &[u8], error: Error) -> Error {
    error.about(format_args!("read error on {}", name.as_bstr()))
}

pub(super) struct Lines<'a> {
    rest: Box<dyn Iterator<Item = (&'a [u8], Result<Input>)> + 'a>,
    open: Option<Input>,
    block: Bytes,
    end: u8,
    /// The file that was opened last, and the number of the line that was read last.
    pub(super) name: &'a [u8],
    pub(super) number: u64,
}

impl<'a> Lines<'a> {
    pub(super) fn new(
        files: impl Iterator<Item = (&'a [u8], Result<Input>)> + 'a,
        end: u8,
    ) -> Self {
        Self { rest: Box::new(files), open: None, block: Bytes::new(), end, name: b"-", number: 0 }
    }

    /// Whether there is another line.
    #[inline]
    pub(super) fn has_more(&mut self, cx: &mut Context<'_>) -> Result<bool> {
        if self.block.is_empty() { self.refill(cx) } else { Ok(true) }
    }

    fn refill(&mut self, cx: &mut Context<'_>) -> Result<bool> {
        loop {
            if let Some(input) = &mut self.open {
                // A pipe may keep us waiting, so what has been printed is passed on first.
                if !input.stat().is_file() {
                    cx.stdout.flush()?;
                }
                if let Some(block) =
                    input.block(self.end).map_err(|error| unreadable(self.name, error))?
                {
                    self.block = block;
                    return Ok(true);
                }
            }
            self.open = None;
            match self.rest.next() {
                Some((name, Ok(input))) => {
                    self.name = name;
                    self.open = Some(input);
                }
                Some((name, Err(error))) => report(cx, name, error)?,
                None => return Ok(false),
            }
        }
    }

    /// Adds the next line to `space`, after [`Lines::has_more`] has said that there is one.
    #[inline]
    pub(super) fn append_to(&mut self, space: &mut Space) {
        let found = memchr::memchr(self.end, &self.block);
        let length = found.unwrap_or(self.block.len());
        space.bytes.extend_from_slice(&self.block[..length]);
        space.ended = found.is_some();
        self.block.advance(length + usize::from(space.ended));
        self.number += 1;
    }
}

impl Drop for Lines<'_> {
    /// What `q` leaves of standard input is there for the next command.
    fn drop(&mut self) {
        if let Some(input) = &mut self.open {
            input.unread(std::mem::take(&mut self.block));
        }
    }
}
