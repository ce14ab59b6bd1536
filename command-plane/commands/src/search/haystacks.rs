//! Reads the files that a walk finds, many to a call.

use mirage_runtime::{Context, Errno, Input, Result, Stat, Wanted};
use mirage_types::Needles;

/// The first batch is small, so that a search that ends early has fetched little.
const FIRST_BATCH: usize = 64;

/// Larger ones would add tens of megabytes to both planes, and save little time.
const BATCH: usize = 1024;

type Visit<'a> = dyn FnMut(&mut Context<'_>, &[u8], Result<Input>) -> Result<()> + 'a;

/// Files that wait to be searched, and failures that wait for their turn to be reported.
pub(super) struct Haystacks<'a> {
    waiting: Vec<(Vec<u8>, Result<Stat>)>,
    batch: usize,
    needles: &'a Needles,
    visit: &'a mut Visit<'a>,
}

impl<'a> Haystacks<'a> {
    /// A file or a row that has none of the needles may be visited as an empty one.
    pub(super) fn new(needles: &'a Needles, visit: &'a mut Visit<'a>) -> Self {
        Self { waiting: Vec::new(), batch: FIRST_BATCH, needles, visit }
    }

    /// Adds a regular file, as the walk saw it.
    pub(super) fn push(
        &mut self,
        cx: &mut Context<'_>,
        path: Vec<u8>,
        stat: Result<Stat>,
    ) -> Result<()> {
        self.waiting.push((path, stat));
        if self.waiting.len() < self.batch {
            return Ok(());
        }
        self.batch = BATCH;
        self.flush(cx)
    }

    /// Visits all that waits.
    pub(super) fn flush(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let wanted = self.waiting.iter().filter_map(|(path, stat)| {
            Some(Wanted {
                seen: Some(stat.clone().ok()?),
                path: String::from_utf8_lossy(path).into(),
            })
        });
        let wanted: Vec<_> = wanted.collect();
        let inputs = (!wanted.is_empty()).then(|| cx.files.read_containing(wanted, self.needles));
        let mut inputs = inputs.transpose()?.into_iter().flatten();
        for (path, stat) in self.waiting.drain(..) {
            let input = stat.and_then(|_| inputs.next().unwrap_or(Err(Errno::Io.into())));
            (self.visit)(cx, &path, input)?;
        }
        Ok(())
    }
}
