//! Runs a compiled script.

use std::mem::{swap, take};

use mirage_pattern::{Captures, Regex};
use mirage_runtime::{Error, Result};

use super::address::Range;
use super::lines::{Lines, Space};
use super::program::{Action, Condition, Program, RegexId, Simple};
use super::streams::{Appendix, Streams, Target};
use super::substitution::Substitution;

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
    pub(super) ranges: Vec<Range>,
    pub(super) pattern: Space,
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
        self.ranges = self.program.instructions.iter().map(Range::initial).collect();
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
        self.streams.space(target, &self.pattern)
    }

    #[inline]
    fn autoprint(&mut self) -> Result<()> {
        if self.settings.quiet { Ok(()) } else { self.print(Target::Main) }
    }

    fn print_first(&mut self, target: Target) -> Result<()> {
        match memchr::memchr(self.streams.end, &self.pattern.bytes) {
            Some(at) => self.streams.line(target, &self.pattern.bytes[..at]),
            None => self.print(target),
        }
    }

    /// Prints the text of `i` or `c`, whose newline gives way to the line end in force.
    fn print_text(&mut self, text: &[u8]) -> Result<()> {
        let Some((_, text)) = text.split_last() else { return Ok(()) };
        self.streams.line(Target::Main, text)
    }

    #[inline]
    pub(super) fn regex(&mut self, id: RegexId) -> Result<&'a Regex> {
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
    fn cycle(&mut self, lines: &mut Lines<'_>) -> Result<Outcome> {
        let program = self.program;
        let mut next = 0;
        while let Some(instruction) = program.instructions.get(next) {
            let index = next;
            next += 1;
            if !self.applies(index, instruction, lines)? {
                if let Action::Block(end) = instruction.action {
                    next = end;
                }
                continue;
            }
            self.streams.cx.budget.check()?;
            match &instruction.action {
                Action::Block(_) => {}
                Action::Branch { condition, target } => {
                    if self.takes_branch(*condition) {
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
                Action::InsertFile(name) => self.streams.print_file(name)?,
                Action::AppendFile(name) => self.streams.appendices.push(Appendix::File(name)),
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
                Action::DeleteFirst => {
                    let Some(end) = memchr::memchr(self.streams.end, &self.pattern.bytes) else {
                        return Ok(Outcome::Delete);
                    };
                    self.pattern.bytes.drain(..=end);
                    next = 0;
                }
                Action::Simple(command) => {
                    if let Some(outcome) = self.simple(*command, lines)? {
                        return Ok(outcome);
                    }
                }
            }
        }
        Ok(Outcome::Print)
    }

    /// Testing for a substitution also forgets it.
    #[inline]
    fn takes_branch(&mut self, condition: Condition) -> bool {
        match condition {
            Condition::Always => true,
            Condition::Substituted => take(&mut self.substituted),
            Condition::NotSubstituted => !take(&mut self.substituted),
        }
    }

    /// Returns an outcome if the command ends the cycle.
    #[inline]
    fn simple(&mut self, command: Simple, lines: &mut Lines<'_>) -> Result<Option<Outcome>> {
        let end = self.streams.end;
        let budget = self.streams.cx.budget;
        match command {
            Simple::Delete => return Ok(Some(Outcome::Delete)),
            Simple::Next => {
                if !lines.has_more(self.streams.cx)? {
                    return Ok(Some(Outcome::Print));
                }
                self.autoprint()?;
                self.pattern.bytes.clear();
                self.read(lines)?;
            }
            Simple::AppendNext => {
                if !lines.has_more(self.streams.cx)? {
                    return Ok(Some(if self.settings.posix {
                        Outcome::Delete
                    } else {
                        Outcome::Print
                    }));
                }
                self.pattern.bytes.push(end);
                self.read(lines)?;
            }
            Simple::CopyFromHold => self.pattern.copy_from(&self.hold, budget)?,
            Simple::AppendFromHold => self.pattern.append_line(&self.hold, end, budget)?,
            Simple::CopyToHold => self.hold.copy_from(&self.pattern, budget)?,
            Simple::AppendToHold => self.hold.append_line(&self.pattern, end, budget)?,
            Simple::Exchange => swap(&mut self.pattern, &mut self.hold),
            Simple::Clear => self.pattern.bytes.clear(),
            Simple::Print => self.print(Target::Main)?,
            Simple::PrintFirst => self.print_first(Target::Main)?,
            Simple::PrintFileName => self.streams.line(Target::Main, lines.name)?,
            Simple::PrintLineNumber => {
                let mut digits = itoa::Buffer::new();
                self.streams.line(Target::Main, digits.format(lines.number).as_bytes())?;
            }
        }
        Ok(None)
    }

    #[inline]
    fn substitute(&mut self, substitution: &Substitution) -> Result<()> {
        let regex = self.regex(substitution.regex)?;
        let budget = self.streams.cx.budget;
        let line = &self.pattern.bytes;
        if !substitution.apply(regex, line, &mut self.scratch, &mut self.captures, budget)? {
            return Ok(());
        }
        swap(&mut self.pattern.bytes, &mut self.scratch);
        self.substituted = true;
        if substitution.print_command {
            self.print(Target::Main)?;
        }
        if substitution.execute {
            self.execute_pattern()?;
        }
        if substitution.print {
            self.print(Target::Main)?;
        }
        if let Some(file) = substitution.output {
            self.print(Target::Named(file))?;
        }
        Ok(())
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
        let mut shown = Vec::new();
        for &byte in &self.pattern.bytes {
            shown.clear();
            escape_for_list(byte, &mut shown);
            let length = shown.len() as u64;
            if width > 0 && column + length >= width {
                out.line(b"\\", end)?;
                column = 0;
            }
            out.put(&shown)?;
            column += length;
        }
        out.line(b"$", end)
    }
}

fn escape_for_list(byte: u8, shown: &mut Vec<u8>) {
    match byte {
        b'\\' => shown.extend_from_slice(br"\\"),
        b'\x07' => shown.extend_from_slice(br"\a"),
        b'\x08' => shown.extend_from_slice(br"\b"),
        b'\t' => shown.extend_from_slice(br"\t"),
        b'\n' => shown.extend_from_slice(br"\n"),
        b'\x0b' => shown.extend_from_slice(br"\v"),
        b'\x0c' => shown.extend_from_slice(br"\f"),
        b'\r' => shown.extend_from_slice(br"\r"),
        b' '..=b'~' => shown.push(byte),
        _ => {
            let octal_digits = [byte >> 6, (byte >> 3) & 7, byte & 7];
            shown.push(b'\\');
            shown.extend(octal_digits.map(|digit| b'0' + digit));
        }
    }
}
