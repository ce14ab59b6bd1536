//! Sorted runs, on disk or given as operands, and their merging.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Seek, Write};

use mirage_runtime::{Budget, CHUNK, Input, Result, Slot, disk_error};

use super::order::{Order, Record};

/// How much disk is claimed from the budget at a time.
const CLAIM: usize = 1 << 20;

/// A run that is being written to a file with no name. Equal neighbours are written once: the length
/// of the keys, the length of the record and the number of copies, and then the record.
pub(super) struct Spill {
    file: BufWriter<File>,
    claims: Vec<Slot>,
    room: usize,
    /// The last record, which is not written yet.
    last: Vec<u8>,
    key_length: usize,
    copies: u32,
}

impl Spill {
    pub(super) fn new() -> Result<Self> {
        let file = BufWriter::with_capacity(4 * CHUNK, tempfile::tempfile().map_err(disk_error)?);
        Ok(Self { file, claims: Vec::new(), room: 0, last: Vec::new(), key_length: 0, copies: 0 })
    }

    #[inline]
    pub(super) fn push(&mut self, budget: &Budget, record: Record<'_>) -> Result<()> {
        let is_same = record.key_length == self.key_length && record.bytes == self.last;
        if !is_same || self.copies == u32::MAX {
            self.write_last(budget)?;
            record.bytes.clone_into(&mut self.last);
            self.key_length = record.key_length;
            self.copies = 0;
        }
        self.copies += 1;
        Ok(())
    }

    fn write_last(&mut self, budget: &Budget) -> Result<()> {
        if self.copies == 0 {
            return Ok(());
        }
        let header = [self.key_length as u32, self.last.len() as u32, self.copies];
        let size = size_of_val(&header) + self.last.len();
        if size > self.room {
            budget.check()?;
            self.claims.push(budget.scratch(size.max(CLAIM) as u64)?);
            self.room += size.max(CLAIM);
        }
        self.room -= size;
        self.file.write_all(header.map(u32::to_le_bytes).as_flattened()).map_err(disk_error)?;
        self.file.write_all(&self.last).map_err(disk_error)
    }

    pub(super) fn finish(mut self, budget: &Budget) -> Result<Run> {
        self.write_last(budget)?;
        let mut file = self.file.into_inner().map_err(|error| disk_error(error.into_error()))?;
        file.rewind().map_err(disk_error)?;
        let file = BufReader::with_capacity(CHUNK, file);
        Ok(Run::new(Origin::Disk { file, copies: 0, _claims: self.claims }))
    }
}

enum Origin {
    /// With the copies of the current record that are still to come.
    Disk {
        file: BufReader<File>,
        copies: u32,
        _claims: Vec<Slot>,
    },
    Lines {
        input: Input,
        end: u8,
        scratch: Vec<u8>,
    },
}

/// A series of records, read one at a time.
pub(super) struct Run {
    origin: Origin,
    bytes: Vec<u8>,
    key_length: usize,
}

impl Run {
    fn new(origin: Origin) -> Self {
        Self { origin, bytes: Vec::new(), key_length: 0 }
    }

    pub(super) fn of_lines(input: Input, end: u8) -> Self {
        Self::new(Origin::Lines { input, end, scratch: Vec::new() })
    }

    #[inline]
    pub(super) fn record(&self) -> Record<'_> {
        Record { bytes: &self.bytes, key_length: self.key_length }
    }

    /// Passes over the further copies of the current record, and counts them.
    #[inline]
    fn take_copies(&mut self) -> u32 {
        if let Origin::Disk { copies, .. } = &mut self.origin { std::mem::take(copies) } else { 0 }
    }

    /// Moves to the next record, if there is one. A spilled run's copies must have been taken.
    pub(super) fn advance(&mut self, order: &Order) -> Result<bool> {
        match &mut self.origin {
            Origin::Disk { file, copies, .. } => {
                if file.fill_buf().map_err(disk_error)?.is_empty() {
                    return Ok(false);
                }
                let mut header = [[0; 4]; 3];
                file.read_exact(header.as_flattened_mut()).map_err(disk_error)?;
                let [key_length, length, all] = header.map(u32::from_le_bytes);
                self.key_length = key_length as usize;
                *copies = all - 1;
                self.bytes.resize(length as usize, 0);
                file.read_exact(&mut self.bytes).map_err(disk_error)?;
            }
            Origin::Lines { input, end, scratch } => {
                let Some(line) = input.line(*end)? else { return Ok(false) };
                self.bytes.clear();
                let line = line.strip_suffix(&[*end]).unwrap_or(&line);
                self.key_length = order.write(&mut self.bytes, line, scratch);
            }
        }
        Ok(true)
    }
}

/// Moves a run to its next record and, if it has one, gives it its place in the queue.
#[inline]
fn enqueue_next(
    queue: &mut Vec<usize>,
    runs: &mut [Run],
    index: usize,
    order: &Order,
) -> Result<()> {
    if !runs[index].advance(order)? {
        return Ok(());
    }
    let record = runs[index].record();
    let is_later = |&other: &usize| {
        order.compare(runs[other].record(), record).then(other.cmp(&index)).is_gt()
    };
    queue.insert(queue.partition_point(is_later), index);
    Ok(())
}

/// Passes the records of `runs` to `take` in order. Of equal ones, an earlier run's come first.
pub(super) fn merge(
    mut runs: Vec<Run>,
    order: &Order,
    budget: &Budget,
    mut take: impl FnMut(Record<'_>) -> Result<()>,
) -> Result<()> {
    // The runs that have a record, with the one whose record is next at the end.
    let mut queue = Vec::with_capacity(runs.len());
    for index in 0..runs.len() {
        budget.check()?;
        enqueue_next(&mut queue, &mut runs, index, order)?;
    }
    while let Some(index) = queue.pop() {
        for _ in 0..=runs[index].take_copies() {
            budget.check()?;
            take(runs[index].record())?;
        }
        enqueue_next(&mut queue, &mut runs, index, order)?;
    }
    Ok(())
}
