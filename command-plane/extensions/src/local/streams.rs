//! Between a script's streams and a program's pipes.

use std::io::{PipeReader, PipeWriter, Read};

use bytes::{Buf, Bytes, BytesMut};
use memchr::memmem;
use mirage_runtime::{Budget, CHUNK, Errno, Error, Input, Reader, Result, Stop, Task, Writer};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    net::unix::pipe::Sender,
};

/// Takes the scratch directory out of the paths that a program prints, which leaves the workspace's.
/// Its name is random, so nothing else looks like it.
struct RootStripper {
    root: memmem::Finder<'static>,
    /// The end of the last piece, if the root may start there.
    held: Vec<u8>,
}

impl RootStripper {
    fn new(root: &[u8]) -> Self {
        Self { root: memmem::Finder::new(root).into_owned(), held: Vec::new() }
    }

    /// The length of the longest start of the root with which `text` ends.
    fn partial_root_at_end(&self, text: &[u8]) -> usize {
        let root = self.root.needle();
        (1..=root.len()).rev().find(|&length| text.ends_with(&root[..length])).unwrap_or(0)
    }

    /// What can be passed on, now that `piece` has come. An empty piece is the end.
    fn pass(&mut self, piece: Bytes) -> Bytes {
        let is_last = piece.is_empty();
        let mut text =
            if self.held.is_empty() { piece } else { [&self.held, &*piece].concat().into() };
        let held_length = if is_last { 0 } else { self.partial_root_at_end(&text) };
        self.held = text.split_off(text.len() - held_length).into();

        let mut clean = Vec::new();
        let mut from = 0;
        for at in self.root.find_iter(&text) {
            clean.extend_from_slice(&text[from..at]);
            from = at + self.root.needle().len();
            // The root alone stands for `/`.
            let next_byte = text.get(from).or(self.held.first());
            if next_byte != Some(&b'/') {
                clean.push(b'/');
            }
        }
        if from == 0 { text } else { [&clean, &text[from..]].concat().into() }
    }
}

/// Copies a pipe to `writer`. If nobody reads that, it closes the pipe, and the program gets `SIGPIPE`.
pub(super) fn drain(
    mut pipe: impl AsyncRead + Unpin + Send + 'static,
    writer: Writer,
    root: &[u8],
    budget: &Budget,
) -> Result<Task<()>, Stop> {
    let mut stripper = RootStripper::new(root);
    let task_budget = budget.clone();
    budget.spawn(move || {
        let mut buffer = BytesMut::new();
        loop {
            buffer.reserve(CHUNK);
            let count = task_budget.block_on(pipe.read_buf(&mut buffer))??;
            let is_last = count == 0;
            match writer.write(stripper.pass(buffer.split().freeze())) {
                Err(error) if error.is_broken_pipe() => return Ok(()),
                Err(error) => return Err(error),
                Ok(()) if is_last => return Ok(()),
                Ok(()) => {}
            }
        }
    })
}

/// A program's standard input. What the program leaves unread goes back to the script, so that it
/// can run inside `while read`.
pub(crate) struct Feeding {
    input: Reader,
    /// A second reading end of the program's pipe.
    unread: PipeReader,
    child_budget: Budget,
    /// Gives the bytes that it has read from the script and not written to the pipe.
    task: Task<Bytes>,
}

impl Feeding {
    /// `before_each` is called before each piece goes to the program.
    pub(crate) fn start(
        input: Reader,
        (unread, pipe): (PipeReader, PipeWriter),
        budget: &Budget,
        before_each: impl Fn(&Budget) -> Result<(), Stop> + Send + 'static,
    ) -> Result<Self> {
        let child_budget = budget.child();
        let mut source = Input::from(input.clone());
        let mut pipe = budget.block_on(async { Sender::from_owned_fd(pipe.into()) })??;
        let task_budget = child_budget.clone();
        let task = child_budget.spawn(move || {
            while let Some(mut bytes) = source.chunk()? {
                if before_each(&task_budget).is_err() {
                    return Ok(bytes);
                }
                while !bytes.is_empty() {
                    match task_budget.block_on(pipe.write(&bytes)) {
                        Ok(count) => bytes.advance(count?),
                        Err(_) => return Ok(bytes),
                    }
                }
            }
            Ok(Bytes::new())
        })?;
        Ok(Self { input, unread, child_budget, task })
    }

    /// Stops feeding, and gives the script back what the program has not read. It fails if the end of
    /// input that the program saw was really a failure to read.
    pub(crate) fn finish(mut self) -> Result<()> {
        self.child_budget.stop(Stop::Cancelled);
        let unwritten = match self.task.join() {
            Err(Error::Stop(_)) => Bytes::new(),
            Err(error) if error.errno() == Some(Errno::BadDescriptor) => Bytes::new(),
            unwritten => unwritten.map_err(|error| error.about("standard input"))?,
        };
        let in_pipe = rustix::io::ioctl_fionread(&self.unread).unwrap_or(0);
        let mut rest = vec![0; in_pipe as usize];
        rustix::io::ioctl_fionbio(&self.unread, true).map_err(std::io::Error::from)?;
        let count = self.unread.read(&mut rest).unwrap_or(0);
        rest.truncate(count);
        rest.extend_from_slice(&unwritten);
        Input::from(self.input).unread(rest.into());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_root_is_taken_out_wherever_the_pieces_break() {
        let text = b"/t/r/s3/a: /t /t/r\n/t/r/t/r";
        for size in 1..=text.len() {
            let mut stripper = RootStripper::new(b"/t/r");
            let pieces = text.chunks(size).chain([&b""[..]]);
            let all: Vec<u8> =
                pieces.flat_map(|piece| stripper.pass(Bytes::copy_from_slice(piece))).collect();
            assert_eq!(String::from_utf8(all).unwrap(), "/s3/a: /t /\n/", "{size}");
        }
    }
}
