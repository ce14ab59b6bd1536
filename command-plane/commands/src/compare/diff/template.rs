//! The formats that the caller writes: `--line-format`, the group formats and `-D`.

use std::ops::Range;

use bstr::ByteSlice;
use mirage_format::Spec;
use mirage_runtime::{Args, Budget, Output, Result};

use super::edits::{Comparison, Run};
use super::settings::Opt;
use crate::compare::sides::{Side, Sides};

pub(super) struct Templates {
    lines: LineFormats,
    groups: GroupFormats,
}

struct LineFormats {
    old: Vec<u8>,
    new: Vec<u8>,
    unchanged: Vec<u8>,
}

struct GroupFormats {
    /// For lines that only the old file has.
    old: Vec<u8>,
    /// For lines that only the new file has.
    new: Vec<u8>,
    unchanged: Vec<u8>,
    /// For old lines and the new ones in their place.
    changed: Vec<u8>,
}

impl GroupFormats {
    fn for_ifdef(name: &[u8]) -> Self {
        let name = name.replace("%", "%%");
        let with_name = |format: &str| format.as_bytes().replace("NAME", &name);
        Self {
            old: with_name("#ifndef NAME\n%<#endif /* ! NAME */\n"),
            new: with_name("#ifdef NAME\n%>#endif /* NAME */\n"),
            unchanged: b"%=".to_vec(),
            changed: with_name("#ifndef NAME\n%<#else /* NAME */\n%>#endif /* NAME */\n"),
        }
    }

    fn from_flags(args: &Args<Opt>) -> Self {
        let changed = args.value(Opt::ChangedGroup);
        let old = args.value(Opt::OldGroup).or(changed).unwrap_or(b"%<");
        let new = args.value(Opt::NewGroup).or(changed).unwrap_or(b"%>");
        Self {
            old: old.to_vec(),
            new: new.to_vec(),
            unchanged: args.value(Opt::UnchangedGroup).unwrap_or(b"%=").to_vec(),
            changed: match changed {
                Some(format) => format.to_vec(),
                None => [old, new].concat(),
            },
        }
    }

    fn for_run(&self, run: &Run) -> &[u8] {
        if !run.is_changed {
            &self.unchanged
        } else if run.lines.new.is_empty() {
            &self.old
        } else if run.lines.old.is_empty() {
            &self.new
        } else {
            &self.changed
        }
    }
}

impl Templates {
    /// The flags that ask for a template.
    pub const FLAGS: &[Opt] = &[
        Opt::Ifdef,
        Opt::LineFormat,
        Opt::OldLine,
        Opt::NewLine,
        Opt::UnchangedLine,
        Opt::OldGroup,
        Opt::NewGroup,
        Opt::UnchangedGroup,
        Opt::ChangedGroup,
    ];

    pub fn new(args: &Args<Opt>) -> Self {
        let any_line = args.value(Opt::LineFormat).unwrap_or(b"%l\n");
        let lines = LineFormats {
            old: args.value(Opt::OldLine).unwrap_or(any_line).to_vec(),
            new: args.value(Opt::NewLine).unwrap_or(any_line).to_vec(),
            unchanged: args.value(Opt::UnchangedLine).unwrap_or(any_line).to_vec(),
        };
        let groups = match args.value(Opt::Ifdef) {
            Some(name) => GroupFormats::for_ifdef(name),
            None => GroupFormats::from_flags(args),
        };
        Self { lines, groups }
    }

    pub fn render(
        &self,
        out: &mut Output,
        comparison: &Comparison<'_>,
        budget: &Budget,
    ) -> Result<()> {
        let mut printer = Printer { out, line_formats: &self.lines, comparison, budget };
        for run in comparison.runs() {
            printer.print(self.groups.for_run(&run), Subject::Group(&run.lines))?;
        }
        Ok(())
    }
}

/// What a format is being filled in for.
#[derive(Clone, Copy)]
enum Subject<'a> {
    Group(&'a Sides<Range<usize>>),
    Line { text: &'a [u8], number: usize },
}

impl Subject<'_> {
    /// The number that a letter stands for. In a group, a capital speaks of the new file.
    fn number(self, letter: u8) -> Option<usize> {
        let ranges = match self {
            Self::Line { number, .. } => return (letter == b'n').then_some(number),
            Self::Group(ranges) => ranges,
        };
        let range = if letter.is_ascii_uppercase() { &ranges.new } else { &ranges.old };
        match letter.to_ascii_lowercase() {
            b'e' => Some(range.start),
            b'f' => Some(range.start + 1),
            b'l' => Some(range.end),
            b'm' => Some(range.end + 1),
            b'n' => Some(range.len()),
            _ => None,
        }
    }

    /// Reads the `A=B?` of a condition, and says whether it holds.
    fn condition(self, format: &mut &[u8]) -> Option<bool> {
        let (test, rest) = format.split_once_str("?")?;
        let value = |text: &[u8]| match text {
            [letter] if letter.is_ascii_alphabetic() => self.number(*letter),
            _ => text.to_str().ok()?.parse().ok(),
        };
        let (left, right) = test.split_once_str("=")?;
        let holds = value(left)? == value(right)?;
        *format = rest;
        Some(holds)
    }
}

/// The part of an open `%(A=B?THEN:ELSE)` that is being read.
struct Branch {
    is_taken: bool,
    /// `:` for the first part, and `)` for the second.
    terminator: u8,
}

/// What one piece of a format stands for.
enum Piece<'a> {
    Byte(u8),
    Text(&'a [u8]),
    Number(Spec, usize),
    /// A group's lines on one side, each in a line format.
    Lines {
        side: Side,
        range: Range<usize>,
        format: &'a [u8],
    },
    /// The start of a condition, and whether it holds.
    Condition(bool),
}

struct Printer<'a> {
    out: &'a mut Output,
    line_formats: &'a LineFormats,
    comparison: &'a Comparison<'a>,
    budget: &'a Budget,
}

impl Printer<'_> {
    fn print(&mut self, mut format: &[u8], subject: Subject<'_>) -> Result<()> {
        self.budget.check()?;
        let mut branches: Vec<Branch> = Vec::new();
        while let Some(&byte) = format.split_off_first() {
            if let Some(ended) = branches.pop_if(|branch| branch.terminator == byte) {
                if ended.terminator == b':' {
                    branches.push(Branch { is_taken: !ended.is_taken, terminator: b')' });
                }
                continue;
            }
            let piece = match byte {
                b'%' => directive(&mut format, subject, self.line_formats),
                _ => Piece::Byte(byte),
            };
            let is_shown = branches.iter().all(|branch| branch.is_taken);
            match piece {
                Piece::Condition(holds) => {
                    branches.push(Branch { is_taken: holds, terminator: b':' })
                }
                _ if !is_shown => {}
                Piece::Byte(byte) => self.out.put(&[byte])?,
                Piece::Text(text) => self.out.put(text)?,
                Piece::Number(spec, number) => {
                    self.budget.reserve(spec.room())?;
                    self.out.with(|out| spec.write_unsigned(out, number as u64))?;
                }
                Piece::Lines { side, range, format } => {
                    for index in range {
                        let text = self.comparison.lines[side][index];
                        self.print(format, Subject::Line { text, number: index + 1 })?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// Reads what follows a `%`. If that is no directive, the `%` stands for itself.
fn directive<'a>(
    format: &mut &[u8],
    subject: Subject<'a>,
    line_formats: &'a LineFormats,
) -> Piece<'a> {
    let whole = *format;
    match (format.split_off_first(), subject) {
        (None | Some(b'%'), _) => Piece::Byte(b'%'),
        (Some(b'L'), Subject::Line { text, .. }) => Piece::Text(text),
        (Some(b'l'), Subject::Line { text, .. }) => {
            Piece::Text(text.strip_suffix(b"\n").unwrap_or(text))
        }
        (Some(b'<'), Subject::Group(ranges)) => {
            Piece::Lines { side: Side::Old, range: ranges.old.clone(), format: &line_formats.old }
        }
        (Some(b'>'), Subject::Group(ranges)) => {
            Piece::Lines { side: Side::New, range: ranges.new.clone(), format: &line_formats.new }
        }
        (Some(b'='), Subject::Group(ranges)) => Piece::Lines {
            side: Side::Old,
            range: ranges.old.clone(),
            format: &line_formats.unchanged,
        },
        (Some(b'('), Subject::Group(_)) => match subject.condition(format) {
            Some(holds) => Piece::Condition(holds),
            None => Piece::Text(b"%("),
        },
        _ => {
            *format = whole;
            conversion(format, subject).unwrap_or(Piece::Byte(b'%'))
        }
    }
}

/// Reads a conversion as `printf` has them, and what it converts: `c'C'`, or such as `5dn`.
fn conversion(format: &mut &[u8], subject: Subject<'_>) -> Option<Piece<'static>> {
    let (spec, length) = Spec::parse_directive(format);
    let after = &format[length..];
    match spec.conversion? {
        b'c' => {
            let (byte, rest) = character(after)?;
            *format = rest;
            Some(Piece::Byte(byte))
        }
        b'd' | b'o' | b'x' | b'X' => {
            let (&letter, rest) = after.split_first()?;
            let number = subject.number(letter)?;
            *format = rest;
            Some(Piece::Number(spec, number))
        }
        _ => None,
    }
}

/// Reads `'C'` or `'\OOO'`.
fn character(text: &[u8]) -> Option<(u8, &[u8])> {
    match text.strip_prefix(b"'")?.split_once_str("'")? {
        ([b'\\', digits @ ..], rest) => {
            Some((u8::from_str_radix(digits.to_str().ok()?, 8).ok()?, rest))
        }
        ([byte], rest) => Some((*byte, rest)),
        _ => None,
    }
}
