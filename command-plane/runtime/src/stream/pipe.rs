//! A bounded pipe between two threads.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use mirage_types::{Errno, Kind, Stat};
use parking_lot::{Condvar, Mutex};

use crate::{Budget, CHUNK, Error, Reader, Result, Sink, Source, Writer};

/// A writer waits while this much is queued. It is woken once half has gone, to save switches.
const CAPACITY: usize = 8 * CHUNK;
/// Writes under this size are copied together, so that a reader that is behind gets large chunks.
const SMALL: usize = 4096;
/// How often a blocked thread looks at its budget. Usually the other end wakes it sooner, by closing.
pub(super) const BUDGET_CHECK: Duration = Duration::from_millis(20);

/// On Linux a short output is in the pipe before its reader has even started, so under `pipefail`,
/// `{ echo a; echo b; } | head -1` succeeds. Threads start too fast for that, so a pipe this young
/// takes one chunk's worth even if its reader has gone.
const GRACE: Duration = Duration::from_millis(100);

#[derive(Default)]
struct Queue {
    chunks: VecDeque<Bytes>,
    /// Small writes that come after `chunks`.
    tail: Vec<u8>,
    length: usize,
    /// All the bytes ever offered.
    total: usize,
    /// One end is gone.
    closed: bool,
}

struct Pipe {
    made: Instant,
    queue: Mutex<Queue>,
    readable: Condvar,
    writable: Condvar,
}

struct End(Arc<Pipe>);

/// Makes a pipe. Once every clone of the reader is gone, writes fail with a broken pipe; once every
/// clone of the writer is gone, the reader comes to the end.
pub fn pipe() -> (Reader, Writer) {
    let (queue, readable, writable) = Default::default();
    let pipe = Arc::new(Pipe { made: Instant::now(), queue, readable, writable });
    let reader = Reader::new(Box::new(End(Arc::clone(&pipe))), Stat::of(Kind::Pipe));
    (reader, Writer::new(Box::new(End(pipe)), Stat::of(Kind::Pipe)))
}

impl Drop for End {
    fn drop(&mut self) {
        self.0.queue.lock().closed = true;
        self.0.readable.notify_all();
        self.0.writable.notify_all();
    }
}

impl Source for End {
    fn is_pipeline(&self) -> bool {
        true
    }

    fn next(&mut self) -> Result<Option<Bytes>> {
        let mut queue = self.0.queue.lock();
        loop {
            // Checked before the end is reported: a writer that was stopped has not finished.
            Budget::check_current()?;
            if queue.length > 0 {
                let chunk = queue.chunks.pop_front();
                let chunk = chunk.unwrap_or_else(|| std::mem::take(&mut queue.tail).into());
                queue.length -= chunk.len();
                if queue.length <= CAPACITY / 2 {
                    self.0.writable.notify_all();
                }
                return Ok(Some(chunk));
            }
            if queue.closed {
                return Ok(None);
            }
            self.0.readable.wait_for(&mut queue, BUDGET_CHECK);
        }
    }
}

impl Sink for End {
    fn write(&self, bytes: Bytes) -> Result<()> {
        let mut queue = self.0.queue.lock();
        while queue.length >= CAPACITY && !queue.closed {
            self.0.writable.wait_for(&mut queue, BUDGET_CHECK);
            Budget::check_current()?;
        }
        queue.total = queue.total.saturating_add(bytes.len());
        if queue.closed {
            let forgiven = queue.total < CHUNK && self.0.made.elapsed() < GRACE;
            return if forgiven { Ok(()) } else { Err(Error::Write(Errno::BrokenPipe.into())) };
        }
        queue.length += bytes.len();
        let small = bytes.len() < SMALL;
        if small {
            queue.tail.extend_from_slice(&bytes);
        }
        if queue.tail.len() >= CHUNK || (!small && !queue.tail.is_empty()) {
            let tail = std::mem::take(&mut queue.tail);
            queue.chunks.push_back(tail.into());
        }
        if !small {
            queue.chunks.push_back(bytes);
        }
        drop(queue);
        self.0.readable.notify_one();
        Ok(())
    }

    fn is_abandoned(&self) -> bool {
        self.0.queue.lock().closed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Input;

    #[test]
    fn small_and_large_writes_keep_their_order() {
        let (reader, writer) = pipe();
        let pieces = || (0..200u8).map(|n| vec![n; if n % 3 == 0 { 50_000 } else { 7 }]);
        std::thread::spawn(move || pieces().for_each(|piece| writer.write(piece).unwrap()));
        assert!(Input::from(reader).read_all().unwrap() == pieces().flatten().collect::<Vec<_>>());
    }

    #[test]
    fn a_blocked_writer_learns_that_the_reader_left() {
        let (reader, writer) = pipe();
        let writing = std::thread::spawn(move || {
            std::iter::repeat_with(|| writer.write(vec![0; CHUNK])).find_map(Result::err)
        });
        Input::from(reader).chunk().unwrap();
        assert!(writing.join().unwrap().unwrap().is_broken_pipe());
    }
}
