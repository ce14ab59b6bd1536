//! Runs a compiled script.

use std::mem::{swap, take};

use mirage_pattern::{Captures, Regex};
use mirage_runtime::{Error, Result};

use super::lines::{Lines, Space};
use super::program::{Action, Address, Instruction, Program, RegexId};
use super::streams::{Appendix, Streams, Target};
use super::substitution::Substitution;

/// Where an instruction stands in its range of lines.
#[derive(Clone, Copy, PartialEq)]
enum Range {
    Waiting,
    /// It has begun, and lasts until this address.
    Open(Address),
    Closed,
}

/// How a pass through the script ends.
enum Outcome {
    Print,
    Delete,
    Quit(u8),
}

/// The flags that change how a script runs.
pub(super) struct Settings {
    pub(super) quiet: bool,
    pub(super) posix: bool,
    pub(super) line_length: u64,
}

pub(super) struct Machine<'a, 'cx> {
    pub(super) streams: Streams<'a, 'cx>,
    program: &'a Program,
    settings: Settings,
    ranges: Vec<Range>,
    pattern: Space,
    hold: Space,
    scratch: Vec<u8>,
    captures: Captures,
    last_regex: RegexId,
    substituted: bool,
}

impl<'a, 'cx> Machine<'a, 'cx> {
    pub(super) fn new(program: &'a Program, streams: Streams<'a, 'cx>, settings: Settings) -> Self {
        Self {
            streams,
            program,
            settings,
            ranges: Vec::new(),
            pattern: Space::default(),
            hold: Space::default(),
            scratch: Vec::new(),
            captures: Captures::default(),
            last_regex: None,
            substituted: false,
        }
    }

    /// Runs the script, from a fresh state, on every line. Returns the status of a `q` or `Q`.
    pub(super) fn run(&mut self, lines: &mut Lines<'_>) -> Result<Option<u8>> {
        let start = |instruction: &Instruction| match (instruction.first, instruction.last) {
            (Some(Address::Line(0)), Some(last)) => Range::Open(last),
            _ => Range::Waiting,
        };
        self.ranges = self.program.instructions.iter().map(start).collect();
        self.hold = Space::default();
        self.streams.rewind_inputs();
        while lines.has_more(self.streams.cx)? {
            self.pattern.bytes.clear();
            self.read(lines)?;
            match self.cycle(lines)? {
                Outcome::Print => self.autoprint()?,
                Outcome::Delete => {}
                Outcome::Quit(status) => return Ok(Some(status)),
            }
            self.streams.print_appendices()?;
        }
        Ok(None)
    }

    #[inline]
    fn read(&mut self, lines: &mut Lines<'_>) -> Result<()> {
        self.substituted = false;
        lines.append_to(&mut self.pattern);
        self.streams.print_appendices()
    }

    #[inline]
    fn print(&mut self, target: Target) -> Result<()> {
        self.streams.line(target, &self.pattern.bytes, Some(self.pattern.ended)).map(drop)
    }

    #[inline]
    fn autoprint(&mut self) -> Result<()> {
        if self.settings.quiet { Ok(()) } else { self.print(Target::Main) }
    }

    fn print_first(&mut self, target: Target) -> Result<()> {
        match memchr::memchr(self.streams.end, &self.pattern.bytes) {
            Some(at) => self.streams.line(target, &self.pattern.bytes[..at], Some(true)).map(drop),
            None => self.print(target),
        }
    }

    /// Prints the text of `i` or `c`, whose newline gives way to the line end in force.
    fn print_text(&mut self, text: &[u8]) -> Result<()> {
        let Some((_, text)) = text.split_last() else { return Ok(()) };
        self.streams.line(Target::Main, text, Some(true)).map(drop)
    }

    #[inline]
    fn regex(&mut self, id: RegexId) -> Result<&'a Regex> {
        self.last_regex = id.or(self.last_regex);
        match self.last_regex {
            Some(id) => Ok(&self.program.regexes[id]),
            None => {
                self.streams.cx.warn("-e expression #1, char 0: no previous regular expression")?;
                Err(Error::Exit(1))
            }
        }
    }

    #[inline]
    fn matches(&mut self, address: Address, lines: &mut Lines<'_>) -> Result<bool> {
        Ok(match address {
            Address::Line(line) => lines.number == line,
            Address::Every(first, step) => {
                lines.number.checked_sub(first).is_some_and(|n| n % step == 0)
            }
            Address::Last => !lines.has_more(self.streams.cx)?,
            Address::Regex(id) => {
                self.regex(id)?.is_match(&self.pattern.bytes).map_err(Error::fatal)?
            }
            // In an open range, these hold the line that they came to.
            Address::Following(line) | Address::Multiple(line) => lines.number >= line,
        })
    }

    fn in_range(
        &mut self,
        index: usize,
        first: Address,
        last: Address,
        lines: &mut Lines<'_>,
    ) -> Result<bool> {
        let number = lines.number;
        let state = self.ranges[index];
        let (end, opens) = match (state, first) {
            (Range::Open(end), _) => (end, false),
            // A first line that `n` or a branch has skipped still opens its range.
            (_, Address::Line(line)) if state == Range::Closed || number < line => {
                return Ok(false);
            }
            _ if !matches!(first, Address::Line(_)) && !self.matches(first, lines)? => {
                return Ok(false);
            }
            _ => match last {
                Address::Following(count) => {
                    (Address::Following(number.saturating_add(count)), true)
                }
                Address::Multiple(step) => {
                    (Address::Multiple((number - number % step).saturating_add(step)), true)
                }
                _ => (last, true),
            },
        };
        let (inside, closes) = match end {
            Address::Line(line) => {
                (number <= line || opens && self.matches(first, lines)?, number >= line)
            }
            Address::Regex(_) if opens => (true, false),
            _ => (true, self.matches(end, lines)?),
        };
        self.ranges[index] = if closes { Range::Closed } else { Range::Open(end) };
        Ok(inside)
    }

    #[inline]
    fn cycle(&mut self, lines: &mut Lines<'_>) -> Result<Outcome> {
        let program = self.program;
        let mut next = 0;
        while let Some(instruction) = program.instructions.get(next) {
            let index = next;
            next += 1;
            let selected = match (instruction.first, instruction.last) {
                (None, _) => true,
                (Some(only), None) => self.matches(only, lines)?,
                (Some(first), Some(last)) => self.in_range(index, first, last, lines)?,
            };
            if selected == instruction.negated {
                if let Action::Block(end) = instruction.action {
                    next = end;
                }
                continue;
            }
            self.streams.cx.budget.check()?;
            match &instruction.action {
                Action::Block(_) => {}
                Action::Branch(condition, target) => {
                    if condition.is_none_or(|wanted| take(&mut self.substituted) == wanted) {
                        next = *target;
                    }
                }
                Action::Substitute(substitution) => self.substitute(substitution)?,
                Action::Transliterate(table) => {
                    table.apply(&self.pattern.bytes, &mut self.scratch);
                    swap(&mut self.pattern.bytes, &mut self.scratch);
                }
                Action::Append(text) => self.streams.appendices.push(Appendix::Text(text)),
                Action::Insert(text) => self.print_text(text)?,
                Action::Change(text) => {
                    if !matches!(self.ranges[index], Range::Open(_)) {
                        self.print_text(text)?;
                    }
                    return Ok(Outcome::Delete);
                }
                Action::ReadFile(name, true) => self.streams.print_file(name)?,
                Action::ReadFile(name, false) => self.streams.appendices.push(Appendix::File(name)),
                Action::ReadLine(file) => self.streams.queue_line(*file, &program.inputs[*file])?,
                Action::Write(file) => self.print(Target::Named(*file))?,
                Action::WriteFirst(file) => self.print_first(Target::Named(*file))?,
                Action::Execute(script) if script.is_empty() => self.execute_pattern()?,
                Action::Execute(script) => {
                    let output = self.streams.execute(script)?;
                    self.streams.fresh(Target::Main)?.put(&output)?;
                }
                Action::List(width) => self.list(width.unwrap_or(self.settings.line_length))?,
                Action::Quit { print, status } => {
                    if *print {
                        self.autoprint()?;
                        self.streams.fresh(Target::Main)?;
                        self.streams.print_appendices()?;
                    }
                    return Ok(Outcome::Quit(*status));
                }
                Action::Plain(b'D') => {
                    match memchr::memchr(self.streams.end, &self.pattern.bytes) {
                        Some(at) => {
                            self.pattern.bytes.drain(..=at);
                            next = 0;
                        }
                        None => return Ok(Outcome::Delete),
                    }
                }
                Action::Plain(letter) => {
                    if let Some(outcome) = self.plain(*letter, lines)? {
                        return Ok(outcome);
                    }
                }
            }
        }
        Ok(Outcome::Print)
    }

    #[inline]
    fn plain(&mut self, letter: u8, lines: &mut Lines<'_>) -> Result<Option<Outcome>> {
        match letter {
            b'd' => return Ok(Some(Outcome::Delete)),
            b'n' | b'N' if !lines.has_more(self.streams.cx)? => {
                let drops = letter == b'N' && self.settings.posix;
                return Ok(Some(if drops { Outcome::Delete } else { Outcome::Print }));
            }
            b'n' => {
                self.autoprint()?;
                self.pattern.bytes.clear();
                self.read(lines)?;
            }
            b'N' => {
                self.pattern.bytes.push(self.streams.end);
                self.read(lines)?;
            }
            b'g' | b'G' | b'h' | b'H' => {
                let (from, to) = match letter {
                    b'g' | b'G' => (&self.hold, &mut self.pattern),
                    _ => (&self.pattern, &mut self.hold),
                };
                if letter.is_ascii_uppercase() {
                    to.bytes.push(self.streams.end)
                } else {
                    to.bytes.clear()
                }
                self.streams.cx.budget.reserve(from.bytes.len())?;
                to.bytes.extend_from_slice(&from.bytes);
                to.ended = from.ended;
            }
            b'x' => swap(&mut self.pattern, &mut self.hold),
            b'z' => self.pattern.bytes.clear(),
            b'p' => self.print(Target::Main)?,
            b'P' => self.print_first(Target::Main)?,
            b'F' => _ = self.streams.line(Target::Main, lines.name, Some(true))?,
            // `=`
            _ => {
                _ = self.streams.line(
                    Target::Main,
                    itoa::Buffer::new().format(lines.number).as_bytes(),
                    Some(true),
                )?
            }
        }
        Ok(None)
    }

    #[inline]
    fn substitute(&mut self, s: &Substitution) -> Result<()> {
        let regex = self.regex(s.regex)?;
        let budget = self.streams.cx.budget;
        if !s.apply(regex, &self.pattern.bytes, &mut self.scratch, &mut self.captures, budget)? {
            return Ok(());
        }
        swap(&mut self.pattern.bytes, &mut self.scratch);
        self.substituted = true;
        if s.print_command {
            self.print(Target::Main)?;
        }
        if s.execute {
            self.execute_pattern()?;
        }
        if s.print {
            self.print(Target::Main)?;
        }
        s.output.map_or(Ok(()), |file| self.print(Target::Named(file)))
    }

    fn execute_pattern(&mut self) -> Result<()> {
        self.pattern.bytes = self.streams.execute(&self.pattern.bytes)?;
        self.pattern.bytes.pop_if(|last| *last == self.streams.end);
        Ok(())
    }

    /// `l`: the pattern space in ASCII, folded to `width` unless that is 0.
    fn list(&mut self, width: u64) -> Result<()> {
        let end = self.streams.end;
        let out = self.streams.fresh(Target::Main)?;
        let mut column = 0;
        for &byte in &self.pattern.bytes {
            let (shown, length) = match byte {
                b'\\' => ([b'\\'; 4], 2),
                7..=13 => ([b'\\', b"abtnvfr"[usize::from(byte - 7)], 0, 0], 2),
                b' '..=b'~' => ([byte; 4], 1),
                _ => ([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)], 4),
            };
            if width > 0 && column + length >= width {
                out.line(b"\\", end)?;
                column = 0;
            }
            out.put(&shown[..length as usize])?;
            column += length;
        }
        out.line(b"$", end)
    }
}
