//! Reading an archive's streams to their ends, and counting what is written.

use std::io::{self, BufRead, Read, Write};

use mirage_runtime::{Budget, CHUNK, Errno, Error, Input, Output, Result};

/// Hands everything in `from` to `each`, and returns how much there was.
pub(super) fn drain(from: &mut dyn Read, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<u64> {
    // Most members of an archive are small, and clearing a whole chunk for each would show.
    let mut buffer = vec![0; 2048];
    let mut total = 0;
    while let count @ 1.. = from.read(&mut buffer)? {
        Budget::check_current()?;
        each(&buffer[..count])?;
        if count == buffer.len() {
            buffer.resize(CHUNK, 0);
        }
        total += count as u64;
    }
    Ok(total)
}

/// Reads `length` bytes, or fewer if `from` ends first. Memory is taken only for those that come.
pub(super) fn read_up_to(from: &mut dyn Read, length: u64) -> Result<Vec<u8>> {
    let mut all = Vec::new();
    drain(&mut from.take(length), |bytes| {
        all.extend_from_slice(bytes);
        Ok(())
    })?;
    Ok(all)
}

/// Reads the rest of `input`, and says whether it is more than padding.
pub(super) fn has_garbage(input: &mut Input) -> Result<bool> {
    while let rest @ [_, ..] = input.peek()? {
        if rest.iter().any(|&byte| byte != 0) {
            return Ok(true);
        }
        let count = rest.len();
        input.consume(count);
    }
    Ok(false)
}

/// An output that counts its bytes, and takes no more than a limit.
pub(super) struct Counted {
    pub output: Output,
    pub count: u64,
    pub limit: u64,
}

impl From<Output> for Counted {
    fn from(output: Output) -> Self {
        Self { output, count: 0, limit: u64::MAX }
    }
}

impl Counted {
    pub fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.count += bytes.len() as u64;
        if self.count > self.limit {
            return Err(Error::Write(Errno::Quota.into()));
        }
        self.output.put(bytes)
    }
}

impl Write for Counted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.put(bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use mirage_runtime::Writer;

    use super::*;

    #[test]
    fn an_output_stops_at_its_limit() {
        let mut output = Counted { limit: 5, ..Output::from(Writer::null()).into() };
        output.put(b"12345").unwrap();
        assert!(
            matches!(output.put(b"6"), Err(Error::Write(error)) if error.errno() == Errno::Quota)
        );
    }
}
