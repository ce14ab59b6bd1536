//! Sorts, merges or checks the operands, given their order.

use mirage_format::quote_if_needed;
use mirage_runtime::{Budget, Context, Errno, Error, Input, Output, Result};

use super::batch::Batch;
use super::merge::{Run, Spill, merge};
use super::order::{Order, Record};
use crate::text::operands::{Opener, each_line};

/// The error for an operand that could not be read.
pub(super) fn unreadable(error: Error, name: &[u8]) -> Error {
    let what =
        if error.errno() == Some(Errno::IsADirectory) { "read failed" } else { "cannot read" };
    error.about(format_args!("{what}: {}", quote_if_needed(name)))
}

/// How much a sort holds at once.
#[derive(Clone, Copy)]
pub(super) struct Capacity {
    /// A batch that is larger than this goes to disk.
    pub(super) batch_bytes: usize,
    /// When there are this many runs, they are merged into one.
    pub(super) runs: usize,
}

/// Records that are ready to be printed.
pub(super) enum Sorted {
    InMemory(Batch),
    Runs(Vec<Run>),
}

/// The first line that is out of order.
pub(super) struct Disorder {
    pub(super) line_number: u64,
    pub(super) line: Vec<u8>,
}

pub(super) struct Sorter {
    pub(super) order: Order,
    pub(super) unique: bool,
    pub(super) end: u8,
}

impl Sorter {
    pub(super) fn find_disorder(&self, input: Input) -> Result<Option<Disorder>> {
        let mut run = Run::of_lines(input, self.end);
        let mut previous_bytes = Vec::new();
        let mut previous_key_length = 0;
        let mut line_number = 0;
        while run.advance(&self.order)? {
            line_number += 1;
            let record = run.record();
            let previous = Record { bytes: &previous_bytes, key_length: previous_key_length };
            let ordering = self.order.compare(previous, record);
            if line_number > 1 && (ordering.is_gt() || (self.unique && ordering.is_eq())) {
                return Ok(Some(Disorder { line_number, line: record.line().to_vec() }));
            }
            record.bytes.clone_into(&mut previous_bytes);
            previous_key_length = record.key_length;
        }
        Ok(None)
    }

    /// Opens operands that are each sorted already.
    pub(super) fn open_sorted(&self, cx: &Context<'_>, names: &[&[u8]]) -> Result<Sorted> {
        let mut runs = Vec::new();
        for &name in names {
            let input = cx.input(name).map_err(|error| unreadable(error, name))?;
            runs.push(Run::of_lines(input, self.end));
        }
        Ok(Sorted::Runs(runs))
    }

    pub(super) fn sort(
        &self,
        cx: &Context<'_>,
        names: &[&[u8]],
        capacity: Capacity,
    ) -> Result<Sorted> {
        let mut batch = Batch::default();
        let mut runs = Vec::new();
        for (name, input) in Opener::new(cx.files, names) {
            let mut input = input.map_err(|error| unreadable(error, name))?;
            let read = each_line(&mut input, self.end, |line, _| {
                if batch.size() > capacity.batch_bytes {
                    self.spill(&mut batch, &mut runs, capacity, cx.budget)?;
                }
                batch.push(&self.order, line)
            });
            read.map_err(|error| unreadable(error, name))?;
        }
        if runs.is_empty() {
            batch.sort(&self.order, cx.budget)?;
            return Ok(Sorted::InMemory(batch));
        }
        self.spill(&mut batch, &mut runs, capacity, cx.budget)?;
        Ok(Sorted::Runs(runs))
    }

    /// Sorts `batch`, and empties it into a new run on disk.
    fn spill(
        &self,
        batch: &mut Batch,
        runs: &mut Vec<Run>,
        capacity: Capacity,
        budget: &Budget,
    ) -> Result<()> {
        if runs.len() == capacity.runs {
            let mut merged = Spill::new()?;
            merge(std::mem::take(runs), &self.order, budget, |record| merged.push(budget, record))?;
            runs.push(merged.finish(budget)?);
        }
        let mut file = Spill::new()?;
        batch.sort(&self.order, budget)?;
        for record in batch.records() {
            file.push(budget, record)?;
        }
        batch.clear();
        runs.push(file.finish(budget)?);
        Ok(())
    }

    pub(super) fn print(&self, sorted: Sorted, out: &mut Output, budget: &Budget) -> Result<()> {
        let mut last_rank: Option<Vec<u8>> = None;
        let print_record = |record: Record<'_>| {
            if self.unique {
                let rank = self.order.rank(record);
                if last_rank.as_deref() == Some(rank) {
                    return Ok(());
                }
                rank.clone_into(last_rank.get_or_insert_default());
            }
            out.line(record.line(), self.end)
        };
        match sorted {
            Sorted::InMemory(batch) => batch.records().try_for_each(print_record),
            Sorted::Runs(runs) => merge(runs, &self.order, budget, print_record),
        }
    }
}
