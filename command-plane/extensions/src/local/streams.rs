//! Between a script's streams and a program's pipes.

use std::io::{PipeReader, PipeWriter, Read};

use bytes::{Buf, Bytes, BytesMut};
use memchr::memmem;
use mirage_runtime::{Budget, CHUNK, Input, Reader, Result, Stop, Task, Writer};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    net::unix::pipe::Sender,
};

/// Takes the scratch directory out of the paths that a program prints, which leaves the workspace's.
/// Its name is random, so nothing else looks like it.
struct Unrooting {
    root: memmem::Finder<'static>,
    /// The end of the last piece, if the root may start there.
    held: Vec<u8>,
}

impl Unrooting {
    fn new(root: &[u8]) -> Self {
        Self { root: memmem::Finder::new(root).into_owned(), held: Vec::new() }
    }

    /// What can be passed on, now that `piece` has come. An empty piece is the end.
    fn pass(&mut self, piece: Bytes) -> Bytes {
        let root = self.root.needle();
        let is_last = piece.is_empty();
        let mut text =
            if self.held.is_empty() { piece } else { [&self.held, &*piece].concat().into() };
        let open = root.iter().enumerate().rev().map(|(last, _)| last + 1);
        let mut open = open.filter(|&length| !is_last && text.ends_with(&root[..length]));
        let kept = open.next().unwrap_or(0);
        self.held = text.split_off(text.len() - kept).into();
        let mut clean = Vec::new();
        let mut from = 0;
        for at in self.root.find_iter(&text) {
            clean.extend_from_slice(&text[from..at]);
            from = at + root.len();
            if text.get(from).or(self.held.first()) != Some(&b'/') {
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
    let mut unrooting = Unrooting::new(root);
    let own = budget.clone();
    budget.spawn(move || {
        let mut buffer = BytesMut::new();
        loop {
            buffer.reserve(CHUNK);
            let count = own.block_on(pipe.read_buf(&mut buffer))??;
            match writer.write(unrooting.pass(buffer.split().freeze())) {
                Err(error) if error.is_broken_pipe() => return Ok(()),
                Ok(()) if count > 0 => {}
                ended => return ended,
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
    part: Budget,
    /// Gives what it has taken and not written.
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
        let part = budget.child();
        let mut source = Input::from(input.clone());
        let mut pipe = budget.block_on(async { Sender::from_owned_fd(pipe.into()) })??;
        let own = part.clone();
        let task = part.spawn(move || {
            while let Some(mut bytes) = source.chunk()? {
                if before_each(&own).is_err() {
                    return Ok(bytes);
                }
                while !bytes.is_empty() {
                    match own.block_on(pipe.write(&bytes)) {
                        Ok(count) => bytes.advance(count?),
                        Err(_) => return Ok(bytes),
                    }
                }
            }
            Ok(Bytes::new())
        })?;
        Ok(Self { input, unread, part, task })
    }

    /// Fails if the program was given an end of input that was really a failure to read.
    pub(crate) fn finish(mut self) -> Result<()> {
        self.part.stop(Stop::Cancelled);
        let later = match self.task.join() {
            Err(mirage_runtime::Error::Stop(_)) => Bytes::new(),
            Err(error) if error.errno() == Some(mirage_runtime::Errno::BadDescriptor) => {
                Bytes::new()
            }
            later => later.map_err(|error| error.about("standard input"))?,
        };
        let mut rest = vec![0; rustix::io::ioctl_fionread(&self.unread).unwrap_or(0) as usize];
        rustix::io::ioctl_fionbio(&self.unread, true).map_err(std::io::Error::from)?;
        let count = self.unread.read(&mut rest).unwrap_or(0);
        rest.truncate(count);
        rest.extend_from_slice(&later);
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
            let mut unrooting = Unrooting::new(b"/t/r");
            let pieces = text.chunks(size).chain([&b""[..]]);
            let all: Vec<u8> =
                pieces.flat_map(|it| unrooting.pass(Bytes::copy_from_slice(it))).collect();
            assert_eq!(String::from_utf8(all).unwrap(), "/s3/a: /t /\n/", "{size}");
        }
    }
}
