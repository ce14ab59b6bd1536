//! Writing to the terminal. A closed pipe is an error here, never a panic.

use std::{
    env,
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use mirage_sdk::{Errno, Result};
use serde::Serialize;

use crate::flags::Format;

/// The exit code of a program that `SIGPIPE` has ended.
pub(crate) const BROKEN_PIPE: u8 = 141;

pub(crate) fn line(text: impl Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{text}")?)
}

/// One line on standard error.
pub(crate) fn warn(text: impl Display) {
    // There is nowhere else to report a failure of this.
    let _ = writeln!(io::stderr(), "mirage: {text}");
}

pub(crate) fn json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string_pretty(value).map_err(|error| Errno::Io.because(error))?)
}

/// A JSON array, or a line for each item.
pub(crate) fn list<T: Serialize>(
    items: &[T],
    format: Format,
    text: impl Fn(&T) -> String,
) -> Result<()> {
    if format.json {
        return json(&items);
    }
    let mut out = io::BufWriter::new(io::stdout());
    items.iter().try_for_each(|item| writeln!(out, "{}", text(item)))?;
    Ok(out.flush()?)
}

/// `dropped 2 changes`, or `{"dropped": 2}`.
pub(crate) fn tally(verb: &str, number: u64, noun: &str, format: Format) -> Result<()> {
    if format.json {
        return json(&serde_json::json!({ verb: number }));
    }
    line(format_args!("{verb} {}", count(number, noun)))
}

pub(crate) fn uses_colour() -> bool {
    io::stdout().is_terminal() && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// `1 change`, `2 changes`.
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// What a user can do with a workspace that was kept for its changes.
pub(crate) fn next_steps(id: &str) -> String {
    format!(
        "review with `mirage diff {id}`, then `mirage sync {id}` or `mirage kill {id} --discard`"
    )
}
