//! An input that can be read again, and in any order: from memory if it is small, and otherwise from a
//! file with no name in the command plane's scratch space.

use std::{fs::File, io::Write, ops::Range, os::unix::fs::FileExt, sync::Arc};

use bytes::Bytes;

use crate::{Budget, CHUNK, Error, Input, Kind, Reader, Result, Slot, Stat};

/// The most that stays in memory.
const HELD: usize = 4 << 20;

/// The error for a failure of the scratch space.
pub fn disk_error(error: std::io::Error) -> Error {
    Error::from(error).about("cannot use scratch space")
}

/// All the bytes of an input.
pub struct Spool {
    /// The start of the input, and how long that is.
    disk: Option<File>,
    spilled: u64,
    _claims: Vec<Slot>,
    /// The rest.
    tail: Vec<u8>,
}

impl Spool {
    /// Reads `input` to its end.
    pub fn fill(mut input: Input, budget: &Budget) -> Result<Self> {
        let mut disk = None;
        let mut spilled = 0;
        let mut claims = Vec::new();
        let mut tail = Vec::new();
        while let Some(chunk) = input.chunk()? {
            budget.check()?;
            if tail.len() + chunk.len() > HELD {
                claims.push(budget.scratch(tail.len() as u64)?);
                let mut file = disk.map_or_else(tempfile::tempfile, Ok).map_err(disk_error)?;
                file.write_all(&tail).map_err(disk_error)?;
                disk = Some(file);
                spilled += tail.len() as u64;
                tail.clear();
            }
            tail.extend_from_slice(&chunk);
        }
        Ok(Self { disk, spilled, _claims: claims, tail })
    }

    /// How many bytes it has.
    pub fn size(&self) -> u64 {
        self.spilled + self.tail.len() as u64
    }

    /// A range that lies within it.
    pub fn read(&self, Range { start, end }: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; (end.min(self.spilled) - start.min(self.spilled)) as usize];
        if let Some(file) = &self.disk {
            file.read_exact_at(&mut bytes, start).map_err(disk_error)?;
        }
        let [start, end] = [start, end].map(|at| at.saturating_sub(self.spilled) as usize);
        bytes.extend_from_slice(&self.tail[start..end]);
        Ok(bytes)
    }

    /// All of it, from the start.
    pub fn replay(self: &Arc<Self>) -> Input {
        let spool = self.clone();
        let mut at = 0;
        let next = move || {
            let range = at..spool.size().min(at + CHUNK as u64);
            at = range.end;
            (!range.is_empty()).then(|| spool.read(range).map(Bytes::from)).transpose()
        };
        Reader::new(Box::new(next), Stat::of(Kind::Pipe)).into()
    }
}
