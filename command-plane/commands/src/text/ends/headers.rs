//! The `==> name <==` lines between files.

use mirage_format::quote_always;
use mirage_runtime::{Context, Errno, Output, Result};

use crate::text::operands::cannot_open;

/// Prints a header whenever the output moves to another operand.
pub(super) struct Headers {
    shown: bool,
    current: Option<usize>,
}

fn title(name: &[u8]) -> &[u8] {
    if name == b"-" { b"standard input" } else { name }
}

impl Headers {
    pub(super) fn new(shown: bool) -> Self {
        Self { shown, current: None }
    }

    /// Says that what follows comes from operand number `index`.
    pub(super) fn announce(&mut self, out: &mut Output, index: usize, name: &[u8]) -> Result<()> {
        if !self.shown || self.current == Some(index) {
            return Ok(());
        }
        let gap: &[u8] = if self.current.is_some() { b"\n" } else { b"" };
        self.current = Some(index);
        out.put(&[gap, b"==> ", title(name), b" <==\n"].concat())
    }

    /// Announces an operand that has been `opened`, runs `work` on it, and reports a failure of either.
    pub(super) fn section<T, U>(
        &mut self,
        cx: &mut Context<'_>,
        index: usize,
        name: &[u8],
        opened: Result<T>,
        work: impl FnOnce(&mut Output, T) -> Result<U>,
    ) -> Result<Option<U>> {
        // On Linux a directory opens, and only reading it fails.
        if opened.as_ref().is_err_and(|error| error.errno() != Some(Errno::IsADirectory)) {
            cx.attempt(cannot_open(name), opened)?;
            return Ok(None);
        }
        self.announce(&mut cx.stdout, index, name)?;
        let result = opened.and_then(|opened| work(&mut cx.stdout, opened));
        cx.attempt(format_args!("error reading {}", quote_always(title(name))), result)
    }
}
