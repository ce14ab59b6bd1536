//! Keeps a few independent file calls going at once, and reports their failures in order.

use std::collections::VecDeque;

use mirage_runtime::{Context, Files, Result, Task};

/// Enough to hide a round trip to S3, and few enough that parallel commands stay within a script's
/// limit on jobs.
const WIDTH: usize = 6;

type Call = Box<dyn FnOnce(&Files) -> Result<()> + Send>;

/// File calls in progress. A call's error must name its own subject.
#[derive(Default)]
pub(crate) struct Flight {
    running: VecDeque<Task<()>>,
    /// The newest call waits here, so that a lone one needs no thread.
    held: Option<Call>,
}

impl Flight {
    /// Adds a call, waiting for the oldest if too many are going.
    pub fn push(
        &mut self,
        ctx: &mut Context<'_>,
        call: impl FnOnce(&Files) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        if let Some(earlier) = self.held.replace(Box::new(call)) {
            if self.running.len() == WIDTH
                && let Some(oldest) = self.running.pop_front()
            {
                crate::files::report::settle(ctx, oldest.join())?;
            }
            let files = ctx.files.clone();
            self.running.push_back(ctx.budget.spawn(move || earlier(&files))?);
        }
        Ok(())
    }

    /// Waits for every call.
    pub fn finish(&mut self, ctx: &mut Context<'_>) -> Result<()> {
        let last = self.held.take().map(|call| call(ctx.files));
        while let Some(task) = self.running.pop_front() {
            crate::files::report::settle(ctx, task.join())?;
        }
        last.map_or(Ok(()), |result| crate::files::report::settle(ctx, result))
    }
}

impl Drop for Flight {
    /// A command that ends early leaves no change behind it still under way.
    fn drop(&mut self) {
        self.running.drain(..).for_each(|task| drop(task.join()));
    }
}
