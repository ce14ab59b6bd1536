//! Talking to the user: failures that concern one file, questions, and bad values of flags.

use std::fmt::Display;

use mirage_format::{quote_if_needed, quote_value};
use mirage_runtime::{Context, Errno, Error, Result};

/// Says what was being done when a file call failed.
pub(crate) trait Doing {
    /// Puts `subject: ` before the cause. It stays a failure of one file, which [`settle`] reports.
    fn doing(self, subject: impl FnOnce() -> String) -> Self;
}

impl<T> Doing for Result<T> {
    fn doing(self, subject: impl FnOnce() -> String) -> Self {
        self.map_err(|error| match error {
            Error::File(error) => Error::File(error.about(subject())),
            other => other,
        })
    }
}

/// Gives up on one file, with this message.
pub(crate) fn refuse<T>(message: impl Display) -> Result<T> {
    Err(Errno::Invalid.because(message).into())
}

/// Reports a failure of one file, whose message names it, so that the command can go on.
pub(crate) fn settle(ctx: &mut Context<'_>, result: Result<()>) -> Result<()> {
    match result {
        Err(Error::File(error)) => ctx.fail(error),
        other => other,
    }
}

/// Does `work` for each operand, reporting failures, and gives the exit status.
pub(crate) fn for_each_operand(
    ctx: &mut Context<'_>,
    operands: &[&[u8]],
    mut work: impl FnMut(&mut Context<'_>, &[u8]) -> Result<()>,
) -> Result<u8> {
    if operands.is_empty() {
        return Err(Error::fatal("missing operand"));
    }
    for name in operands {
        let result = work(ctx, name);
        settle(ctx, result)?;
    }
    Ok(ctx.status())
}

/// Asks on standard error, and reads the answer from standard input.
pub(crate) fn confirm(ctx: &mut Context<'_>, question: impl Display) -> Result<bool> {
    ctx.stdout.flush()?;
    ctx.stderr.write(format!("{}: {question}? ", ctx.command.name))?;
    answer(ctx)
}

/// Whether the next line of standard input says yes.
pub(crate) fn answer(ctx: &Context<'_>) -> Result<bool> {
    Ok(ctx.stdin().line(b'\n')?.is_some_and(|line| matches!(line.first(), Some(b'y' | b'Y'))))
}

/// The content of a file that a flag names, such as a list of patterns. `-` is standard input.
/// A failure ends the command.
pub(super) fn read_list(ctx: &Context<'_>, name: &[u8]) -> Result<Vec<u8>> {
    let content = ctx.input(name).and_then(|mut input| input.read_all());
    content.map_err(|error| error.about(quote_if_needed(name)))
}

/// The number in `word`, or else the failure `what ‘word’`.
pub(crate) fn number<T: std::str::FromStr>(what: &str, word: &[u8]) -> Result<T> {
    let parsed = str::from_utf8(word).ok().and_then(|text| text.trim_start().parse().ok());
    parsed.ok_or_else(|| Error::fatal(format!("{what} {}", quote_value(word))))
}
