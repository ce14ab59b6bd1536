//! Making many changes in few calls, for the commands that work on many files.

use mirage_runtime::{Context, Failure, Files, Mutation, OnFailure, Result};

/// The most changes in one call.
const MAX_CHANGES: usize = 1000;

/// The most bytes that the changes of one call write.
const MAX_BYTES: u64 = 4 << 20;

/// A file of more bytes is better written as a stream.
pub(crate) const MAX_FILE: u64 = 256 << 10;

/// A copy's bytes stay in the data plane, so they count for less.
const COPY_DISCOUNT: u64 = 16;

/// Changes that wait for one call. Each has a label, by which its failure is reported.
///
/// Whoever looks at a file that one of them may change calls [`Batch::send`] first. Dropping it drops
/// the changes that still wait.
pub(crate) struct Batch<L> {
    mutations: Vec<Mutation>,
    labels: Vec<L>,
    bytes: u64,
    on_failure: OnFailure,
    failures: Vec<(L, mirage_types::Error)>,
}

impl<L> Default for Batch<L> {
    fn default() -> Self {
        Self::new(OnFailure::GoOn)
    }
}

impl<L> Batch<L> {
    pub fn new(on_failure: OnFailure) -> Self {
        Self {
            mutations: Vec::new(),
            labels: Vec::new(),
            bytes: 0,
            on_failure,
            failures: Vec::new(),
        }
    }

    pub fn add(&mut self, files: &Files, mutation: Mutation, label: L) -> Result<()> {
        if let Mutation::Write { bytes, .. } = &mutation {
            self.bytes += bytes.len() as u64;
        }
        self.mutations.push(mutation);
        self.labels.push(label);
        if self.mutations.len() >= MAX_CHANGES || self.bytes >= MAX_BYTES {
            self.send(files)?;
        }
        Ok(())
    }

    /// Adds the copy of a file of this size.
    pub fn add_copy(&mut self, files: &Files, copy: Mutation, size: u64, label: L) -> Result<()> {
        self.bytes += size / COPY_DISCOUNT;
        self.add(files, copy, label)
    }

    /// Makes the changes that wait.
    pub fn send(&mut self, files: &Files) -> Result<()> {
        if self.mutations.is_empty() {
            return Ok(());
        }
        self.bytes = 0;
        let mut labels = std::mem::take(&mut self.labels).into_iter().enumerate();
        let mutations = std::mem::take(&mut self.mutations);
        for Failure { index, error } in files.apply(mutations, self.on_failure)? {
            if let Some((_, label)) = labels.find(|(at, _)| *at == index) {
                self.failures.push((label, error));
            }
        }
        Ok(())
    }

    pub fn has_failed(&self) -> bool {
        !self.failures.is_empty()
    }

    /// The failures of the changes that have been made, in their order.
    pub fn take_failures(&mut self) -> Vec<(L, mirage_types::Error)> {
        std::mem::take(&mut self.failures)
    }

    /// Makes the changes that wait, and takes the failures.
    pub fn finish(&mut self, files: &Files) -> Result<Vec<(L, mirage_types::Error)>> {
        self.send(files)?;
        Ok(self.take_failures())
    }

    /// Makes the changes that wait, and reports each failure as `subject: cause`.
    pub fn report(&mut self, ctx: &mut Context<'_>, subject: impl Fn(L) -> String) -> Result<()> {
        for (label, error) in self.finish(ctx.files)? {
            ctx.fail(error.about(subject(label)))?;
        }
        Ok(())
    }
}
