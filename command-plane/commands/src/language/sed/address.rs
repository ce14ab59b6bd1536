//! Decides which lines an instruction applies to.

use mirage_runtime::{Error, Result};

use super::lines::Lines;
use super::machine::Machine;
use super::program::{Address, Instruction};

/// Where an instruction stands in its range of lines.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Range {
    Waiting,
    /// It has begun, and lasts until this address.
    Open(Address),
    Closed,
}

impl Range {
    /// The state before the first line. `0,/regex/` is open already, so that line 1 can end it.
    pub(super) fn initial(instruction: &Instruction) -> Self {
        match (instruction.first, instruction.last) {
            (Some(Address::Line(0)), Some(last)) => Self::Open(last),
            _ => Self::Waiting,
        }
    }
}

/// The end of a range that opens at `line`. `+N` and `~N` then hold the line that they come to.
fn resolve_end(last: Address, line: u64) -> Address {
    match last {
        Address::Following(count) => Address::Following(line.saturating_add(count)),
        Address::Multiple(step) => Address::Multiple((line - line % step).saturating_add(step)),
        _ => last,
    }
}

impl Machine<'_, '_> {
    /// Whether the instruction at `index` applies to the current line.
    #[inline]
    pub(super) fn applies(
        &mut self,
        index: usize,
        instruction: &Instruction,
        lines: &mut Lines<'_>,
    ) -> Result<bool> {
        let is_addressed = match (instruction.first, instruction.last) {
            (None, _) => true,
            (Some(only), None) => self.matches(only, lines)?,
            (Some(first), Some(last)) => self.in_range(index, first, last, lines)?,
        };
        Ok(is_addressed != instruction.negated)
    }

    #[inline]
    fn matches(&mut self, address: Address, lines: &mut Lines<'_>) -> Result<bool> {
        Ok(match address {
            Address::Line(line) => lines.number == line,
            Address::Every { first, step } => {
                lines.number >= first && (lines.number - first).is_multiple_of(step)
            }
            Address::Last => !lines.has_more(self.streams.cx)?,
            Address::Regex(id) => {
                self.regex(id)?.is_match(&self.pattern.bytes).map_err(Error::fatal)?
            }
            Address::Following(line) | Address::Multiple(line) => lines.number >= line,
        })
    }

    fn opens_range(&mut self, state: Range, first: Address, lines: &mut Lines<'_>) -> Result<bool> {
        match first {
            // A first line that `n` or a branch has skipped still opens its range, but only once.
            Address::Line(line) => Ok(state != Range::Closed && lines.number >= line),
            _ => self.matches(first, lines),
        }
    }

    fn in_range(
        &mut self,
        index: usize,
        first: Address,
        last: Address,
        lines: &mut Lines<'_>,
    ) -> Result<bool> {
        let state = self.ranges[index];
        let opens_here = !matches!(state, Range::Open(_));
        if opens_here && !self.opens_range(state, first, lines)? {
            return Ok(false);
        }
        let end = match state {
            Range::Open(end) => end,
            _ => resolve_end(last, lines.number),
        };
        let closes_here = match end {
            Address::Line(line) => lines.number >= line,
            // A regular expression is not tried on the line that opens its range.
            Address::Regex(_) if opens_here => false,
            _ => self.matches(end, lines)?,
        };
        self.ranges[index] = if closes_here { Range::Closed } else { Range::Open(end) };
        match end {
            // A range whose last line has passed covers only the line that matches its start.
            Address::Line(line) if lines.number > line => {
                Ok(opens_here && self.matches(first, lines)?)
            }
            _ => Ok(true),
        }
    }
}
